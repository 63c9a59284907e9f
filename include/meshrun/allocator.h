// Where meshrun gets its memory. Wherever an allocator is asked for, NULL means the C library's.
#ifndef MESHRUN_ALLOCATOR_H
#define MESHRUN_ALLOCATOR_H

#include <stddef.h>

// Both functions may be called from any thread.
typedef struct mr_allocator {
  void *state;
  // Returns NULL on failure. `size` is never zero, and `alignment` is a power of two.
  void *(*allocate)(void *state, size_t size, size_t alignment);
  void (*deallocate)(void *state, void *pointer);
} mr_allocator;

#endif
