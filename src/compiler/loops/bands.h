// Shares a map among tasks by where it stores: task t of n does the iterations of each nest's
// outermost loop that begin in the t-th n-th of the first output. So a stencil's task t touches
// only what its tasks t - 1, t and t + 1 do, borders included, if the bands are wide enough.
#ifndef MESHRUN_COMPILER_LOOPS_BANDS_H
#define MESHRUN_COMPILER_LOOPS_BANDS_H

#include "compiler/loops/schedule.h"

// Where the outermost loop's iteration i begins to store: item `first` + i * `stride`.
typedef struct mr_band_walk {
  int64_t first;
  int64_t stride;  // Not positive if the nest cannot be shared in bands.
} mr_band_walk;

mr_band_walk mr_walk_of(const mr_nest *nest);

// How far from its place in the first output an iteration reaches into any buffer, as a fraction
// of the whole, with the ends joined.
typedef struct mr_reach {
  double stores;
  double loads;
} mr_reach;

// `sizes` has each buffer's items, or 0 for one that is only ever read. Widens `*reach`.
void mr_find_reach(const mr_loops *loops, const int64_t *sizes, mr_reach *reach);

// For a map whose reach is below a half, and whose first output has `size` items.
void mr_share_in_bands(mr_loops *loops, int64_t size);

#endif
