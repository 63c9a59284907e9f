// The allocator of one CPU memory. It counts, enforces a limit, and pools what is freed, so that a
// repeated call neither asks the system for memory nor faults its pages in again.
#ifndef MESHRUN_BACKENDS_CPU_HEAP_H
#define MESHRUN_BACKENDS_CPU_HEAP_H

#include "base/arena.h"
#include "meshrun/device.h"

typedef struct mr_heap mr_heap;

// It goes with `arena`, and draws on that one's allocator. A `limit` of 0 is none. Needs a guard.
mr_heap *mr_heap_create_in(mr_arena *arena, size_t limit);

// Has a profile follow the bytes in use, under these names, which must outlive the heap.
void mr_heap_trace_as(mr_heap *heap, int device_id, const char *name);

// Uninitialised memory on a multiple of MR_BUFFER_ALIGNMENT. Never NULL, even for no bytes.
mr_status mr_heap_allocate(mr_heap *heap, size_t size, void **out_data);

// Accepts NULL.
void mr_heap_free(mr_heap *heap, void *data);

// The same two as an allocator, which lives as long as the heap.
const mr_allocator *mr_heap_allocator(const mr_heap *heap);

// Counts bytes that live elsewhere as in use, within the limit. Negative `bytes` undo that.
mr_status mr_heap_charge(mr_heap *heap, int64_t bytes);

// Stops counting `data` as in use, ahead of its mr_heap_free. Accepts NULL.
void mr_heap_disown(mr_heap *heap, void *data);

void mr_heap_trim(mr_heap *heap);
void mr_heap_get_statistics(mr_heap *heap, mr_allocator_statistics *statistics);

#endif
