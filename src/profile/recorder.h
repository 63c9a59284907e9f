// Turns trace events into a profile's spans and totals, in bounded memory.
#ifndef MESHRUN_PROFILE_RECORDER_H
#define MESHRUN_PROFILE_RECORDER_H

#include "profile/profile.h"

typedef struct mr_recorder {
  mr_profile *profile;
  int event_limit;
  int64_t dropped_count;
  int thread_count;  // The most that a kernel could use, or 0 if none ran.
  bool is_out_of_memory;
  mr_map numbers;  // Of tracks and labels, by what tells them apart.
} mr_recorder;

// An mr_trace_sink, whose state is a recorder.
void mr_record_batch(void *recorder, const mr_trace_batch *batch);

#endif
