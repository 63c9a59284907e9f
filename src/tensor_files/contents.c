#include "tensor_files/contents.h"

#include <inttypes.h>
#include <string.h>

#include "base/allocator.h"
#include "base/element_type.h"

typedef struct owned_buffer {
  const mr_allocator *allocator;
  void *data;
} owned_buffer;

static void release_buffer(void *resource) {
  owned_buffer *buffer = resource;
  mr_deallocate(buffer->allocator, buffer->data);
}

void *mr_tensor_file_allocate(mr_tensor_file *file, size_t size) {
  owned_buffer *buffer = MR_NEW(file->arena, owned_buffer);
  buffer->allocator = mr_arena_allocator(file->arena);
  mr_arena_defer(file->arena, release_buffer, buffer);
  buffer->data = mr_allocate_buffer(buffer->allocator, size);
  if (!buffer->data) mr_guard_out_of_memory();
  return buffer->data;
}

mr_status mr_tensor_file_add(mr_tensor_file *file, const mr_host_tensor *tensor) {
  mr_arena *arena = file->arena;
  size_t name_length = strlen(tensor->name);
  void **slot = mr_map_slot(arena, &file->tensors_by_name, tensor->name, name_length);
  if (*slot) return mr_malformed("another tensor has the same name");
  mr_host_tensor *added = mr_arena_copy(arena, tensor, sizeof *tensor);
  added->size = sizeof *added;
  added->name = mr_arena_copy_text(arena, tensor->name, name_length);
  added->dimensions = mr_arena_copy(arena, tensor->dimensions, tensor->rank * sizeof(int64_t));
  if ((uintptr_t)tensor->data % mr_element_type_size(tensor->type) != 0) {
    void *aligned = mr_tensor_file_allocate(file, tensor->byte_size);
    added->data = memcpy(aligned, tensor->data, tensor->byte_size);
  }
  *slot = added;
  MR_PUSH(arena, &file->tensors, added);
  return MR_OK;
}

mr_status mr_host_tensor_measure(mr_host_tensor *tensor) {
  int64_t size = mr_traits(tensor->type)->size;
  if (size == 0) return mr_malformed("its element type holds no data");
  if (tensor->rank < 0 || tensor->rank > MR_MAX_RANK) {
    return mr_malformed("its rank is %d, and the limit is %d", tensor->rank, MR_MAX_RANK);
  }
  bool is_empty = false;
  for (int i = 0; i < tensor->rank; i++) {
    int64_t dimension = tensor->dimensions[i];
    if (dimension < 0) return mr_malformed("its dimension %d is %" PRId64, i, dimension);
    is_empty |= dimension == 0;
    if (__builtin_mul_overflow(size, mr_max(dimension, 1), &size)) {
      return mr_malformed("its shape is too large");
    }
  }
  tensor->byte_size = is_empty ? 0 : (size_t)size;
  return MR_OK;
}

uint64_t mr_load_little_endian(const void *data, size_t size) {
  uint64_t value = 0;
  memcpy(&value, data, size);
  return value;
}

void mr_write_little_endian(mr_writer *writer, uint64_t value, size_t size) {
  mr_write(writer, &value, size);
}
