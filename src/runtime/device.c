#include <stdio.h>
#include <string.h>

#include "base/allocator.h"
#include "runtime/client.h"
#include "runtime/feed_queues.h"
#include "runtime/types.h"

static void destroy_queue(void *queue) {
  mr_queue_destroy(queue);
}

static mr_queue *add_queue(mr_client *client) {
  mr_queue *queue = mr_queue_create(client->allocator);
  if (!queue) mr_guard_out_of_memory();
  mr_arena_defer(client->arena, destroy_queue, queue);
  return queue;
}

typedef struct mr_thread_share {
  struct mr_thread_share *next;
  mr_thread_pool *pool;
} thread_share;

static void destroy_thread_shares(void *state) {
  const mr_device *device = state;
  for (thread_share *share = device->thread_shares, *next = NULL; share; share = next) {
    next = share->next;
    mr_thread_pool_destroy(share->pool);
    mr_deallocate(device->client->allocator, share);
  }
}

mr_device *mr_client_add_device(mr_client *client, const mr_device *description) {
  mr_device *device = mr_arena_copy(client->arena, description, sizeof *description);
  device->client = client;
  device->kind = mr_copy_optional_text(client->arena, description->kind);
  mr_arena_defer(client->arena, destroy_thread_shares, device);
  device->feeds = mr_feeds_create(client->arena);
  MR_PUSH(client->arena, &client->devices, device);
  if (mr_device_is_addressable(device)) {
    MR_PUSH(client->arena, &client->addressable_devices, device);
    device->call_queue = add_queue(client);
    device->lane_queue = add_queue(client);
    device->transfer_queue = add_queue(client);
    device->send_queue = add_queue(client);
  }
  return device;
}

mr_memory *mr_device_add_memory(mr_device *device, const mr_memory *description) {
  mr_client *client = device->client;
  mr_memory *memory = mr_arena_copy(client->arena, description, sizeof *description);
  memory->device = device;
  memory->id = client->memory_count++;
  memory->kind = mr_copy_optional_text(client->arena, description->kind);
  MR_PUSH(client->arena, &device->memories, memory);
  return memory;
}

mr_status mr_device_check_usable(const mr_device *device) {
  if (device->client->is_compile_only) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "the client is compile-only: it describes its devices and does not "
                            "have them. Save the executable, and load it on a client that does");
  }
  if (!mr_device_is_addressable(device)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "device %d belongs to process %d, and this is %d",
                            device->id, device->process_index, device->client->process_index);
  }
  return MR_OK;
}

mr_client *mr_device_client(const mr_device *device) {
  return device->client;
}

int mr_device_id(const mr_device *device) {
  return device->id;
}

int mr_device_local_id(const mr_device *device) {
  return device->local_id;
}

int mr_device_hardware_id(const mr_device *device) {
  return device->hardware_id;
}

int mr_device_process_index(const mr_device *device) {
  return device->process_index;
}

bool mr_device_is_addressable(const mr_device *device) {
  return device->local_id >= 0;
}

const char *mr_device_kind(const mr_device *device) {
  return device->kind;
}

int mr_device_memory_count(const mr_device *device) {
  return device->memories.count;
}

mr_memory *mr_device_memory(const mr_device *device, int index) {
  return index >= 0 && index < device->memories.count ? device->memories.items[index] : NULL;
}

mr_memory *mr_device_default_memory(const mr_device *device) {
  return mr_device_memory(device, 0);
}

mr_status mr_device_find_memory(const mr_device *device, const char *kind, mr_memory **out_memory) {
  for (int i = 0; (*out_memory = mr_device_memory(device, i)); i++) {
    if (!kind || !*kind || strcmp(kind, (*out_memory)->kind) == 0) return MR_OK;
  }
  char kinds[256] = "";
  for (int i = 0; i < device->memories.count; i++) {
    size_t length = strlen(kinds);
    snprintf(kinds + length, sizeof kinds - length, "%s%s", i ? ", " : "",
             device->memories.items[i]->kind);
  }
  return mr_status_create(MR_NOT_FOUND, "device %d has no memory of kind '%s'; it has: %s",
                          device->id, kind ? kind : "", kinds);
}

mr_device *mr_memory_device(const mr_memory *memory) {
  return memory->device;
}

int mr_memory_id(const mr_memory *memory) {
  return memory->id;
}

const char *mr_memory_kind(const mr_memory *memory) {
  return memory->kind;
}

bool mr_memory_is_on_host(const mr_memory *memory) {
  return memory->is_on_host;
}

mr_status mr_memory_get_statistics(mr_memory *memory, mr_allocator_statistics *out_statistics) {
  MR_TRY(mr_device_check_usable(memory->device));
  const mr_backend_vtable *backend = memory->device->client->backend;
  if (!backend->get_statistics) {
    return mr_status_create(MR_UNIMPLEMENTED, "the %s back end keeps no allocator statistics",
                            backend->name);
  }
  mr_allocator_statistics statistics;
  memset(&statistics, MR_ABSENT, sizeof statistics);  // It is -1 in any width.
  MR_TRY(backend->get_statistics(memory, &statistics));
  return mr_write_sized(out_statistics, &statistics, sizeof statistics);
}

void mr_memory_trim(mr_memory *memory) {
  const mr_client *client = memory->device->client;
  if (client->backend->trim && mr_device_is_addressable(memory->device)) {
    client->backend->trim(memory);
  }
}

static mr_status find_or_add_share(mr_device *device, int size, mr_thread_pool **out_pool) {
  thread_share *share = device->thread_shares;
  while (share && mr_thread_pool_size(share->pool) != size) share = share->next;
  if (!share) {
    const mr_allocator *allocator = device->client->allocator;
    share = mr_allocate(allocator, sizeof *share);
    if (!share) return mr_status_out_of_memory();
    share->next = device->thread_shares;
    device->thread_shares = share;
    MR_TRY(mr_thread_pool_create(allocator, size, &share->pool));
  }
  *out_pool = share->pool;
  return MR_OK;
}

mr_status mr_device_thread_share(mr_device *device, int device_count, mr_thread_pool **out_pool) {
  mr_client *client = device->client;
  int size = mr_thread_pool_size(client->pool) / device_count;
  *out_pool = device_count == 1 ? client->pool : NULL;
  if (device_count == 1 || size <= 1) return MR_OK;
  pthread_mutex_lock(&client->mutex);
  mr_status status = find_or_add_share(device, size, out_pool);
  pthread_mutex_unlock(&client->mutex);
  return status;
}
