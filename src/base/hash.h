// Hashes for tables and checksums. They are the same on every machine and in every release.
#ifndef MESHRUN_BASE_HASH_H
#define MESHRUN_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

uint64_t mr_hash_bytes(const void *data, size_t size);

// Folds one more word into `hash`. The order of the words matters.
static inline uint64_t mr_hash_combine(uint64_t hash, uint64_t word) {
  uint64_t mixed = (hash + 0x632be59bd9b4e019U) * 0x9e3779b97f4a7c15U;
  mixed = (mixed ^ (mixed >> 32) ^ word) * 0xd6e8feb86659fd93U;
  return mixed ^ (mixed >> 32);
}

#endif
