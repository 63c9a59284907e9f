#include "backends/cpu/heap.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/allocator.h"
#include "base/poison.h"
#include "base/trace.h"

enum {
  HUGE_PAGE_BYTES = 2 << 20,
  LARGEST_PAGE_BYTES = 64 << 10,  // Of the ordinary pages of any supported system.
  LEAST_MAPPED_BYTES = HUGE_PAGE_BYTES / 2,
  // Arrays that all began on a huge page would compete for the same sets of every cache. So each
  // starts at another multiple of a page and five lines.
  COLOR_BYTES = 4096 + 5 * MR_BUFFER_ALIGNMENT,
  COLOR_COUNT = 13,
  // Eight sizes for each doubling waste at most an eighth.
  CLASS_BITS = 3,
  CLASS_COUNT = 64 << CLASS_BITS,
  // The pool may always grow to this, and beyond it to the peak of what was in use.
  POOL_ALLOWANCE_BYTES = 32 << 20,
};

#define LARGEST_REQUEST ((size_t)1 << 60)

// It sits just before the data.
typedef struct block {
  struct block *next;  // In the pool.
  void *base;
  size_t mapped_size;  // Zero if `base` came from the allocator.
  size_t capacity;
  size_t size;
  int size_class;
} block;

_Static_assert(sizeof(block) <= MR_BUFFER_ALIGNMENT, "the header keeps the data aligned");

struct mr_heap {
  mr_allocator as_allocator;
  const mr_allocator *source;
  int64_t limit;
  pthread_mutex_t mutex;
  mr_allocator_statistics statistics;
  int device_id;
  const char *traced_name;  // Or NULL.
  block **pool;             // For each class, or NULL until the first allocation.
};

static void *data_of(block *header) {
  return (char *)header + MR_BUFFER_ALIGNMENT;
}

static int classify(size_t size, size_t *out_capacity) {
  size_t lines = (size_t)mr_max(mr_divide_up((int64_t)size, MR_BUFFER_ALIGNMENT), 1);
  int shift = (int)mr_max(63 - __builtin_clzll(lines) - CLASS_BITS, 0);
  size_t steps = (lines + ((size_t)1 << shift) - 1) >> shift;
  *out_capacity = (steps << shift) * MR_BUFFER_ALIGNMENT;
  return (shift << CLASS_BITS) + (int)steps;
}

// A last huge page that would be less than half used is left to ordinary pages.
static block *map_block(size_t capacity, size_t offset) {
  int64_t needed = (int64_t)(offset + MR_BUFFER_ALIGNMENT + capacity);
  bool fills_last = needed % HUGE_PAGE_BYTES >= LEAST_MAPPED_BYTES;
  size_t size = (size_t)mr_round_up(needed, fills_last ? HUGE_PAGE_BYTES : LARGEST_PAGE_BYTES);
  char *start = mmap(NULL, size + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return NULL;
  size_t lead = -(uintptr_t)start & (HUGE_PAGE_BYTES - 1);
  char *base = start + lead;
  if (lead) munmap(start, lead);
  munmap(base + size, HUGE_PAGE_BYTES - lead);
  madvise(base, size, MADV_HUGEPAGE);
  block *header = (block *)(base + offset);
  *header = (block){.base = base, .mapped_size = size};
  return header;
}

static block *acquire_block(const mr_heap *heap, size_t capacity) {
  if (!heap->source && capacity >= LEAST_MAPPED_BYTES) {
    size_t color = (size_t)heap->statistics.allocation_count % COLOR_COUNT;
    return map_block(capacity, color * COLOR_BYTES);
  }
  block *header = mr_allocate_buffer(heap->source, MR_BUFFER_ALIGNMENT + capacity);
  if (header) *header = (block){.base = header};
  return header;
}

static void release_block(mr_heap *heap, block *header) {
  ASAN_UNPOISON_MEMORY_REGION(data_of(header), header->capacity);
  heap->statistics.bytes_reserved -= (int64_t)header->capacity;
  if (header->mapped_size) {
    munmap(header->base, header->mapped_size);
  } else {
    mr_deallocate(heap->source, header->base);
  }
}

static block *take_from_pool(mr_heap *heap, int size_class) {
  block *header = heap->pool[size_class];
  if (!header) return NULL;
  heap->pool[size_class] = header->next;
  heap->statistics.pool_bytes -= (int64_t)header->capacity;
  return header;
}

static void shrink_pool(mr_heap *heap, int64_t most_bytes) {
  most_bytes = mr_max(most_bytes, 0);
  for (int i = CLASS_COUNT - 1; i >= 0 && heap->statistics.pool_bytes > most_bytes; i--) {
    while (heap->pool[i] && heap->statistics.pool_bytes > most_bytes) {
      release_block(heap, take_from_pool(heap, i));
    }
  }
}

static block *grow(mr_heap *heap, int size_class, size_t capacity) {
  mr_allocator_statistics *statistics = &heap->statistics;
  shrink_pool(heap, mr_max(POOL_ALLOWANCE_BYTES, statistics->peak_bytes_in_use));
  if (heap->limit) {
    int64_t held = statistics->bytes_reserved - statistics->pool_bytes;
    shrink_pool(heap, heap->limit - held - (int64_t)capacity);
  }
  block *header = acquire_block(heap, capacity);
  if (!header && statistics->pool_bytes) {
    shrink_pool(heap, 0);
    header = acquire_block(heap, capacity);
  }
  if (!header) return NULL;
  header->capacity = capacity;
  header->size_class = size_class;
  statistics->bytes_reserved += (int64_t)capacity;
  statistics->peak_bytes_reserved =
      mr_max(statistics->peak_bytes_reserved, statistics->bytes_reserved);
  return header;
}

static mr_status check_limit(const mr_heap *heap, size_t size) {
  int64_t in_use = heap->statistics.bytes_in_use;
  if (!heap->limit || size <= (size_t)(heap->limit - in_use)) return MR_OK;
  return mr_status_create(MR_RESOURCE_EXHAUSTED,
                          "out of memory: %zu bytes are needed, and %" PRId64
                          " of the device's limit of %" PRId64 " are in use",
                          size, in_use, heap->limit);
}

void mr_heap_trace_as(mr_heap *heap, int device_id, const char *name) {
  heap->device_id = device_id;
  heap->traced_name = name;
}

static void trace_in_use(const mr_heap *heap) {
  int64_t now = mr_clock_now();
  mr_trace_label label = {MR_TRACE_MEMORY, heap->traced_name};
  mr_trace_span span = {.start = now, .end = now, .bytes = heap->statistics.bytes_in_use};
  mr_trace_submit(&(mr_trace_batch){
      {"cpu", heap->device_id}, &label, 1, .spans = &span, .span_count = 1, .counter = heap});
}

static void count_in_use(mr_heap *heap, int64_t bytes) {
  mr_allocator_statistics *statistics = &heap->statistics;
  statistics->bytes_in_use += bytes;
  statistics->peak_bytes_in_use = mr_max(statistics->peak_bytes_in_use, statistics->bytes_in_use);
  if (mr_is_traced(MR_TRACE_MEMORY) && heap->traced_name) trace_in_use(heap);
}

static mr_status allocate_locked(mr_heap *heap, size_t size, void **out_data) {
  mr_allocator_statistics *statistics = &heap->statistics;
  MR_TRY(check_limit(heap, size));
  if (!heap->pool) heap->pool = (block **)mr_allocate(heap->source, CLASS_COUNT * sizeof(block *));
  block *header = NULL;
  if (heap->pool && size <= LARGEST_REQUEST) {
    size_t capacity = 0;
    int size_class = classify(size, &capacity);
    header = take_from_pool(heap, size_class);
    if (!header) header = grow(heap, size_class, capacity);
  }
  if (!header) {
    return mr_status_create(MR_RESOURCE_EXHAUSTED, "out of memory: cannot allocate %zu bytes",
                            size);
  }
  header->size = size;
  statistics->allocation_count++;
  count_in_use(heap, (int64_t)size);
  statistics->largest_allocation = mr_max(statistics->largest_allocation, (int64_t)size);
  *out_data = data_of(header);
  ASAN_POISON_MEMORY_REGION(*out_data, header->capacity);
  ASAN_UNPOISON_MEMORY_REGION(*out_data, size);
  return MR_OK;
}

mr_status mr_heap_allocate(mr_heap *heap, size_t size, void **out_data) {
  pthread_mutex_lock(&heap->mutex);
  mr_status status = allocate_locked(heap, size, out_data);
  pthread_mutex_unlock(&heap->mutex);
  return status;
}

void mr_heap_free(mr_heap *heap, void *data) {
  if (!data) return;
  block *header = (block *)((char *)data - MR_BUFFER_ALIGNMENT);
  mr_allocator_statistics *statistics = &heap->statistics;
  ASAN_POISON_MEMORY_REGION(data, header->capacity);
  pthread_mutex_lock(&heap->mutex);
  header->next = heap->pool[header->size_class];
  heap->pool[header->size_class] = header;
  count_in_use(heap, -(int64_t)header->size);
  statistics->pool_bytes += (int64_t)header->capacity;
  statistics->peak_pool_bytes = mr_max(statistics->peak_pool_bytes, statistics->pool_bytes);
  pthread_mutex_unlock(&heap->mutex);
}

mr_status mr_heap_charge(mr_heap *heap, int64_t bytes) {
  pthread_mutex_lock(&heap->mutex);
  mr_status status = bytes > 0 ? check_limit(heap, (size_t)bytes) : MR_OK;
  if (!status) count_in_use(heap, bytes);
  pthread_mutex_unlock(&heap->mutex);
  return status;
}

void mr_heap_disown(mr_heap *heap, void *data) {
  if (!data) return;
  block *header = (block *)((char *)data - MR_BUFFER_ALIGNMENT);
  pthread_mutex_lock(&heap->mutex);
  count_in_use(heap, -(int64_t)header->size);
  header->size = 0;
  pthread_mutex_unlock(&heap->mutex);
}

void mr_heap_trim(mr_heap *heap) {
  pthread_mutex_lock(&heap->mutex);
  shrink_pool(heap, 0);
  pthread_mutex_unlock(&heap->mutex);
}

void mr_heap_get_statistics(mr_heap *heap, mr_allocator_statistics *statistics) {
  pthread_mutex_lock(&heap->mutex);
  *statistics = heap->statistics;
  for (int i = 0; heap->pool && i < CLASS_COUNT; i++) {
    if (heap->pool[i]) statistics->largest_free_block = (int64_t)heap->pool[i]->capacity;
  }
  pthread_mutex_unlock(&heap->mutex);
  statistics->bytes_limit = heap->limit ? heap->limit : MR_ABSENT;
  statistics->bytes_reservable_limit = MR_ABSENT;
}

static void *allocate_or_null(void *heap, size_t size, size_t alignment) {
  void *data = NULL;
  if (alignment <= MR_BUFFER_ALIGNMENT) mr_status_destroy(mr_heap_allocate(heap, size, &data));
  return data;
}

static void deallocate(void *heap, void *data) {
  mr_heap_free(heap, data);
}

const mr_allocator *mr_heap_allocator(const mr_heap *heap) {
  return &heap->as_allocator;
}

static void destroy_heap(void *resource) {
  mr_heap *heap = resource;
  shrink_pool(heap, 0);
  mr_deallocate(heap->source, (void *)heap->pool);
}

mr_heap *mr_heap_create_in(mr_arena *arena, size_t limit) {
  mr_heap *heap = MR_NEW(arena, mr_heap);
  *heap = (mr_heap){.as_allocator = {heap, allocate_or_null, deallocate},
                    .source = mr_arena_allocator(arena),
                    .limit = (int64_t)(limit < LARGEST_REQUEST ? limit : LARGEST_REQUEST),
                    .mutex = PTHREAD_MUTEX_INITIALIZER};
  mr_arena_defer(arena, destroy_heap, heap);
  return heap;
}
