// One rank's view of its cluster. Invariants:
//
// 1. Joint calls take turns, in the order in which they were made, and each opens with a vote of
//    all the ranks. So messages of different calls never meet, and a tag is unique within one.
// 2. Nothing blocks in MPI on a thread that must return. Every wait also watches `error`.
// 3. `error` is set once. A rank that sets it alone, in the middle of a call, reports it to the
//    coordination service, which tells the others.
// 4. MPI cannot take back a request. So it sees only memory that the request holds, and a request
//    that is given up keeps that memory for good.
#ifndef MESHRUN_CLUSTER_RANKS_H
#define MESHRUN_CLUSTER_RANKS_H

#include <pthread.h>
#include <stdatomic.h>

#include "cluster/mpi/interface.h"
#include "meshrun/coordination.h"
#include "runtime/cluster.h"

typedef struct mr_ranks {
  mr_cluster cluster;
  atomic_int references;
  const mr_mpi *mpi;
  mr_communicator communicator;
  int largest_tag;
  double timeout_seconds;            // For joining and leaving.
  double loss_seconds;               // How long the heartbeats take to notice a loss.
  mr_coordination_service *service;  // On rank 0.
  mr_coordination *coordination;
  struct mr_progress *progress;
  struct mr_vote *votes;  // This rank's, and then one for each rank.
  struct mr_ranks *next_open;

  _Atomic(mr_status) error;
  atomic_bool is_abandoned;  // MPI may have requests that will never end.

  pthread_mutex_t order_mutex;  // Makes launches reach their queues in the order of their turns.
  pthread_mutex_t mutex;        // Guards what follows.
  pthread_cond_t changed;       // A turn has ended, or the cluster has failed.
  uint64_t next_turn;
  uint64_t current_turn;
  bool is_guarded;
  pthread_t guarded_thread;
  mr_launch *running;  // Or NULL.
  struct mr_group *groups;
} mr_ranks;

static inline mr_ranks *mr_ranks_of(const mr_cluster *cluster) {
  return (mr_ranks *)cluster;
}

static inline int mr_own_rank(const mr_ranks *ranks) {
  return ranks->cluster.process_index;
}

static inline int mr_rank_count(const mr_ranks *ranks) {
  return ranks->cluster.process_count;
}

#endif
