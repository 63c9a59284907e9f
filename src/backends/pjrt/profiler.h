// Taking in a plugin's own trace.
#ifndef MESHRUN_BACKENDS_PJRT_PROFILER_H
#define MESHRUN_BACKENDS_PJRT_PROFILER_H

#include <pjrt_c_api.h>

// If the plugin has the profiler extension, it takes part in every profile from now on.
void mr_pjrt_join_profiles(const PJRT_Api *api);

#endif
