// What PJRT's executables tell about themselves.
#ifndef MESHRUN_PLUGIN_EXECUTABLES_H
#define MESHRUN_PLUGIN_EXECUTABLES_H

#include "plugin/objects.h"

// Takes `executable`, even if it fails.
mr_status mr_plugin_wrap_executable(PJRT_Client *client, mr_executable *executable,
                                    PJRT_LoadedExecutable **out_loaded);

void mr_plugin_add_executables(PJRT_Api *api);

#endif
