// Finding a rank that has gone on to the next joint call while this one still waits for it, as when
// their programs take different branches. Heartbeats cannot see that, since both are alive.
#ifndef MESHRUN_CLUSTER_STALLS_H
#define MESHRUN_CLUSTER_STALLS_H

#include "cluster/ranks.h"

// For a rank that has long waited for a vote: puts its turn into the coordination store.
void mr_announce_turn(const mr_ranks *ranks);

// One of `peers` that has announced a later turn than this rank's, or -1.
int mr_find_rank_ahead(const mr_ranks *ranks, const int *peers, int peer_count);

#endif
