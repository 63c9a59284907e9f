#include "base/allocator.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

void *mr_allocate(const mr_allocator *allocator, size_t size) {
  if (size == 0) size = 1;
  if (!allocator) return calloc(1, size);
  void *pointer = allocator->allocate(allocator->state, size, alignof(max_align_t));
  return pointer ? memset(pointer, 0, size) : NULL;
}

void *mr_allocate_buffer(const mr_allocator *allocator, size_t size) {
  if (size == 0) size = 1;
  if (allocator) return allocator->allocate(allocator->state, size, MR_BUFFER_ALIGNMENT);
  void *pointer = NULL;
  return posix_memalign(&pointer, MR_BUFFER_ALIGNMENT, size) == 0 ? pointer : NULL;
}

void mr_deallocate(const mr_allocator *allocator, void *pointer) {
  if (!pointer) return;
  if (allocator) {
    allocator->deallocate(allocator->state, pointer);
  } else {
    free(pointer);
  }
}
