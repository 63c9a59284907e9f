// Questions that many passes ask about ops and values.
#ifndef MESHRUN_COMPILER_PASSES_MATCH_H
#define MESHRUN_COMPILER_PASSES_MATCH_H

#include "ir/module.h"

// Whether the op states a sharding, which a rewrite would lose.
bool mr_op_is_pinned(const mr_op *op);

// Whether the op is not pinned, and works only on tokens and static, unquantized tensors.
bool mr_op_is_plain(const mr_op *op);

// Whether equal operands always give equal results, with nothing else done or waited for.
bool mr_op_is_pure(const mr_op *op);

bool mr_op_is_control_flow(const mr_op *op);

// Whether it is an op of a known kind whose regions combine or compare scalars.
bool mr_op_has_scalar_regions(const mr_op *op);

// With a bitcast_convert between types of one width counted in.
bool mr_op_is_elementwise(const mr_op *op);

// Whether the op may stand in a region that combines or compares scalars, in engine form.
bool mr_op_fits_scalar_region(const mr_op *op);
bool mr_region_is_scalar(const mr_block *region);  // Whether all its ops do.

bool mr_op_is_custom_call(const mr_op *op, const char *target);

// Whether the op only says something about its operands, such as a sharding, and passes them on.
bool mr_op_is_annotation(const mr_op *op);

// The producer if it is plain and has this opcode, or NULL.
mr_op *mr_match(const mr_value *value, mr_opcode opcode);

// The attribute of a plain constant, or NULL. The second wants all its elements equal.
const mr_attribute *mr_match_constant(const mr_value *value);
const mr_attribute *mr_match_splat(const mr_value *value);

// A splat of integers or booleans. A ui64 that no int64_t holds does not match.
bool mr_match_integer(const mr_value *value, int64_t *out_integer);

// A splat of any real type that equals `number`. Zeros of either sign are equal.
bool mr_is_splat_of(const mr_value *value, double number);

// An element of an integer constant, with a ui64 saturated at INT64_MAX.
int64_t mr_dense_index(const mr_attribute *dense, int64_t position);

// The values of an integer or boolean type. For ui64, the greatest is given as INT64_MAX.
int64_t mr_integer_least(mr_element_type type);
int64_t mr_integer_greatest(mr_element_type type);

// The opcode of a region that only applies one binary op to its two arguments, or MR_OP_UNKNOWN.
mr_opcode mr_match_combiner(const mr_block *region);

// Whether it is a plain scatter that adds its updates to one operand, in that operand's type.
bool mr_is_adding_scatter(const mr_op *op);

// Whether combining `value` with any x gives x, but for the sign of a zero.
bool mr_is_identity_of(mr_opcode combiner, const mr_value *value);

// Whether a dot_general is so small, and so often run, that a loop made for its shape beats a
// kernel.
bool mr_is_small_product(const mr_op *dot);

// The region that a case is sure to run, or NULL.
mr_block *mr_match_taken_branch(const mr_op *op);

// Whether `value` is defined in one of the regions of `op`, at any depth.
bool mr_is_defined_inside(const mr_value *value, const mr_op *op);

static inline int64_t mr_element_count(const mr_value *value) {
  return mr_type_element_count(value->type);
}

#endif
