// JAX gives some functions a derivative of their own, and exports only their formulas. The common
// ones whose formulas differentiate badly are respelled here, with the same values.
#include "compiler/autodiff/prepare.h"

#include <string.h>

#include "compiler/autodiff/formulas.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/refine_shapes.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

// With the numbers that tell copies apart, as in relu_12.
static bool is_called(const mr_function *function, const char *name) {
  size_t length = strlen(name);
  if (strncmp(function->name, name, length) != 0) return false;
  const char *rest = function->name + length;
  return !*rest || (*rest == '_' && rest[strspn(rest, "_0123456789")] == '\0');
}

// On their kinks, jax.nn.relu and relu6 have a slope of 0, where a maximum has 1/2.
static mr_status flatten_kink(const mr_builder *builder, mr_op *op) {
  const mr_function *function = op->block->function;
  if (!function || mr_op_is_pinned(op) || !mr_is_float(op->results[0]->type->element)) return MR_OK;
  if (!is_called(function, "relu") && !is_called(function, "relu6")) return MR_OK;
  mr_value *value = op->operands[0];
  mr_value *bound = op->operands[1];
  const mr_op *broadcast = mr_value_made_by(bound, MR_OP_BROADCAST_IN_DIM);
  if (!broadcast) broadcast = mr_value_made_by(bound, MR_OP_DYNAMIC_BROADCAST_IN_DIM);
  if (!mr_is_splat_of(broadcast ? broadcast->operands[0] : bound,
                      op->opcode == MR_OP_MAXIMUM ? 0 : 6))
    return MR_OK;
  mr_value *is_flat =
      mr_build_compare(builder, op->opcode == MR_OP_MAXIMUM ? "LE" : "GE", value, bound);
  return mr_replace_with(op, mr_build_select(builder, is_flat, bound, value));
}

// The operand of a binary op beside a splat of `number`, or NULL.
static mr_value *beside(const mr_op *op, double number) {
  if (!op) return NULL;
  if (mr_is_splat_of(op->operands[0], number)) return op->operands[1];
  return mr_is_splat_of(op->operands[1], number) ? op->operands[0] : NULL;
}

// Where exp(-x) overflows, the derivative of 1 / (1 + exp(-x)) in parts is NaN.
static mr_status restore_logistic(const mr_builder *builder, mr_op *op) {
  if (!mr_op_is_plain(op) || !mr_is_splat_of(op->operands[0], 1)) return MR_OK;
  const mr_value *power = beside(mr_match(op->operands[1], MR_OP_ADD), 1);
  const mr_op *exponential = power ? mr_match(power, MR_OP_EXPONENTIAL) : NULL;
  if (!exponential) return MR_OK;
  return mr_replace_with(
      op, mr_build_unary(builder, MR_OP_LOGISTIC, negate(builder, exponential->operands[0])));
}

static int chain_side(const mr_op *op) {
  return op->opcode == MR_OP_MULTIPLY && mr_match_splat(op->operands[0]);
}

// The abs at the start of a short chain of functions and constant factors, or NULL.
static mr_op *find_magnitude(const mr_value *value) {
  enum { LONGEST_CHAIN = 7 };
  for (int i = 0; i < LONGEST_CHAIN && value->producer; i++) {
    mr_op *op = value->producer;
    if (op->opcode == MR_OP_ABS) return op;
    if (!mr_op_is_elementwise(op) || (op->operand_count != 1 && op->opcode != MR_OP_MULTIPLY))
      return NULL;
    value = op->operands[chain_side(op)];
  }
  return NULL;
}

// Builds such a chain again, on another start.
static mr_value *repeat_chain(const mr_builder *builder, const mr_value *end, const mr_value *start,
                              mr_value *replacement) {
  if (end == start) return replacement;
  const mr_op *op = end->producer;
  mr_value *operands[] = {op->operands[0], op->operands[op->operand_count - 1]};
  operands[chain_side(op)] = repeat_chain(builder, operands[chain_side(op)], start, replacement);
  return mr_build_similar(builder, op, operands, mr_shape(end));
}

static bool is_difference(const mr_value *value, const mr_value *left, const mr_value *right) {
  const mr_op *difference = mr_match(value, MR_OP_SUBTRACT);
  if (difference && difference->operands[0] == left && difference->operands[1] == right)
    return true;
  return value == left && mr_is_splat_of(right, 0);
}

// logaddexp(a, b), and with it softplus and log_sigmoid, is max(a, b) + log1p(exp(-|a - b|)), and
// a + b where a - b is NaN. It is smooth where a = b, but only if both kinks take the same side.
static mr_status smooth_logaddexp(const mr_builder *builder, mr_op *op) {
  const mr_op *test = mr_match(op->operands[0], MR_OP_COMPARE);
  const mr_op *sum = mr_match(op->operands[2], MR_OP_ADD);
  if (!test || !sum) return MR_OK;
  mr_value *gap = test->operands[0];
  if (test->operands[1] != gap || !mr_get_text_is(test->attributes, "comparison_direction", "NE"))
    return MR_OK;
  const mr_op *maximum = mr_match(sum->operands[0], MR_OP_MAXIMUM);
  const mr_op *magnitude = find_magnitude(sum->operands[1]);
  if (!maximum || !magnitude || magnitude->operands[0] != gap || !mr_is_float(gap->type->element))
    return MR_OK;
  mr_value *const *sides = maximum->operands;
  if (!is_difference(gap, sides[0], sides[1])) return MR_OK;

  // The branch that is not taken must stay finite, or its zero cotangent would turn into NaN.
  mr_value *safe_gap = replace_where(builder, op->operands[0], gap, 0);
  mr_value *larger =
      mr_build_select(builder, compare_to(builder, safe_gap, "GE", 0), sides[0], sides[1]);
  mr_value *tail = repeat_chain(builder, sum->operands[1], gap, safe_gap);
  mr_op_set_operand(op, 2, add(builder, larger, tail));
  return MR_OK;
}

static bool has_op(const mr_block *block, mr_opcode opcode) {
  MR_FOR_EACH_OP (op, block) {
    if (op->opcode == opcode) return true;
    for (int i = 0; i < op->region_count; i++) {
      if (has_op(op->regions[i], opcode)) return true;
    }
  }
  return false;
}

static mr_status lower_rare_ops(mr_module *module) {
  MR_TRY(mr_lower_custom_calls(module));
  MR_TRY(mr_lower_quantized(module));
  MR_TRY(mr_lower_regions(module));
  MR_TRY(mr_lower_batch_norm(module));
  MR_TRY(mr_lower_einsum(module));
  MR_TRY(mr_lower_to_loops(module));
  // This one also widens products of mixed types, which other back ends would rather keep.
  return has_op(mr_module_entry(module)->body, MR_OP_RAGGED_DOT) ? mr_lower_dot_forms(module)
                                                                 : MR_OK;
}

mr_status mr_prepare_for_derivatives(mr_module *module, const mr_integers *shapes) {
  static const mr_rule named[] = {{"relu", MR_OP_MAXIMUM, flatten_kink},
                                  {"relu6", MR_OP_MINIMUM, flatten_kink}};
  static const mr_rule formulas[] = {{"logistic", MR_OP_DIVIDE, restore_logistic},
                                     {"logaddexp", MR_OP_SELECT, smooth_logaddexp}};
  MR_TRY(mr_apply_rules(module, named, MR_COUNT_OF(named)));
  if (shapes)
    MR_TRY(mr_refine_shapes(module, mr_module_entry(module)->body->arguments.count, shapes));
  MR_TRY(mr_canonicalize(module));
  MR_TRY(mr_resolve_shapes(module));
  MR_TRY(mr_apply_rules(module, formulas, MR_COUNT_OF(formulas)));
  MR_TRY(lower_rare_ops(module));
  // Loops keep less once their indices are plain, and their invariant work is outside.
  MR_TRY(mr_lower_indexing(module));
  MR_TRY(mr_use_ranges(module));
  MR_TRY(mr_canonicalize(module));
  return mr_hoist_invariants(module);
}
