// The counters of while loops: scalar integer carries that change by a constant step.
#ifndef MESHRUN_COMPILER_PASSES_COUNTERS_H
#define MESHRUN_COMPILER_PASSES_COUNTERS_H

#include "ir/module.h"

// The attribute of a loop whose steps may run in any order. Its first carry counts from zero. Each
// step updates its own part of the others, whose initial contents are never used.
#define MR_TILE_LOOP "meshrun.tile_loop"

// The step of a carry, or 0 if it is no counter.
int64_t mr_counter_step(const mr_op *loop, int carry);

// A comparison that holds a counter short of a limit, on the side that it moves towards.
typedef struct mr_counter_bound {
  int carry;
  int64_t step;
  mr_value *limit;
  bool is_inclusive;
} mr_counter_bound;

// Reads `condition`, a value of the loop's first region, as such a comparison.
bool mr_match_counter_bound(const mr_op *loop, const mr_value *condition,
                            mr_counter_bound *out_bound);

// How many times the body runs, or -1 if that is not known.
int64_t mr_trip_count(const mr_op *loop);

#endif
