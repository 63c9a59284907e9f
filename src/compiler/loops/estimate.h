// The cost model of loop nests. Costs count instructions, weighted by how slow they are.
#ifndef MESHRUN_COMPILER_LOOPS_ESTIMATE_H
#define MESHRUN_COMPILER_LOOPS_ESTIMATE_H

#include "compiler/loops/nest.h"

// A load or store that skips at most this many items is done as whole vectors and shuffles.
#define MR_LARGEST_SHUFFLED_STRIDE 8

typedef struct mr_estimate {
  double time;             // For the whole nest.
  double size;             // Of the code that varies along the vector axis, a vector wide.
  int accumulators;        // Of the reductions that keep a partial result in each lane.
  bool has_row_reduction;  // Some reduction runs a vector loop of its own for each lane.
} mr_estimate;

// The cost of `nest` with `variable` (or none) spread over `lanes`. It also gives each reduction
// its best plan, in `nest->reduction_plans`.
mr_estimate mr_estimate_nest(mr_graph *graph, mr_nest *nest, mr_node *variable, int lanes);

#endif
