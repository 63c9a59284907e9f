// The sharding rule of each op: the factors of its iteration space, and where its tensors have
// them.
//
// A matrix product is (i, k), (k, j) -> (i, j), with k reduced. Propagation copies splits along
// factors, and the partitioner picks one split for each factor. An axis with no factor stays whole.
#ifndef MESHRUN_COMPILER_SPMD_FACTORS_H
#define MESHRUN_COMPILER_SPMD_FACTORS_H

#include "compiler/spmd/tiling.h"

typedef enum mr_factor_trait {
  MR_FACTOR_REDUCED = 1 << 0,  // Splitting it leaves partial results.
  MR_FACTOR_MOVED = 1 << 1,    // Its axes differ in size or offset, so tiles trade elements.
  MR_FACTOR_EXACT = 1 << 2,    // Its tiles must divide it.
  MR_FACTOR_WHOLE = 1 << 3,    // It cannot be split.
  MR_FACTOR_BLOCKED = 1 << 4,  // Nothing propagates along it.
} mr_factor_trait;

typedef struct mr_factor {
  int64_t size;
  unsigned traits;
} mr_factor;

typedef struct mr_factor_place {
  int factor;
  int axis;
  int64_t major_size;  // The product of the factors before it on this axis, which come first.
} mr_factor_place;

typedef MR_LIST(mr_factor_place) mr_factor_places;

typedef struct mr_factor_rule {
  mr_arena *arena;
  MR_LIST(mr_factor) factors;
  mr_factor_places *tensors;  // The operands, and then the results.
  int tensor_count;
  mr_opcode combiner;  // Of the partial results. MR_OP_UNKNOWN if only the op's region will do.
} mr_factor_rule;

mr_factor_rule *mr_factor_rule_create(mr_arena *arena, int tensor_count);
int mr_add_factor(mr_factor_rule *rule, int64_t size, unsigned traits);

// Makes `factor` the next more minor one of an axis.
void mr_place_factor(mr_factor_rule *rule, int factor, int tensor, int64_t axis);

// For tensors that all have this shape.
mr_factor_rule *mr_identity_rule(mr_arena *arena, int tensor_count, mr_integers shape);

// The digits of `tiling` that fall on the factor at `place`, and how many come before them on the
// axis. Returns -1 if the factors before it are not fully split.
int mr_project_split(const mr_grid *grid, const mr_factor_rule *rule, mr_factor_place place,
                     const mr_tiling *tiling, mr_split *out_split);

// How partial sums of this type are combined.
mr_opcode mr_sum_opcode(mr_element_type element);

// Operand or result `tensor` of an op, numbered as in a rule.
static inline mr_value *mr_op_tensor(const mr_op *op, int tensor) {
  return tensor < op->operand_count ? op->operands[tensor]
                                    : op->results[tensor - op->operand_count];
}

#endif
