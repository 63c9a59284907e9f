#include "base/hash.h"

#define XXH_INLINE_ALL  // Compiled in, so that the runtime links no further library.
#include <xxhash.h>

uint64_t mr_hash_bytes(const void *data, size_t size) {
  return XXH3_64bits(data, size);
}
