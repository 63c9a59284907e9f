// A collective whose members are on several ranks. On each rank the first member leads: it packs or
// sums its neighbours' operands, makes one call of MPI for them all, and hands out the results.
// Large operands go in rounds, which bounds the counts, the memory and what falls out of the cache.
#ifndef MESHRUN_CLUSTER_COLLECTIVES_H
#define MESHRUN_CLUSTER_COLLECTIVES_H

#include "cluster/groups.h"
#include "runtime/shared_memory/rendezvous.h"

// The posts of the leader and of its neighbours must have been offered to it, and must match.
mr_status mr_lead_collective(mr_endpoint *leader, mr_group *group);

#endif
