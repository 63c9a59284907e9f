// Decides how loop nests run: unrolled in place, or as vector loops that tasks share.
#ifndef MESHRUN_COMPILER_LOOPS_SCHEDULE_H
#define MESHRUN_COMPILER_LOOPS_SCHEDULE_H

#include "compiler/loops/nest.h"

// The nests of one fusion. They write to different places, and may run in any order.
typedef struct mr_loops {
  mr_graph *graph;
  mr_nest_list nests;
  bool is_unrolled;  // Straight-line code, whose indices are all known unless they come from data.
  double time;       // In the units of estimate.h.
  double size;       // Of the code, in instructions.
  int64_t most_tasks;
  bool repeats_work;    // Each task has a fixed cost, so there should be no more than threads.
  int64_t banded_size;  // Not zero if tasks take bands of so many items in all: see bands.h.
} mr_loops;

// How many items of a row of a small tensor share a register: 1, or a vector's worth.
int mr_row_lanes(int64_t row_length, mr_element_type type, int vector_bytes);

// Schedules the nests as straight-line code with the last loop over lanes, if that takes at most
// `largest_size` instructions.
bool mr_schedule_unrolled(mr_loops *loops, int vector_bytes, double largest_size);

void mr_schedule_loops(mr_loops *loops, int vector_bytes);

// Schedules one nest of two loops, over rows and columns, whose bounds the caller will narrow.
// False if it would not run as plain vectors of at most `most_lanes` along the columns.
bool mr_schedule_tile(mr_loops *loops, int vector_bytes, int most_lanes);

// Equal for loops that compute the same.
uint64_t mr_loops_hash(const mr_loops *loops);

#endif
