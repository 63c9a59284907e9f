#include "base/list.h"

#include <limits.h>
#include <string.h>

void *mr_list_grow(mr_arena *arena, const void *items, int *capacity, size_t item_size) {
  if (*capacity > INT_MAX / 2) mr_guard_out_of_memory();
  int grown_capacity = *capacity ? *capacity * 2 : 4;
  void *grown = mr_arena_allocate(arena, (size_t)grown_capacity, item_size);
  if (*capacity) memcpy(grown, items, (size_t)*capacity * item_size);
  *capacity = grown_capacity;
  return grown;
}
