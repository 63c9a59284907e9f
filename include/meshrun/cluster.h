// Clients that span the ranks of an MPI job. Under `mpirun` or `srun`, a CPU client does so by
// itself, and a rank's process index is its rank.
//
// What involves several ranks is *joint*: every rank must make the same joint calls in the same
// order. They compare notes first, and if they differ, all of them fail. After that, or once a rank
// is lost or fails in the middle of a call, every joint call fails with the same error.
#ifndef MESHRUN_CLUSTER_H
#define MESHRUN_CLUSTER_H

#include "meshrun/types.h"

// These two work on any client, and are joint on one that spans ranks.

// Gives every process the bytes of each. `out_blobs` has room for one for each process of the
// client's topology. Together they must be smaller than 2 GiB.
MR_API mr_status mr_client_all_gather(mr_client *client, const void *data, size_t size,
                                      mr_blob *out_blobs);

// As mr_array_to_host, but only one process gets the values. The others' `out_data` is ignored.
MR_API mr_status mr_array_gather(mr_array *array, int process_index, void *out_data, size_t size);

#endif
