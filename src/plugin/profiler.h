// PJRT's profiler extension, through which jax.profiler gets meshrun's events.
#ifndef MESHRUN_PLUGIN_PROFILER_H
#define MESHRUN_PLUGIN_PROFILER_H

#include "plugin/objects.h"

void mr_plugin_add_profiler(PJRT_Api *api);

#endif
