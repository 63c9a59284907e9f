#include "cluster/parcels.h"

#include <string.h>

#include "base/allocator.h"
#include "cluster/faults.h"
#include "cluster/progress.h"
#include "cluster/waiting.h"
#include "runtime/buffer.h"

// NULL without memory.
static mr_parcel *create_parcel(mr_buffer *buffer, size_t size) {
  mr_parcel *parcel = mr_allocate_buffer(NULL, sizeof *parcel + (buffer ? 0 : size));
  if (!parcel) return NULL;
  *parcel = (mr_parcel){.buffer = buffer ? mr_buffer_retain(buffer) : NULL, .size = size};
  return parcel;
}

// Takes the parcel at `link` from its list.
static void destroy_parcel(const mr_parcels *parcels, mr_parcel **link) {
  mr_parcel *parcel = *link;
  *link = parcel->next;
  mr_progress_count(parcels->ranks, -1);
  mr_buffer_release(parcel->buffer);
  mr_deallocate(NULL, parcel);
}

// Accepts NULL, for want of memory. `list` says which way it goes.
static mr_status post(mr_parcels *parcels, mr_route route, mr_parcel *parcel, mr_parcel **list) {
  if (!parcel) return mr_status_out_of_memory();
  parcel->rank = route.rank;
  parcel->next = *list;
  *list = parcel;
  mr_ranks *ranks = parcels->ranks;
  mr_progress_count(ranks, 1);
  void *data = parcel->buffer ? parcel->buffer->data : parcel->bytes;
  int error = list == &parcels->outgoing
                  ? ranks->mpi->send(ranks->communicator, route.rank, route.tag, data, parcel->size,
                                     &parcel->request)
                  : ranks->mpi->receive(ranks->communicator, route.rank, route.tag, data,
                                        parcel->size, &parcel->request);
  if (error) destroy_parcel(parcels, list);
  return mr_mpi_status(ranks, error);
}

mr_status mr_send_buffer(mr_parcels *parcels, mr_route route, mr_buffer *buffer) {
  return post(parcels, route, create_parcel(buffer, buffer->size), &parcels->outgoing);
}

mr_status mr_send_copy(mr_parcels *parcels, mr_route route, const void *data, size_t size) {
  mr_parcel *parcel = create_parcel(NULL, size);
  if (parcel && size) memcpy(parcel->bytes, data, size);
  return post(parcels, route, parcel, &parcels->outgoing);
}

mr_status mr_expect_buffer(mr_parcels *parcels, mr_route route, mr_buffer *buffer) {
  MR_TRY(mr_buffer_client(buffer)->backend->allocate(buffer));
  return post(parcels, route, create_parcel(buffer, buffer->size), &parcels->incoming);
}

mr_status mr_expect_shard(mr_parcels *parcels, mr_route route, const mr_device *device,
                          mr_array_type type, mr_buffer **out_buffer) {
  mr_memory *memory = NULL;
  MR_TRY(mr_device_find_memory(device, "unpinned_host", &memory));
  MR_TRY(mr_buffer_create(memory, type, out_buffer));
  return mr_expect_buffer(parcels, route, *out_buffer);
}

static mr_status await_arrival(const mr_parcels *parcels, mr_parcel *parcel) {
  mr_wait wait = {parcels->stop, &parcel->rank, 1};
  return mr_await_request(parcels->ranks, &parcel->request, wait);
}

static mr_status await_parcel(const mr_parcels *parcels, mr_parcel **link) {
  MR_TRY(await_arrival(parcels, *link));
  destroy_parcel(parcels, link);
  return MR_OK;
}

mr_status mr_await_buffer(mr_parcels *parcels, const mr_buffer *buffer) {
  mr_parcel **link = &parcels->incoming;
  while ((*link)->buffer != buffer) link = &(*link)->next;
  return await_parcel(parcels, link);
}

mr_status mr_receive_copy(mr_parcels *parcels, mr_route route, void *out_data, size_t size) {
  MR_TRY(post(parcels, route, create_parcel(NULL, size), &parcels->incoming));
  MR_TRY(await_arrival(parcels, parcels->incoming));
  if (size) memcpy(out_data, parcels->incoming->bytes, size);
  destroy_parcel(parcels, &parcels->incoming);
  return MR_OK;
}

mr_status mr_reap_parcels(mr_parcels *parcels) {
  for (mr_parcel **link = &parcels->outgoing; *link;) {
    bool is_done = false;
    MR_TRY(mr_mpi_status(parcels->ranks, parcels->ranks->mpi->test(&(*link)->request, &is_done)));
    if (is_done) {
      destroy_parcel(parcels, link);
    } else {
      link = &(*link)->next;
    }
  }
  return MR_OK;
}

mr_status mr_await_parcels(mr_parcels *parcels) {
  while (parcels->incoming) MR_TRY(await_parcel(parcels, &parcels->incoming));
  while (parcels->outgoing) MR_TRY(await_parcel(parcels, &parcels->outgoing));
  return MR_OK;
}
