// Running PJRT's executables.
#ifndef MESHRUN_PLUGIN_EXECUTE_H
#define MESHRUN_PLUGIN_EXECUTE_H

#include "plugin/objects.h"

void mr_plugin_add_execute(PJRT_Api *api);

#endif
