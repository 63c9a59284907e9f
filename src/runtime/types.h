// Checking and copying the values that cross the public API.
#ifndef MESHRUN_RUNTIME_TYPES_H
#define MESHRUN_RUNTIME_TYPES_H

#include "base/arena.h"
#include "meshrun/types.h"

// Room for any type, as mr_array_type_format writes it, short of an absurd one.
#define MR_TYPE_TEXT_CAPACITY 160

// The type as text that lives until the end of the enclosing block.
#define MR_TYPE_TEXT(type) \
  mr_array_type_format(type, (char[MR_TYPE_TEXT_CAPACITY]){0}, MR_TYPE_TEXT_CAPACITY)

// Inline, because the direct path checks every argument with it.
static inline bool mr_same_array_type(mr_array_type a, mr_array_type b) {
  if (a.element != b.element || a.rank != b.rank) return false;
  for (int i = 0; i < a.rank; i++) {
    if (a.dimensions[i] != b.dimensions[i]) return false;
  }
  return true;
}

// Whether an array of this type can exist.
mr_status mr_array_type_check(mr_array_type type);

// Keeps the dimensions in `storage`, which has room for them.
mr_array_type mr_array_type_copy(mr_array_type type, int64_t *storage);

// Reads a caller's struct that begins with `size` into ours. What the caller's lacks is zero, as is
// all of it for NULL.
mr_status mr_read_sized(const void *theirs, void *ours, size_t our_size);

// Fills as much of a caller's struct as it has.
mr_status mr_write_sized(void *theirs, const void *ours, size_t our_size);

// Uninitialised, but for the zero at the end.
mr_status mr_blob_create(const mr_allocator *allocator, size_t size, mr_blob *out_blob);

// The last option of this name, or NULL.
const mr_option *mr_find_option(const mr_option *options, size_t count, const char *name);

// Copies a text that may be NULL. Needs a guard.
const char *mr_copy_optional_text(mr_arena *arena, const char *text);

#endif
