// What the runtime asks of the other processes of a client. src/cluster implements it.
#ifndef MESHRUN_RUNTIME_CLUSTER_H
#define MESHRUN_RUNTIME_CLUSTER_H

#include "meshrun/cluster.h"
#include "runtime/plan.h"
#include "runtime/transport.h"

typedef struct mr_buffer mr_buffer;
typedef struct mr_launch mr_launch;

// Who needs which shards of an array that lies in several processes.
typedef struct mr_shard_request {
  mr_array *source;
  const mr_array *target;  // What this process has of it will be filled. NULL for the whole array.
  bool wants_nothing;
  mr_buffer **buffers;  // By position. Those that are fetched belong to the caller.
} mr_shard_request;

typedef struct mr_cluster_vtable {
  void (*retain)(mr_cluster *cluster);
  void (*release)(mr_cluster *cluster);
  mr_status (*all_gather)(mr_cluster *cluster, const mr_allocator *allocator, mr_bytes bytes,
                          mr_blob *out_blobs);
  // Blocks. It involves the others unless every process has the whole array.
  mr_status (*fetch_shards)(mr_cluster *cluster, const mr_shard_request *request);

  // The life of a launch whose devices are in several processes. `admit` sets its `crossing`.
  mr_status (*admit)(mr_launch *launch);
  void (*start)(mr_launch *launch);  // Gives it its turn, and runs or queues its job.
  bool (*begin)(mr_launch *launch);  // Once its inputs are there or have failed. Whether to run.
  void (*end)(mr_launch *launch);
  void (*discard)(mr_launch *launch);

  // For that launch's collectives, and for one device's part in its steps.
  const mr_transport_vtable *transport;
  // Before a call: starts to receive what the steps after it will need.
  mr_status (*look_ahead)(mr_launch *launch, int mesh, const mr_step *step, int position);
  // A transfer's output `value`, which is on a device of another process. It does not wait.
  mr_status (*send)(mr_launch *launch, mr_buffer *source, int value, int position);
  // Defines the slot of a transfer's output, if another process sends it.
  mr_status (*receive)(mr_launch *launch, int value, int position);
  // Sends a shard of an offer to the devices of other processes that reshard it, and says whether
  // any device of this one does.
  mr_status (*offer)(mr_launch *launch, mr_buffer *source, int value, int position,
                     bool *out_has_reader);
  // Adds to `buffers` the shards from other processes that a resharding reads. The caller owns
  // them.
  mr_status (*accept)(mr_launch *launch, const mr_step *step, int position, mr_buffer **buffers);
} mr_cluster_vtable;

struct mr_cluster {
  const mr_cluster_vtable *vtable;
  int process_index;
  int process_count;
  int neighbour_count;  // The processes that share this one's CPUs, itself included.
};

#endif
