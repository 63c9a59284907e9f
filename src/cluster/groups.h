// The devices of one collective, where they are on several ranks. Each group has a communicator of
// its own, since the groups of a mesh run side by side on different threads.
#ifndef MESHRUN_CLUSTER_GROUPS_H
#define MESHRUN_CLUSTER_GROUPS_H

#include "cluster/ranks.h"

typedef struct mr_group {
  struct mr_group *next;
  mr_arena *arena;
  uint64_t key;  // A hash of the members' devices and ranks, in order.
  mr_communicator communicator;
  int member_count;
  int *order;  // The members' indices, by rank.

  // By the rank's index in the communicator.
  int rank_count;
  const int *ranks;
  int own_index;
  int *firsts;  // Where its members start in `order`. One more entry ends the last.
  int most_members;

  // All that MPI is given: two lists with an entry for each rank, and two equal buffers.
  int *lists;
  char *outgoing;
  char *incoming;
  size_t capacity;
} mr_group;

// Makes it on first use, which waits for the group's other ranks. One thread of each rank calls it.
mr_status mr_find_group(const mr_launch *launch, int mesh, const mr_collective *collective,
                        mr_group **out_group);

// Makes both buffers at least this large.
mr_status mr_group_reserve(mr_group *group, size_t size);

// Without `has_mpi`, only their memory is freed.
void mr_destroy_groups(mr_ranks *ranks, bool has_mpi);

#endif
