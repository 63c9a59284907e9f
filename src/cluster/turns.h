// The order of joint calls, and the vote with which each begins.
#ifndef MESHRUN_CLUSTER_TURNS_H
#define MESHRUN_CLUSTER_TURNS_H

#include "cluster/ranks.h"

typedef struct mr_vote {
  uint64_t topic;  // A hash.
  uint32_t size;   // Of the rank's bytes, in a gather.
  uint32_t has_failed;
} mr_vote;

// MR_OK unless the thread guard forbids this thread a joint call.
mr_status mr_check_thread(mr_ranks *ranks);

// Every turn that is taken must be awaited and ended.
uint64_t mr_take_turn(mr_ranks *ranks);
void mr_await_turn(mr_ranks *ranks, uint64_t turn);
void mr_end_turn(mr_ranks *ranks);

// The first three together, for a call that blocks.
mr_status mr_begin_turn(mr_ranks *ranks);

// The rest is for whoever has the turn. `topic` completes "rank 1 is ...". All ranks get the same
// answer: the lowest rank's error if any gives one, and an error if their topics differ.
mr_status mr_agree(mr_ranks *ranks, const char *topic, mr_status own, const atomic_int *stop);

// Every rank's bytes, one after another.
typedef struct mr_gathered {
  char *data;
  int *sizes;
  int *offsets;
} mr_gathered;

// Agrees, and then gathers.
mr_status mr_gather(mr_ranks *ranks, const char *topic, mr_status own, mr_bytes bytes,
                    mr_gathered *out_gathered);
void mr_gathered_destroy(mr_gathered *gathered);

static inline const void *mr_gathered_at(const mr_gathered *gathered, int rank) {
  return gathered->data + gathered->offsets[rank];
}

// For the cluster's table.
mr_status mr_gather_blobs(mr_cluster *cluster, const mr_allocator *allocator, mr_bytes bytes,
                          mr_blob *out_blobs);

#endif
