#include "base/map.h"

#include <stdbool.h>
#include <string.h>

#include "base/hash.h"

typedef struct mr_map_entry {
  uint64_t hash;  // Zero marks a free entry.
  size_t key_size;
  union {
    char short_key[8];
    const char *long_key;
  };
  void *value;
} entry;

static uint64_t hash_key(const void *key, size_t key_size) {
  return mr_hash_bytes(key, key_size) | (uint64_t)1 << 63;
}

static bool holds_key(const entry *candidate, uint64_t hash, const void *key, size_t key_size) {
  if (candidate->hash != hash || candidate->key_size != key_size) return false;
  bool is_short = key_size <= sizeof candidate->short_key;
  const char *held = is_short ? candidate->short_key : candidate->long_key;
  return key_size == 0 || memcmp(held, key, key_size) == 0;
}

// The entry that holds the key, or the free one where it belongs.
static entry *probe(const mr_map *map, uint64_t hash, const void *key, size_t key_size) {
  for (size_t i = hash;; i++) {
    entry *candidate = &map->entries[i & (map->capacity - 1)];
    if (!candidate->hash || holds_key(candidate, hash, key, key_size)) return candidate;
  }
}

static void grow(mr_arena *arena, mr_map *map) {
  size_t capacity = map->capacity ? map->capacity * 2 : 16;
  entry *entries = MR_NEW_ARRAY(arena, entry, capacity);
  for (size_t i = 0; i < map->capacity; i++) {
    if (!map->entries[i].hash) continue;
    size_t place = map->entries[i].hash;
    while (entries[place & (capacity - 1)].hash) place++;
    entries[place & (capacity - 1)] = map->entries[i];
  }
  map->entries = entries;
  map->capacity = capacity;
}

void *mr_map_find(const mr_map *map, const void *key, size_t key_size) {
  if (!map->count) return NULL;
  return probe(map, hash_key(key, key_size), key, key_size)->value;
}

void **mr_map_slot(mr_arena *arena, mr_map *map, const void *key, size_t key_size) {
  if (map->count * 2 >= map->capacity) grow(arena, map);
  uint64_t hash = hash_key(key, key_size);
  entry *found = probe(map, hash, key, key_size);
  if (found->hash) return &found->value;

  if (key_size > sizeof found->short_key) {
    found->long_key = mr_arena_copy(arena, key, key_size);
  } else if (key_size) {
    memcpy(found->short_key, key, key_size);
  }
  found->hash = hash;
  found->key_size = key_size;
  map->count++;
  return &found->value;
}
