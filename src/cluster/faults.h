// Ending a cluster's joint work. The first error stays, and fails the launch that is running.
#ifndef MESHRUN_CLUSTER_FAULTS_H
#define MESHRUN_CLUSTER_FAULTS_H

#include "cluster/ranks.h"

// For an error that every rank learns by itself. Takes it.
void mr_ranks_fail(mr_ranks *ranks, mr_status error);

// For an error that may be this rank's alone, in the middle of a joint call. Passes it through, and
// accepts MR_OK.
mr_status mr_ranks_abandon(mr_ranks *ranks, mr_status error);

// MR_OK for 0. MPI's own errors name no rank, so it first gives the heartbeats time to do that.
mr_status mr_mpi_status(mr_ranks *ranks, int error);

#endif
