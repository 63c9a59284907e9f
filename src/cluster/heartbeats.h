// The coordination service under MPI. Rank 0 runs it, and its address and token go over MPI.
#ifndef MESHRUN_CLUSTER_HEARTBEATS_H
#define MESHRUN_CLUSTER_HEARTBEATS_H

#include "cluster/ranks.h"

// Joint. From here on, the loss of a rank fails the cluster. It also counts the rank's neighbours.
mr_status mr_start_heartbeats(mr_ranks *ranks, const mr_cluster_options *options);

// Waits for the other ranks, unless the cluster is abandoned.
mr_status mr_stop_heartbeats(mr_ranks *ranks);

#endif
