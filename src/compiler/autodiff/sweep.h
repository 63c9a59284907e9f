// The walks that give values their derivatives, and what the rules for single ops work with.
//
// A forward sweep puts each op's tangents after it. A reverse sweep walks backwards, and builds the
// cotangents elsewhere. Only the ops that are linear in each operand need a reverse rule: any other
// is reversed by building its forward rule on placeholders, and sweeping that in reverse.
//
// A select makes the cotangent of the side that it does not take zero. That zero stays zero through
// elementwise ops, whose slopes may be infinite or NaN just there.
//
// A NULL derivative is zero. Cotangents of complex values are not conjugated, as in JAX.
#ifndef MESHRUN_COMPILER_AUTODIFF_SWEEP_H
#define MESHRUN_COMPILER_AUTODIFF_SWEEP_H

#include "compiler/autodiff/activity.h"
#include "ir/builder.h"
#include "meshrun/differentiate.h"

typedef struct mr_op_derivative mr_op_derivative;

typedef struct mr_sweep {
  mr_module *module;
  mr_arena *scratch;
  const mr_derivative_options *options;
  mr_status (*find_rule)(const struct mr_sweep *sweep, const mr_op *op,
                         const mr_op_derivative **out_rule);
  const mr_active_set *active;
  mr_map derivatives;  // By value.
  mr_map masks;        // By cotangent: where it is not known to be zero.
} mr_sweep;

// One op, as its rule sees it.
typedef struct mr_derivation {
  mr_sweep *sweep;
  const mr_builder *builder;
  mr_op *op;
  mr_value **given;  // The operands' tangents, or the results' cotangents.
  mr_value **made;   // A forward rule fills in the results' tangents.
} mr_derivation;

typedef mr_status (*mr_derive_function)(const mr_derivation *at);

// A table of these ends with a zeroed row.
struct mr_op_derivative {
  mr_opcode opcode;
  mr_derive_function forward;
  mr_derive_function reverse;  // Or NULL.
};

mr_value *mr_derivative_of(const mr_sweep *sweep, const mr_value *value);
mr_value *mr_derivative_or_zeros(const mr_sweep *sweep, const mr_builder *builder,
                                 const mr_value *value);
void mr_set_derivative(mr_sweep *sweep, const mr_value *value, mr_value *derivative);

// Adds to the cotangent of `value`, if it is active, in its element type.
void mr_accumulate(mr_sweep *sweep, const mr_builder *builder, const mr_value *value,
                   mr_value *cotangent);

// A sweep over the same values that knows no derivative yet.
mr_sweep mr_nested_sweep(const mr_sweep *outer);

mr_status mr_sweep_forward(mr_sweep *sweep, mr_block *block);

// What it builds uses the values of `block` freely. In a region, residuals.h then mends that.
mr_status mr_sweep_reverse(mr_sweep *sweep, const mr_block *block, const mr_builder *builder);

// For rules.

static inline bool mr_wants(const mr_derivation *at, int operand) {
  return mr_is_active(at->sweep->active, at->op->operands[operand]);
}

// Adds to the cotangent of an operand. The second does so only where `condition` holds.
void mr_contribute(const mr_derivation *at, int operand, mr_value *cotangent);
void mr_contribute_where(const mr_derivation *at, int operand, mr_value *condition,
                         mr_value *cotangent);

// The tangent of an operand, with a zero spelled out.
mr_value *mr_full_tangent(const mr_derivation *at, int operand);

// A copy of the op on other operands, which have the same types.
mr_op *mr_build_again(const mr_builder *builder, const mr_op *op, mr_value *const *operands);

// Forward rules for an op that is linear in all its inexact operands together, and in each of two.
mr_status mr_forward_linear(const mr_derivation *at);
mr_status mr_forward_bilinear(const mr_derivation *at);

// The reverse rule that follows from a forward one.
mr_status mr_reverse_by_transposing(const mr_derivation *at, mr_derive_function forward);

// The error for an op that has no derivative. `what` may be empty, or says which part has none.
mr_status mr_refuse_derivative(const mr_op *op, const char *what);

#endif
