#include "base/arena.h"

#include <assert.h>
#include <setjmp.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/allocator.h"
#include "base/guard.h"
#include "base/poison.h"

enum { FIRST_CHUNK_BYTES = 4096, LARGEST_CHUNK_BYTES = 8 << 20, HUGE_PAGE_BYTES = 2 << 20 };

typedef struct chunk {
  struct chunk *previous;
  size_t size;
  alignas(max_align_t) char data[];
} chunk;

typedef struct deferred {
  struct deferred *previous;
  void (*release)(void *resource);
  void *resource;
} deferred;

struct mr_arena {
  const mr_allocator *allocator;
  chunk *chunks;
  char *free_start;
  size_t free_bytes;
  size_t next_chunk_bytes;
  deferred *deferred;
  mr_arena *first_child;
  mr_arena *next_sibling;
  mr_arena **link;  // The pointer that leads to this arena in its parent's list.
};

static _Thread_local jmp_buf *innermost_guard;

mr_status mr_guard(mr_status (*body)(void *state), void *state) {
  jmp_buf *outer = innermost_guard;
  jmp_buf guard;
  if (setjmp(guard)) {
    innermost_guard = outer;
    return mr_status_out_of_memory();
  }
  innermost_guard = &guard;
  mr_status status = body(state);
  innermost_guard = outer;
  return status;
}

jmp_buf *mr_guard_exchange(jmp_buf *guard) {
  jmp_buf *outer = innermost_guard;
  innermost_guard = guard;
  return outer;
}

void mr_guard_out_of_memory(void) {
  assert(innermost_guard && "an arena was used outside mr_guard");
  longjmp(*innermost_guard, 1);
}

mr_arena *mr_arena_create(const mr_allocator *allocator) {
  mr_arena *arena = mr_allocate(allocator, sizeof *arena);
  if (!arena) return NULL;
  arena->allocator = allocator;
  arena->next_chunk_bytes = FIRST_CHUNK_BYTES;
  return arena;
}

mr_arena *mr_arena_create_child(mr_arena *parent) {
  mr_arena *child = mr_arena_create(parent->allocator);
  if (!child) mr_guard_out_of_memory();
  child->link = &parent->first_child;
  child->next_sibling = parent->first_child;
  if (child->next_sibling) child->next_sibling->link = &child->next_sibling;
  parent->first_child = child;
  return child;
}

void mr_arena_destroy(mr_arena *arena) {
  if (!arena) return;
  for (mr_arena *child = arena->first_child, *next; child; child = next) {
    next = child->next_sibling;
    mr_arena_destroy(child);
  }
  for (deferred *item = arena->deferred, *previous; item; item = previous) {
    previous = item->previous;
    item->release(item->resource);
    mr_deallocate(arena->allocator, item);
  }
  for (chunk *item = arena->chunks, *previous; item; item = previous) {
    previous = item->previous;
    ASAN_UNPOISON_MEMORY_REGION(item->data, item->size);
    mr_deallocate(arena->allocator, item);
  }
  if (arena->link) *arena->link = arena->next_sibling;
  if (arena->next_sibling) arena->next_sibling->link = arena->link;
  mr_deallocate(arena->allocator, arena);
}

const mr_allocator *mr_arena_allocator(const mr_arena *arena) {
  return arena->allocator;
}

void mr_arena_defer(mr_arena *arena, void (*release)(void *resource), void *resource) {
  deferred *item = mr_allocate(arena->allocator, sizeof *item);
  if (!item) {
    release(resource);
    mr_guard_out_of_memory();
  }
  *item = (deferred){arena->deferred, release, resource};
  arena->deferred = item;
}

// Passes over a large graph would otherwise spend much of their time on page faults and the TLB.
static void prefer_huge_pages(char *data, size_t size) {
  size_t lead = -(uintptr_t)data % HUGE_PAGE_BYTES;
  if (size < lead + HUGE_PAGE_BYTES) return;
  madvise(data + lead, (size - lead) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
}

static char *add_chunk(mr_arena *arena, size_t size) {
  chunk *added = mr_allocate(arena->allocator, sizeof *added + size);
  if (!added) mr_guard_out_of_memory();
  if (!arena->allocator) prefer_huge_pages(added->data, size);
  added->previous = arena->chunks;
  added->size = size;
  arena->chunks = added;
  ASAN_POISON_MEMORY_REGION(added->data, size);
  return added->data;
}

static char *take_bytes(mr_arena *arena, size_t size) {
  if (size > arena->free_bytes) {
    // A large request gets a chunk of its own, so that the current one stays in use.
    if (size > arena->next_chunk_bytes / 2) return add_chunk(arena, size);
    arena->free_start = add_chunk(arena, arena->next_chunk_bytes);
    arena->free_bytes = arena->next_chunk_bytes;
    if (arena->next_chunk_bytes < LARGEST_CHUNK_BYTES) arena->next_chunk_bytes *= 2;
  }
  char *start = arena->free_start;
  arena->free_start += size;
  arena->free_bytes -= size;
  return start;
}

void *mr_arena_allocate(mr_arena *arena, size_t count, size_t item_size) {
  size_t size = 0;
  if (__builtin_mul_overflow(count, item_size, &size) || size > PTRDIFF_MAX / 2) {
    mr_guard_out_of_memory();
  }
  int64_t padded = mr_round_up(mr_max((int64_t)size, 1) + MR_RED_ZONE_BYTES, alignof(max_align_t));
  char *start = take_bytes(arena, (size_t)padded);
  ASAN_UNPOISON_MEMORY_REGION(start, size);
  return start;
}

void *mr_arena_copy(mr_arena *arena, const void *data, size_t size) {
  void *copy = mr_arena_allocate(arena, size, 1);
  return size ? memcpy(copy, data, size) : copy;
}

char *mr_arena_copy_text(mr_arena *arena, const char *text, size_t length) {
  char *copy = mr_arena_allocate(arena, length + 1, 1);
  return length ? memcpy(copy, text, length) : copy;
}

char *mr_arena_format_v(mr_arena *arena, const char *format, va_list arguments) {
  va_list measured;
  va_copy(measured, arguments);
  size_t capacity = (size_t)mr_max(vsnprintf(NULL, 0, format, measured), 0) + 1;
  va_end(measured);
  char *text = mr_arena_allocate(arena, capacity, 1);
  vsnprintf(text, capacity, format, arguments);
  return text;
}

char *mr_arena_format(mr_arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = mr_arena_format_v(arena, format, arguments);
  va_end(arguments);
  return text;
}
