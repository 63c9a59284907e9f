#include "runtime/buffer.h"

#include "base/allocator.h"
#include "runtime/types.h"

mr_status mr_buffer_create(mr_memory *memory, mr_array_type type, mr_buffer **out_buffer) {
  mr_client *client = memory->device->client;
  mr_buffer *buffer =
      mr_allocate(client->allocator, sizeof *buffer + (size_t)type.rank * sizeof(int64_t));
  if (!buffer) return mr_status_out_of_memory();
  mr_client_retain(client);
  atomic_init(&buffer->references, 1);
  buffer->memory = memory;
  buffer->type = mr_array_type_copy(type, buffer->dimensions);
  buffer->size = mr_array_type_size(type);
  *out_buffer = buffer;
  return MR_OK;
}

mr_buffer *mr_buffer_retain(mr_buffer *buffer) {
  mr_reference_add(&buffer->references);
  return buffer;
}

void mr_buffer_release(mr_buffer *buffer) {
  if (!buffer || !mr_reference_drop(&buffer->references)) return;
  mr_client *client = mr_buffer_client(buffer);
  if (buffer->data || buffer->handle) client->backend->free(buffer);
  if (buffer->release) buffer->release(buffer->release_state);
  mr_event_release(buffer->ready);
  mr_deallocate(client->allocator, buffer);
  mr_client_release(client);
}

mr_status mr_buffer_await(mr_buffer *buffer) {
  return buffer->ready ? mr_event_await(buffer->ready) : MR_OK;
}
