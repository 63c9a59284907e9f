// Messages under way between two ranks, each with the memory that MPI works on. One thread at a
// time uses a list of them. After a failure, the list is just forgotten.
#ifndef MESHRUN_CLUSTER_PARCELS_H
#define MESHRUN_CLUSTER_PARCELS_H

#include "cluster/ranks.h"

typedef struct mr_parcel {
  struct mr_parcel *next;
  mr_request request;
  int rank;
  mr_buffer *buffer;  // Owned. NULL if the parcel has bytes of its own.
  size_t size;
  char bytes[];
} mr_parcel;

// Start one with the first two fields.
typedef struct mr_parcels {
  mr_ranks *ranks;
  const atomic_int *stop;  // Or NULL.
  mr_parcel *outgoing;
  mr_parcel *incoming;
} mr_parcels;

typedef struct mr_route {
  int rank;  // At the other end.
  int tag;
} mr_route;

// None of these three waits. The last gives the buffer its storage.
mr_status mr_send_buffer(mr_parcels *parcels, mr_route route, mr_buffer *buffer);
mr_status mr_send_copy(mr_parcels *parcels, mr_route route, const void *data, size_t size);
mr_status mr_expect_buffer(mr_parcels *parcels, mr_route route, mr_buffer *buffer);

// The same, for a new buffer in the device's host memory. The caller owns it, whatever the status.
mr_status mr_expect_shard(mr_parcels *parcels, mr_route route, const mr_device *device,
                          mr_array_type type, mr_buffer **out_buffer);

// Waits for an expected buffer.
mr_status mr_await_buffer(mr_parcels *parcels, const mr_buffer *buffer);
mr_status mr_receive_copy(mr_parcels *parcels, mr_route route, void *out_data, size_t size);

// Lets go of what has been sent. The second waits for all, in both directions.
mr_status mr_reap_parcels(mr_parcels *parcels);
mr_status mr_await_parcels(mr_parcels *parcels);

#endif
