// A growing array in an arena. A zeroed list is empty. Growing moves the items.
#ifndef MESHRUN_BASE_LIST_H
#define MESHRUN_BASE_LIST_H

#include "base/arena.h"

#define MR_LIST(type) \
  struct {            \
    type *items;      \
    int count;        \
    int capacity;     \
  }

// Appends to `*list`, which is evaluated several times. The item may be a compound literal.
#define MR_PUSH(arena, list, ...)                                                              \
  do {                                                                                         \
    __typeof__(*(list)->items) mr_pushed = __VA_ARGS__;                                        \
    if ((list)->count == (list)->capacity) {                                                   \
      (list)->items = mr_list_grow(arena, (list)->items, &(list)->capacity, sizeof mr_pushed); \
    }                                                                                          \
    (list)->items[(list)->count++] = mr_pushed;                                                \
  } while (0)

void *mr_list_grow(mr_arena *arena, const void *items, int *capacity, size_t item_size)
    __attribute__((returns_nonnull));

#endif
