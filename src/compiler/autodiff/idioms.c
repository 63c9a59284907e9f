#include "compiler/autodiff/idioms.h"

#include <math.h>
#include <string.h>

#include "compiler/autodiff/formulas.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"

// With the numbers that tell copies apart, as in relu_12.
static bool is_called(const char *function, const char *name) {
  size_t length = strlen(name);
  if (strncmp(function, name, length) != 0) return false;
  const char *rest = function + length;
  return !*rest || (*rest == '_' && rest[strspn(rest, "_0123456789")] == '\0');
}

// On their kinks, jax.nn.relu and relu6 have a slope of 0, where a maximum has 1/2.
static mr_status flatten_kink(const mr_builder *builder, mr_op *op) {
  const mr_function *function = op->block->function;
  if (!function || mr_op_is_pinned(op) || !mr_is_float(op->results[0]->type->element)) return MR_OK;
  if (!is_called(function->name, "relu") && !is_called(function->name, "relu6")) return MR_OK;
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

// Each of these gives a function of `x` that equals `y`, which is the call's own result.

static mr_value *mend_lgamma(const mr_builder *builder, mr_value *x, mr_value *y) {
  (void)y;
  return mr_build_unary(builder, MR_OP_LGAMMA, x);
}

static mr_value *mend_digamma(const mr_builder *builder, mr_value *x, mr_value *y) {
  (void)y;
  return mr_build_unary(builder, MR_OP_DIGAMMA, x);
}

static mr_value *mend_log_ndtr(const mr_builder *builder, mr_value *x, mr_value *y) {
  mr_value *tail = mr_build_unary(builder, MR_OP_ERFC, scale(builder, x, -M_SQRT1_2));
  mr_value *smooth = mr_build_unary(builder, MR_OP_LOG, scale(builder, tail, 0.5));
  return mr_build_select(builder, compare_to(builder, x, "EQ", 0), smooth, y);
}

// Only where it is zero at a whole number, so sin(x) / x by the same name is left alone.
static mr_value *mend_sinc(const mr_builder *builder, mr_value *x, mr_value *y) {
  mr_value *whole = mr_build_unary(builder, MR_OP_ROUND_NEAREST_EVEN, x);
  mr_value *rest = subtract(builder, x, whole);
  mr_value *is_root = mr_build_binary(builder, MR_OP_AND, compare_to(builder, rest, "EQ", 0),
                                      compare_to(builder, y, "EQ", 0));
  mr_value *parity = mr_build_binary(builder, MR_OP_REMAINDER, whole, mr_build_like(builder, x, 2));
  mr_value *wave = mr_build_unary(builder, MR_OP_SINE, scale(builder, rest, M_PI));
  wave =
      mr_build_select(builder, compare_to(builder, parity, "EQ", 0), wave, negate(builder, wave));
  return mr_build_select(builder, is_root, divide(builder, wave, scale(builder, x, M_PI)), y);
}

// JAX 0.12 gives these exact values at some points, where their slopes are then lost.
static mr_status mend_call(const mr_builder *builder, mr_op *call) {
  static const struct {
    const char *name;
    mr_value *(*mend)(const mr_builder *builder, mr_value *x, mr_value *y);
  } functions[] = {{"lgamma_impl", mend_lgamma},
                   {"digamma_impl", mend_digamma},
                   {"log_ndtr", mend_log_ndtr},
                   {"sinc", mend_sinc}};
  if (call->operand_count != 1 || call->result_count != 1) return MR_OK;
  mr_value *x = call->operands[0];
  mr_value *y = call->results[0];
  if (!mr_type_is_static(x->type) || !mr_is_float(x->type->element) ||
      !mr_type_equal(x->type, y->type))
    return MR_OK;
  for (size_t i = 0; i < MR_COUNT_OF(functions); i++) {
    if (!is_called(mr_get_text(call->attributes, "callee", ""), functions[i].name)) continue;
    mr_builder after = {builder->module, call->block, call->next, call->location};
    mr_value *stand_in = mr_build_zeros(&after, y->type);
    mr_value_replace_uses(y, functions[i].mend(&after, x, stand_in));
    mr_value_replace_uses(stand_in, y);
  }
  return MR_OK;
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

mr_status mr_respell_named_idioms(mr_module *module) {
  static const mr_rule rules[] = {{"call", MR_OP_CALL, mend_call},
                                  {"relu", MR_OP_MAXIMUM, flatten_kink},
                                  {"relu6", MR_OP_MINIMUM, flatten_kink}};
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}

mr_status mr_respell_idioms(mr_module *module) {
  static const mr_rule rules[] = {{"logistic", MR_OP_DIVIDE, restore_logistic},
                                  {"logaddexp", MR_OP_SELECT, smooth_logaddexp}};
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
