// MPI moves data only while it is being called. So that transfers overlap compute, a thread calls
// it now and then for as long as any is under way.
#ifndef MESHRUN_CLUSTER_PROGRESS_H
#define MESHRUN_CLUSTER_PROGRESS_H

#include "cluster/ranks.h"

mr_status mr_progress_start(mr_ranks *ranks);
void mr_progress_stop(mr_ranks *ranks);

// Counts transfers that have started, or with a negative number those that have ended.
void mr_progress_count(const mr_ranks *ranks, int change);

#endif
