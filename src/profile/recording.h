// Starting and stopping, with the other profilers whose traces join ours: those of PJRT plugins.
#ifndef MESHRUN_PROFILE_RECORDING_H
#define MESHRUN_PROFILE_RECORDING_H

#include "profile/profile.h"

typedef struct mr_trace_source {
  const void *profiler;  // It lasts as long as the process.
  // The levels are never MR_TRACE_DEFAULT.
  mr_status (*start)(const void *profiler, const mr_profile_options *options, void **out_session);
  // Takes `session`, and gives an XSpace whose times count from 1970, or else from its start.
  mr_status (*finish)(const void *profiler, void *session, mr_blob *out_space);
} mr_trace_source;

// From now on it takes part in every profile, that which is recording included. Adding it again
// does nothing.
void mr_profile_add_source(mr_trace_source source);

// The same as mr_profile_start, for a profile that becomes a part of another profiler's: it has no
// sources, and does not measure the machine.
mr_status mr_profile_start_embedded(const mr_profile_options *options, mr_profile **out_profile);

#endif
