// How a group reads a value: how often, and in which order.
#ifndef MESHRUN_COMPILER_CODEGEN_FUSION_ACCESS_H
#define MESHRUN_COMPILER_CODEGEN_FUSION_ACCESS_H

#include "compiler/codegen/fusion/fusion.h"

typedef struct mr_access {
  mr_group *group;
  uint64_t path;  // Equal for accesses at the same index, which share one computation.
  double evaluations;
  // Not zero if the value's flat index counts the iterations of the outermost loops, reductions
  // included, so that inner loops reuse each element. It is the number of those iterations that
  // belong to the group's own loops.
  int64_t rows;
  int depth;          // Of reductions around the access.
  bool is_irregular;  // Under a reduction or an index from data, where loops cannot be cut.
} mr_access;

// Once for each of `count` elements, in the order of the group's loops.
mr_access mr_access_in_order(mr_group *group, int64_t count);

// `evaluations` times, at indices that no other access shares.
mr_access mr_access_at_random(mr_group *group, const mr_op *op, int operand, double evaluations);

// The access to an operand that follows from an access to the result of a fusible op.
mr_access mr_access_through(const mr_op *op, int operand, mr_access access);

// Whether a reduction's elements lie side by side in its operands.
bool mr_reduces_minor_axes(const mr_op *op);

#endif
