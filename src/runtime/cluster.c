#include "runtime/cluster.h"

#include <string.h>

#include "runtime/array.h"
#include "runtime/types.h"

mr_cluster *mr_client_cluster(const mr_client *client) {
  return client->cluster;
}

bool mr_array_is_joint(const mr_array *array) {
  return array->is_joint;
}

mr_status mr_client_all_gather(mr_client *client, const void *data, size_t size,
                               mr_blob *out_blobs) {
  if (size && !data) return mr_status_create(MR_INVALID_ARGUMENT, "the bytes to gather are NULL");
  mr_cluster *cluster = client->cluster;
  if (cluster) {
    return cluster->vtable->all_gather(cluster, client->allocator, (mr_bytes){data, size},
                                       out_blobs);
  }
  if (client->topology.process_count > 1) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "the client's %d processes are not the ranks of an MPI job",
                            client->topology.process_count);
  }
  MR_TRY(mr_blob_create(client->allocator, size, out_blobs));
  if (size) memcpy(out_blobs->data, data, size);
  return MR_OK;
}
