#include "runtime/array.h"

#include <sched.h>

#include "base/allocator.h"
#include "runtime/tracing.h"
#include "runtime/types.h"

static void lock(mr_array *array) {
  while (atomic_exchange_explicit(&array->is_locked, true, memory_order_acquire)) sched_yield();
}

static void unlock(mr_array *array) {
  atomic_store_explicit(&array->is_locked, false, memory_order_release);
}

mr_status mr_array_allocate(mr_client *client, mr_array_type type, const mr_sharding *sharding,
                            int capacity, mr_array **out_array) {
  size_t shard_bytes = (size_t)capacity * sizeof(mr_shard);
  size_t dimension_bytes = (size_t)type.rank * sizeof(int64_t);
  mr_array *array = mr_allocate(client->allocator, sizeof *array + shard_bytes + dimension_bytes);
  if (!array) return mr_status_out_of_memory();
  array->client = mr_client_retain(client);
  array->type = mr_array_type_copy(type, (int64_t *)(array->shards + capacity));
  array->sharding = mr_sharding_retain(sharding);
  *out_array = array;
  return MR_OK;
}

void mr_array_add_shard(mr_array *array, mr_buffer *buffer, int position) {
  array->shards[array->shard_count++] =
      (mr_shard){buffer->memory, mr_buffer_retain(buffer), position};
}

mr_status mr_array_hand_over(mr_array *array, mr_status status, mr_array **out_array) {
  if (status) {
    mr_array_destroy(array);
  } else {
    *out_array = array;
  }
  return status;
}

mr_status mr_array_wrap(mr_array_type type, mr_buffer *const *buffers, int count,
                        mr_array **out_array) {
  MR_TRY(mr_array_allocate(mr_buffer_client(buffers[0]), type, NULL, count, out_array));
  for (int i = 0; i < count; i++) mr_array_add_shard(*out_array, buffers[i], i);
  return MR_OK;
}

mr_status mr_array_share(mr_array *array, mr_array **out_array) {
  mr_array *twin = NULL;
  MR_TRY(mr_array_allocate(array->client, array->type, array->sharding, array->shard_count, &twin));
  twin->is_joint = array->is_joint;
  mr_status status = mr_array_check_live(array);
  for (int i = 0; !status && i < array->shard_count; i++) {
    mr_buffer *buffer = NULL;
    status = mr_array_get_buffer(array, i, &buffer);
    if (!status) mr_array_add_shard(twin, buffer, array->shards[i].position);
    mr_buffer_release(buffer);
  }
  return mr_array_hand_over(twin, status, out_array);
}

bool mr_array_is_sharded(const mr_array *array) {
  if (!array->sharding) return false;
  return array->is_joint || !array->shard_count || mr_sharding_device_count(array->sharding) > 1;
}

int mr_array_find_shard(const mr_array *array, const mr_device *device, int guess) {
  for (int i = 0; i < array->shard_count; i++) {
    int shard = (guess + i) % array->shard_count;
    if (array->shards[shard].memory->device == device) return shard;
  }
  return -1;
}

static mr_status check_state(const mr_array *array, mr_array_state state) {
  if (state == MR_ARRAY_LIVE) return MR_OK;
  return mr_status_create(MR_FAILED_PRECONDITION, "the %s array has been %s",
                          MR_TYPE_TEXT(array->type),
                          state == MR_ARRAY_DONATED ? "donated" : "deleted");
}

mr_status mr_array_check_live(const mr_array *array) {
  return check_state(array, array->state);
}

mr_status mr_array_get_buffer(mr_array *array, int shard, mr_buffer **out_buffer) {
  if (shard < 0 || shard >= array->shard_count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the %s array has %d shards here, and no shard %d",
                            MR_TYPE_TEXT(array->type), array->shard_count, shard);
  }
  lock(array);
  mr_array_state state = array->state;
  if (state == MR_ARRAY_LIVE) *out_buffer = mr_buffer_retain(array->shards[shard].buffer);
  unlock(array);
  return check_state(array, state);
}

void mr_array_discard(mr_array *array, mr_array_state reason) {
  lock(array);
  bool was_live = array->state == MR_ARRAY_LIVE;
  if (was_live) atomic_store_explicit(&array->state, reason, memory_order_relaxed);
  unlock(array);
  // Nobody takes a buffer from an array that is not live, so the rest needs no lock.
  for (int i = 0; was_live && i < array->shard_count; i++) {
    mr_buffer_release(array->shards[i].buffer);
    array->shards[i].buffer = NULL;
  }
}

void mr_array_replace_buffers(mr_array *array, const mr_array *donor) {
  lock(array);
  for (int i = 0; i < array->shard_count; i++) {
    mr_buffer *old = array->shards[i].buffer;
    array->shards[i].buffer = mr_buffer_retain(donor->shards[i].buffer);
    mr_buffer_release(old);
  }
  array->is_joint = donor->is_joint;
  array->state = MR_ARRAY_LIVE;
  unlock(array);
}

// Gives an array whose buffer has no storage yet.
static mr_status create_empty(mr_memory *memory, mr_array_type type, mr_array **out_array) {
  if (!memory) return mr_status_create(MR_INVALID_ARGUMENT, "the memory for an array is NULL");
  MR_TRY(mr_device_check_usable(memory->device));
  MR_TRY(mr_array_type_check(type));
  mr_buffer *buffer = NULL;
  MR_TRY(mr_buffer_create(memory, type, &buffer));
  mr_status status = mr_array_wrap(type, &buffer, 1, out_array);
  mr_buffer_release(buffer);
  return status;
}

static mr_status upload(mr_array *array, const void *data, mr_array **out_array) {
  mr_status status = mr_traced_upload(array->shards[0].buffer, data);
  return mr_array_hand_over(array, status, out_array);
}

static mr_status check_data(mr_array_type type, const void *data) {
  MR_TRY(mr_array_type_check(type));
  if (data || mr_array_type_size(type) == 0) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "the data for a %s array is NULL",
                          MR_TYPE_TEXT(type));
}

mr_status mr_array_create(mr_memory *memory, mr_array_type type, mr_array **out_array) {
  mr_array *array = NULL;
  MR_TRY(create_empty(memory, type, &array));
  return upload(array, NULL, out_array);
}

mr_status mr_array_from_host(mr_memory *memory, mr_array_type type, const void *data,
                             mr_array **out_array) {
  mr_array *array = NULL;
  MR_TRY(check_data(type, data));
  MR_TRY(create_empty(memory, type, &array));
  return upload(array, data, out_array);
}

mr_status mr_array_borrow(mr_memory *memory, mr_array_type type, const void *data,
                          mr_release_function release, void *release_state, mr_array **out_array) {
  mr_array *array = NULL;
  MR_TRY(check_data(type, data));
  MR_TRY(create_empty(memory, type, &array));
  mr_buffer *buffer = array->shards[0].buffer;
  const mr_backend_vtable *backend = array->client->backend;
  if (buffer->size && backend->borrow && backend->borrow(buffer, data)) {
    buffer->is_borrowed = true;
    buffer->release = release;
    buffer->release_state = release_state;
    *out_array = array;
    return MR_OK;
  }
  MR_TRY(upload(array, data, out_array));
  if (release) release(release_state);
  return MR_OK;
}

void mr_array_destroy(mr_array *array) {
  if (!array) return;
  mr_client *client = array->client;
  for (int i = 0; i < array->shard_count; i++) mr_buffer_release(array->shards[i].buffer);
  mr_sharding_release(array->sharding);
  mr_deallocate(client->allocator, array);
  mr_client_release(client);
}

void mr_array_delete(mr_array *array) {
  mr_array_discard(array, MR_ARRAY_DELETED);
}

bool mr_array_is_deleted(const mr_array *array) {
  return array->state != MR_ARRAY_LIVE;
}

mr_array_type mr_array_get_type(const mr_array *array) {
  return array->type;
}

size_t mr_array_byte_size(const mr_array *array) {
  return mr_array_type_size(array->type);
}

mr_client *mr_array_client(const mr_array *array) {
  return array->client;
}

mr_device *mr_array_device(const mr_array *array) {
  return array->shard_count ? array->shards[0].memory->device : NULL;
}

mr_memory *mr_array_memory(const mr_array *array) {
  return array->shard_count ? array->shards[0].memory : NULL;
}

bool mr_array_is_on_host(const mr_array *array) {
  return array->shard_count && array->shards[0].memory->is_on_host;
}

mr_status mr_array_await(mr_array *array) {
  for (int i = 0; i < array->shard_count; i++) {
    mr_buffer *buffer = NULL;
    MR_TRY(mr_array_get_buffer(array, i, &buffer));
    mr_event *ready = mr_event_retain(buffer->ready);
    mr_buffer_release(buffer);
    mr_status status = ready ? mr_event_await(ready) : MR_OK;
    mr_event_release(ready);
    MR_TRY(status);
  }
  return MR_OK;
}

// Makes `*event`, which may be NULL, stand for the shard's computation too.
static mr_status join_shard(mr_array *array, int shard, mr_event **event) {
  mr_buffer *buffer = NULL;
  MR_TRY(mr_array_get_buffer(array, shard, &buffer));
  mr_event *joined = NULL;
  mr_status status = mr_event_join(*event, buffer->ready, &joined);
  mr_buffer_release(buffer);
  mr_event_release(*event);
  *event = joined;
  return status;
}

mr_status mr_array_ready_event(mr_array *array, mr_event **out_event) {
  mr_event *event = NULL;
  for (int i = 0; i < array->shard_count; i++) {
    mr_status status = join_shard(array, i, &event);
    if (!status) continue;
    mr_event_release(event);
    return status;
  }
  *out_event = event;
  return event ? MR_OK : mr_event_create_ready(array->client->allocator, MR_OK, out_event);
}

mr_status mr_array_data(mr_array *array, void **out_data) {
  if (mr_array_is_sharded(array)) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the %s array is on several devices, so it has no one address; take "
                            "its shards with mr_array_get_shard",
                            MR_TYPE_TEXT(array->type));
  }
  const mr_backend_vtable *backend = array->client->backend;
  mr_buffer *buffer = NULL;
  MR_TRY(mr_array_get_buffer(array, 0, &buffer));
  mr_status status = mr_buffer_await(buffer);
  if (!status) *out_data = buffer->data;
  if (!status && backend->address) status = backend->address(buffer, out_data);
  mr_buffer_release(buffer);
  return status;
}
