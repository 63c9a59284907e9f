// Shares out the rows of a kernel among threads, and lends each thread some scratch.
#ifndef MESHRUN_KERNELS_SEQUENCES_SHARES_H
#define MESHRUN_KERNELS_SEQUENCES_SHARES_H

#include "base/macros.h"
#include "kernels/kernel.h"

typedef struct mr_shared_work {
  int64_t item_count;
  int64_t item_cost;    // Roughly, in cycles.
  size_t scratch_size;  // For each thread.
  // Does the items from `first` to below `end`. The scratch is aligned for any vector.
  void (*run)(const void *state, int64_t first, int64_t end, void *scratch);
  const void *state;
} mr_shared_work;

// Small work stays on the calling thread.
mr_status mr_share_work(mr_context *context, const mr_shared_work *work);

// Whether so few long rows would leave threads idle, so that each row should be shared instead.
static inline bool mr_rows_are_few(const mr_context *context, int64_t row_count) {
  int64_t threads = context->thread_count;
  return 4 * row_count < 3 * mr_round_up(row_count, threads) + (threads > 1);
}

#endif
