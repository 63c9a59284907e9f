// The collectives that combine values. The transport does the common sums. For any other combiner
// or type the terms are brought together, and generated code folds them in the group's order.
#ifndef MESHRUN_COMPILER_PASSES_COLLECTIVES_REDUCE_H
#define MESHRUN_COMPILER_PASSES_COLLECTIVES_REDUCE_H

#include "compiler/passes/collectives/calls.h"

// Each gives the values for the op's results. The first also serves a rooted reduction.
mr_value **mr_expand_all_reduce(const mr_collective_site *site);
mr_value *mr_expand_reduce_scatter(const mr_collective_site *site);

// Cuts `operand` along `axis`, and gives the pieces that the members cut for this device, stacked
// along a new first axis.
mr_value *mr_build_exchange(const mr_collective_site *site, mr_value *operand, int axis);

// The array of `type` as rows, each of which starts at `axis`.
mr_collective_part mr_rows_from(const mr_type *type, int axis);

#endif
