// Allocation through an mr_allocator, where NULL stands for the C library's.
#ifndef MESHRUN_BASE_ALLOCATOR_H
#define MESHRUN_BASE_ALLOCATOR_H

#include "meshrun/allocator.h"

// Tensor memory starts on a cache line, which also suits the widest vector.
#define MR_BUFFER_ALIGNMENT 64

// Zeroed memory for any C type, or NULL.
void *mr_allocate(const mr_allocator *allocator, size_t size);

// Uninitialised memory on a multiple of MR_BUFFER_ALIGNMENT, or NULL.
void *mr_allocate_buffer(const mr_allocator *allocator, size_t size);

// Accepts NULL.
void mr_deallocate(const mr_allocator *allocator, void *pointer);

#endif
