// Bringing the shards that a rank lacks, to read or reshard an array.
#ifndef MESHRUN_CLUSTER_FETCH_H
#define MESHRUN_CLUSTER_FETCH_H

#include "cluster/ranks.h"

mr_status mr_fetch_shards(mr_cluster *cluster, const mr_shard_request *request);

#endif
