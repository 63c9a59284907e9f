// What the kernels that sort by keys share.
#ifndef MESHRUN_KERNELS_SEQUENCES_SORT_H
#define MESHRUN_KERNELS_SEQUENCES_SORT_H

#include "kernels/sequences/vectors/functions.h"

// A shorter row is never shared among threads.
#define MR_SHORTEST_SHARED_SORT 16384

static inline int64_t mr_load_key(const void *keys, int64_t key_size, int64_t index) {
  return key_size == 4 ? ((const int32_t *)keys)[index] : ((const int64_t *)keys)[index];
}

// Sorts the range, with the pool's help if that is not NULL and the range is long.
void mr_sort_range(mr_thread_pool *pool, const mr_sequence_functions *functions,
                   const mr_key_range *range);

#endif
