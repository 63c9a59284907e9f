// Clients that span the ranks of an MPI job. Under `mpirun` or `srun`, a CPU client does so by
// itself, and a rank's process index is its rank.
//
// What involves several ranks is *joint*: every rank must make the same joint calls in the same
// order. They compare notes first, and if they differ, all of them fail. After that, or once a rank
// is lost or fails in the middle of a call, every joint call fails with the same error.
#ifndef MESHRUN_CLUSTER_H
#define MESHRUN_CLUSTER_H

#include "meshrun/coordination.h"
#include "meshrun/types.h"

// The mr_cluster_ functions are not in libmeshrun_rt, whose clients keep to their own process.

// How many ranks a launcher started, or 1 without one or if $MESHRUN_MPI is "off".
MR_API int mr_launched_rank_count(void);

// The launcher's ranks, which clients span by default. The first call joins them. NULL where the
// function above gives 1. The caller releases it.
MR_API mr_status mr_cluster_get_default(mr_cluster **out_cluster);

typedef struct mr_cluster_options {
  size_t size;
  // Points to an MPI_Comm of an application that has started MPI with MPI_THREAD_MULTIPLE. meshrun
  // works on a copy. By default it takes the world, and starts MPI if nothing has yet.
  const void *communicator;
  double timeout_seconds;  // For joining. By default $MESHRUN_JOIN_SECONDS, or else 120.
  // A rank is lost when it has missed this many heartbeats. By default $MESHRUN_HEARTBEAT_SECONDS
  // and $MESHRUN_HEARTBEAT_TOLERANCE, or else 1 and 10.
  double heartbeat_seconds;
  int heartbeat_tolerance;
  // Where the other machines reach rank 0. By default $MESHRUN_COORDINATOR_HOST, or else each
  // picks among its addresses.
  const char *host;
} mr_cluster_options;

// Joint. Give the cluster to clients in their options.
MR_API mr_status mr_cluster_join(const mr_cluster_options *options, mr_cluster **out_cluster);

// Joint. Waits for the calls in flight and for the other ranks. Whatever is open is left when the
// process exits with status 0, and MPI is then finalised if meshrun started it.
MR_API mr_status mr_cluster_leave(mr_cluster *cluster);

// Drops the handle, and involves no other rank. Clients hold their own.
MR_API void mr_cluster_release(mr_cluster *cluster);

MR_API int mr_cluster_rank(const mr_cluster *cluster);
MR_API int mr_cluster_rank_count(const mr_cluster *cluster);

// For its store and barriers. It belongs to the cluster, and lives until that is left.
MR_API mr_coordination *mr_cluster_coordination(const mr_cluster *cluster);

// The error that has ended the cluster's joint calls, if any has. It does not block.
MR_API mr_status mr_cluster_check(const mr_cluster *cluster);

// Joint: a barrier. Takes `own`, and returns on every rank the error of the lowest rank that gives
// one. `topic`, which may be NULL, must be the same on all, and completes "rank 1 is ...".
MR_API mr_status mr_cluster_agree(mr_cluster *cluster, const char *topic, mr_status own);

// While it is guarded, joint calls are refused on all threads but the one that set the guard.
MR_API void mr_cluster_guard_thread(mr_cluster *cluster, bool is_guarded);

// The one that the client spans, or NULL. It lives as long as the client.
MR_API mr_cluster *mr_client_cluster(const mr_client *client);

// Whether reading or moving the array is a joint call, or would be if it were not replicated on
// every rank. So is an array whose sharding spans ranks, and any result of a program that does.
MR_API bool mr_array_is_joint(const mr_array *array);

// These two work on any client, and are joint on one that spans ranks.

// Gives every process the bytes of each. `out_blobs` has room for one for each process of the
// client's topology. Together they must be smaller than 2 GiB.
MR_API mr_status mr_client_all_gather(mr_client *client, const void *data, size_t size,
                                      mr_blob *out_blobs);

// As mr_array_to_host, but only one process gets the values. The others' `out_data` is ignored.
MR_API mr_status mr_array_gather(mr_array *array, int process_index, void *out_data, size_t size);

#endif
