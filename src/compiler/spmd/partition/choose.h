// Picks how to split one op, given how its operands are tiled and how its results should be.
#ifndef MESHRUN_COMPILER_SPMD_PARTITION_CHOOSE_H
#define MESHRUN_COMPILER_SPMD_PARTITION_CHOOSE_H

#include "compiler/spmd/partition/shards.h"

typedef struct mr_op_plan {
  const mr_factor_rule *rule;
  mr_split *splits;      // For each factor.
  mr_tiling *tilings;    // For each operand and result. An operand that is whole along a moved
                         // factor stays so.
  mr_digit_set reduced;  // The digits of the reduced factors.
  bool gathers;          // An operand loses a split, since the op cannot be split along that axis.
} mr_op_plan;

mr_op_plan mr_plan_op(mr_arena *arena, const mr_partitioner *partitioner, const mr_op *op);

#endif
