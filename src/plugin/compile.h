// Compiling and loading PJRT's executables.
#ifndef MESHRUN_PLUGIN_COMPILE_H
#define MESHRUN_PLUGIN_COMPILE_H

#include "plugin/objects.h"

void mr_plugin_add_compile(PJRT_Api *api);

#endif
