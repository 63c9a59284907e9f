// A hash table in an arena, from byte strings or pointers to pointers. A zeroed map is empty.
// It cannot be iterated, so no output comes to depend on addresses.
#ifndef MESHRUN_BASE_MAP_H
#define MESHRUN_BASE_MAP_H

#include "base/arena.h"

typedef struct mr_map {
  struct mr_map_entry *entries;
  size_t count;
  size_t capacity;
} mr_map;

// NULL if the key is absent.
void *mr_map_find(const mr_map *map, const void *key, size_t key_size);

// Where the key's value is kept, NULL at first. The key is copied. Valid until the next insertion.
void **mr_map_slot(mr_arena *arena, mr_map *map, const void *key, size_t key_size);

// The same with a pointer as the key.
static inline void *mr_map_get(const mr_map *map, const void *key) {
  return mr_map_find(map, &key, sizeof key);
}

static inline void mr_map_put(mr_arena *arena, mr_map *map, const void *key, const void *value) {
  *mr_map_slot(arena, map, &key, sizeof key) = (void *)value;
}

#endif
