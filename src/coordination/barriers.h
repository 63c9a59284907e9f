// The barriers at which some process is waiting. Joining and shutting down are barriers too. The
// service's lock guards them.
#ifndef MESHRUN_COORDINATION_BARRIERS_H
#define MESHRUN_COORDINATION_BARRIERS_H

#include "coordination/member.h"

typedef struct mr_barriers {
  const mr_allocator *allocator;
  int process_count;
  struct mr_barrier *first;
} mr_barriers;

typedef struct mr_arrival {
  mr_member *member;
  uint64_t id;
  const char *title;       // Tells barriers apart, and stands in errors.
  const int *process_ids;  // Who must come, or NULL for all.
  int process_count;
  // Optional. Called if this arrival is the last, before any request is answered.
  void (*on_completion)(void *state);
  void *state;
} mr_arrival;

// The request is answered, now or later, unless this returns an error.
mr_status mr_barriers_arrive(mr_barriers *barriers, const mr_arrival *arrival);

// Fails with its time-out the barrier at which this request waits, if there is one.
void mr_barriers_expire(mr_barriers *barriers, const mr_member *member, uint64_t id);

// Fails them all with `error`, which is borrowed.
void mr_barriers_fail(mr_barriers *barriers, mr_status error);

#endif
