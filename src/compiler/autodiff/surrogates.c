#include "compiler/autodiff/surrogates.h"

#include "compiler/autodiff/bit_patterns.h"
#include "compiler/autodiff/factors.h"
#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/rules.h"
#include "compiler/autodiff/surrogate_op.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"

// A float that passes through integers has no derivative on the way.
static void try_rescaled(const mr_builder *after, mr_op *bitcast) {
  mr_value *result = bitcast->results[0];
  const mr_value *bits = bitcast->operands[0];
  if (!mr_is_float(result->type->element) || mr_rank(bits) != mr_rank(result) ||
      !mr_is_integer(bits->type->element))
    return;
  mr_value *operands[] = {mr_build_mantissa_source(after, bits, result->type), result};
  if (operands[0])
    mr_hand_over(result, mr_build_surrogate(after, MR_SURROGATE_RESCALED, 1, MR_COUNT_OF(operands),
                                            operands));
}

// What `value` repeats along all of `axes`, with the other axes in their order. Or NULL.
static const mr_value *match_repeated(const mr_value *value, mr_integers axes) {
  const mr_op *broadcast = mr_match(value, MR_OP_BROADCAST_IN_DIM);
  if (!broadcast) return NULL;
  const mr_value *operand = broadcast->operands[0];
  mr_integers targets = mr_get_integers(broadcast->attributes, "broadcast_dimensions");
  for (int i = 0; i < targets.count; i++) {
    if (i > 0 && targets.items[i] < targets.items[i - 1]) return NULL;
    if (mr_dimension(operand, i) != 1 && mr_integers_contain(axes, targets.items[i])) return NULL;
  }
  const mr_op *reshape = mr_match(operand, MR_OP_RESHAPE);
  return reshape ? reshape->operands[0] : operand;
}

// The sum that a quotient's divisor repeats, if that is of its own dividend.
static const mr_op *match_own_sum(const mr_op *quotient) {
  MR_FOR_EACH_USE (use, quotient->operands[0]) {
    const mr_op *sum = use->op;
    if (sum->opcode != MR_OP_REDUCE || mr_match_combiner(sum->regions[0]) != MR_OP_ADD) continue;
    mr_integers axes = mr_get_integers(sum->attributes, "dimensions");
    bool is_divisor = match_repeated(quotient->operands[1], axes) == sum->results[0];
    if (is_divisor && mr_is_identity_of(MR_OP_ADD, sum->operands[1])) return sum;
  }
  return NULL;
}

// A softmax does not change with the maximum that it subtracts, and its derivative needs only its
// own result.
static void try_softmax(const mr_builder *after, const mr_op *quotient) {
  const mr_op *exponential = mr_match(quotient->operands[0], MR_OP_EXPONENTIAL);
  const mr_op *shifted = exponential ? mr_match(exponential->operands[0], MR_OP_SUBTRACT) : NULL;
  const mr_op *sum = shifted ? match_own_sum(quotient) : NULL;
  if (!sum) return;
  mr_integers axes = mr_get_integers(sum->attributes, "dimensions");
  if (!match_repeated(shifted->operands[1], axes)) return;
  mr_value *operands[] = {shifted->operands[0], quotient->results[0]};
  mr_value *surrogate =
      mr_build_surrogate(after, MR_SURROGATE_SOFTMAX, 1, MR_COUNT_OF(operands), operands);
  mr_set_integers(after, surrogate->producer, "dimensions", axes);
  mr_hand_over(quotient->results[0], surrogate);
}

static mr_status add_surrogate(const mr_builder *builder, mr_op *op) {
  if (op->result_count != 1 || !mr_op_is_plain(op) || mr_element_count(op->results[0]) == 0)
    return MR_OK;
  mr_builder after = {builder->module, op->block, op->next, op->location};
  if (op->opcode == MR_OP_DIVIDE) try_softmax(&after, op);
  if (op->opcode == MR_OP_BITCAST_CONVERT) try_rescaled(&after, op);
  mr_try_factor_surrogates(builder, &after, op);
  return MR_OK;
}

mr_status mr_add_surrogates(mr_module *module) {
  return mr_apply_rules(module, &(mr_rule){"add-surrogate", MR_OP_COUNT, add_surrogate}, 1);
}

static mr_status remove_surrogate(const mr_builder *builder, mr_op *op) {
  (void)builder;
  return mr_replace_with(op, mr_is_surrogate(op) ? op->operands[op->operand_count - 1] : NULL);
}

mr_status mr_remove_surrogates(mr_module *module) {
  return mr_apply_rules(module, &(mr_rule){"remove-surrogate", MR_OP_UNKNOWN, remove_surrogate}, 1);
}

// At zero and at infinity, there is no ratio to go by.
static mr_value *rescaled_tangent(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_value *ratio = divide(builder, at->op->results[0], at->op->operands[0]);
  mr_value *is_finite = mr_build_unary(builder, MR_OP_IS_FINITE, ratio);
  return multiply(builder, at->given[0],
                  mr_build_select(builder, is_finite, ratio, mr_build_like(builder, ratio, 1)));
}

static mr_value *softmax_tangent(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  mr_value *shares = at->op->results[0];
  mr_integers axes = mr_get_integers(at->op->attributes, "dimensions");
  mr_axes kept = mr_other_axes(mr_rank(shares), axes, MR_NO_INTEGERS);
  mr_value *mean = sum_over(builder, multiply(builder, at->given[0], shares), axes);
  mean = mr_build_broadcast(builder, mean, mr_shape(shares), mr_axes_list(&kept));
  return multiply(builder, subtract(builder, at->given[0], mean), shares);
}

static mr_status forward_surrogate(const mr_derivation *at) {
  mr_surrogate_kind kind = (mr_surrogate_kind)mr_get_integer(at->op->attributes, "kind", 0);
  if (kind == MR_SURROGATE_RESCALED) {
    at->made[0] = rescaled_tangent(at);
  } else if (kind == MR_SURROGATE_SOFTMAX) {
    at->made[0] = softmax_tangent(at);
  } else {
    at->made[0] = mr_factor_surrogate_tangent(at, kind);
  }
  return MR_OK;
}

const mr_op_derivative *mr_find_surrogate_derivative(const mr_op *op) {
  static const mr_op_derivative rule = {.forward = forward_surrogate};
  return mr_is_surrogate(op) ? &rule : NULL;
}
