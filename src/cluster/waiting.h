// Waiting for other ranks without keeping a core from them. Each wait ends early, and leaves its
// work to MPI for good, when the cluster fails or the call is stopped. Before the heartbeats start
// and after they end, the cluster's time-out bounds it instead.
#ifndef MESHRUN_CLUSTER_WAITING_H
#define MESHRUN_CLUSTER_WAITING_H

#include "cluster/ranks.h"

// Zero stands for a vote of all the ranks, which nothing stops.
typedef struct mr_wait {
  const atomic_int *stop;  // Or NULL.
  const int *peers;        // Within a call, the ranks that the wait is for.
  int peer_count;
} mr_wait;

mr_status mr_await_request(mr_ranks *ranks, mr_request *request, mr_wait wait);

// For the calls of MPI that block. `call` runs on a thread of its own, on a copy of `state`, which
// is copied back if it returns in time.
mr_status mr_await_call(mr_ranks *ranks, int (*call)(const mr_mpi *mpi, void *state), void *state,
                        size_t state_size, mr_wait wait);

// Lets MPI work on whatever is under way, and says whether it seemed to move data.
bool mr_make_progress(const mr_ranks *ranks);

#endif
