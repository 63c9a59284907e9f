// Memory that is freed in bulk.
//
// Allocation from an arena never returns NULL. When memory runs out it jumps to the innermost
// mr_guard of the calling thread, which returns an out-of-memory status. So readers and passes do
// not check each allocation, and in return whatever they hold must hang from an arena: a child
// arena, or a resource given to mr_arena_defer. One arena serves one thread at a time.
#ifndef MESHRUN_BASE_ARENA_H
#define MESHRUN_BASE_ARENA_H

#include <stdarg.h>

#include "base/macros.h"
#include "base/status.h"
#include "meshrun/allocator.h"

typedef struct mr_arena mr_arena;

// Runs `body`. Every entry into code that allocates from an arena goes through a guard.
mr_status mr_guard(mr_status (*body)(void *state), void *state);

// Leaves the innermost guard as an exhausted arena does.
_Noreturn void mr_guard_out_of_memory(void);

// Needs no guard. Returns NULL without memory. `allocator` must outlive the arena.
mr_arena *mr_arena_create(const mr_allocator *allocator);

// An arena for scratch work, destroyed with its parent at the latest.
mr_arena *mr_arena_create_child(mr_arena *parent);

// Accepts NULL.
void mr_arena_destroy(mr_arena *arena);

const mr_allocator *mr_arena_allocator(const mr_arena *arena);

// Calls `release(resource)` when the arena is destroyed, latest first, or at once without memory.
void mr_arena_defer(mr_arena *arena, void (*release)(void *resource), void *resource);

// Zeroed memory for `count` items of any C type.
void *mr_arena_allocate(mr_arena *arena, size_t count, size_t item_size)
    __attribute__((returns_nonnull));
#define MR_NEW(arena, type) ((type *)mr_arena_allocate(arena, 1, sizeof(type)))
#define MR_NEW_ARRAY(arena, type, count) \
  ((type *)mr_arena_allocate(arena, (size_t)(count), sizeof(type)))

void *mr_arena_copy(mr_arena *arena, const void *data, size_t size)
    __attribute__((returns_nonnull));

// These add a terminating zero.
char *mr_arena_copy_text(mr_arena *arena, const char *text, size_t length);
char *mr_arena_format(mr_arena *arena, const char *format, ...) MR_PRINTF(2);
char *mr_arena_format_v(mr_arena *arena, const char *format, va_list arguments);

#endif
