#include "compiler/autodiff/sweep.h"

#include "compiler/autodiff/formulas.h"

mr_value *mr_derivative_of(const mr_sweep *sweep, const mr_value *value) {
  return mr_map_get(&sweep->derivatives, value);
}

mr_value *mr_derivative_or_zeros(const mr_sweep *sweep, const mr_builder *builder,
                                 const mr_value *value) {
  mr_value *derivative = mr_derivative_of(sweep, value);
  return derivative ? derivative : mr_build_zeros(builder, value->type);
}

void mr_set_derivative(mr_sweep *sweep, const mr_value *value, mr_value *derivative) {
  mr_map_put(sweep->scratch, &sweep->derivatives, value, derivative);
}

static bool is_negation(const mr_value *mask, const mr_value *other) {
  const mr_op *negation = mr_value_made_by(mask, MR_OP_NOT);
  return negation && negation->operands[0] == other;
}

// NULL stands for everywhere.
static mr_value *unite_masks(const mr_builder *builder, mr_value *left, mr_value *right) {
  if (!left || !right || is_negation(left, right) || is_negation(right, left)) return NULL;
  return left == right ? left : mr_build_binary(builder, MR_OP_OR, left, right);
}

void mr_accumulate(mr_sweep *sweep, const mr_builder *builder, const mr_value *value,
                   mr_value *cotangent) {
  if (!cotangent || !mr_is_active(sweep->active, value)) return;
  mr_value *earlier = mr_derivative_of(sweep, value);
  mr_value *mask = mr_map_get(&sweep->masks, cotangent);
  if (earlier) mask = unite_masks(builder, mask, mr_map_get(&sweep->masks, earlier));
  mr_value *sum = add(builder, earlier, convert_like(builder, cotangent, value));
  if (mask) mr_map_put(sweep->scratch, &sweep->masks, sum, mask);
  mr_set_derivative(sweep, value, sum);
}

void mr_contribute_where(const mr_derivation *at, int operand, mr_value *condition,
                         mr_value *cotangent) {
  if (!cotangent || !mr_wants(at, operand)) return;
  const mr_builder *builder = at->builder;
  const mr_op *op = at->op;
  bool is_elementwise = mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE) &&
                        mr_rank(cotangent) == mr_rank(op->results[0]);
  mr_value *mask = is_elementwise ? mr_map_get(&at->sweep->masks, at->given[0]) : NULL;
  if (condition && mr_rank(condition) == 0)
    condition = mr_build_filled(builder, condition, mr_shape(cotangent));
  if (condition || (mask && cotangent != at->given[0])) {
    cotangent = only_where(builder, condition ? condition : mask, cotangent);
    if (condition) mask = mask ? mr_build_binary(builder, MR_OP_AND, mask, condition) : condition;
    mr_map_put(at->sweep->scratch, &at->sweep->masks, cotangent, mask);
  }
  mr_accumulate(at->sweep, builder, op->operands[operand], cotangent);
}

void mr_contribute(const mr_derivation *at, int operand, mr_value *cotangent) {
  mr_contribute_where(at, operand, NULL, cotangent);
}

mr_sweep mr_nested_sweep(const mr_sweep *outer) {
  return (mr_sweep){outer->module, outer->scratch, outer->options, outer->find_rule, outer->active};
}

mr_status mr_refuse_derivative(const mr_op *op, const char *what) {
  if (op->opcode != MR_OP_CUSTOM_CALL) {
    return mr_op_error(op, MR_UNIMPLEMENTED, "it has no derivative%s", what);
  }
  return mr_op_error(op, MR_UNIMPLEMENTED, "@%s has no derivative%s; give a rule for it",
                     mr_get_text(op->attributes, "call_target_name", ""), what);
}

static mr_value **derivatives_of(const mr_sweep *sweep, int count, mr_value *const *values) {
  mr_value **derivatives = MR_NEW_ARRAY(sweep->scratch, mr_value *, count);
  for (int i = 0; i < count; i++) derivatives[i] = mr_derivative_of(sweep, values[i]);
  return derivatives;
}

// Forward.

static mr_status forward_op(mr_sweep *sweep, mr_op *op) {
  const mr_op_derivative *rule = NULL;
  MR_TRY(sweep->find_rule(sweep, op, &rule));
  mr_value **tangents = derivatives_of(sweep, op->operand_count, op->operands);
  int count = op->result_count;
  mr_builder builder = {sweep->module, op->block, op->next, op->location};
  mr_derivation at = {sweep, &builder, op, tangents,
                      MR_NEW_ARRAY(sweep->scratch, mr_value *, count)};
  MR_TRY(rule->forward(&at));
  for (int i = 0; i < count; i++) {
    const mr_value *result = op->results[i];
    if (!mr_is_active(sweep->active, result)) continue;
    mr_set_derivative(sweep, result,
                      at.made[i] ? at.made[i] : mr_build_zeros(&builder, result->type));
  }
  return MR_OK;
}

mr_status mr_sweep_forward(mr_sweep *sweep, mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    if (mr_has_active_result(sweep->active, op)) MR_TRY(forward_op(sweep, op));
  }
  return MR_OK;
}

mr_value *mr_full_tangent(const mr_derivation *at, int operand) {
  mr_value *tangent = at->given[operand];
  return tangent ? tangent : mr_build_zeros(at->builder, at->op->operands[operand]->type);
}

mr_op *mr_build_again(const mr_builder *builder, const mr_op *op, mr_value *const *operands) {
  const mr_type **types = MR_NEW_ARRAY(builder->module->arena, const mr_type *, op->result_count);
  for (int i = 0; i < op->result_count; i++) types[i] = op->results[i]->type;
  mr_op *copy =
      mr_build_op(builder, op->opcode, op->operand_count, operands, op->result_count, types);
  copy->name = op->name;
  copy->attributes = op->attributes;
  for (int i = 0; i < op->region_count; i++) mr_copy_region(builder, copy, op->regions[i]);
  return copy;
}

mr_status mr_forward_linear(const mr_derivation *at) {
  const mr_op *op = at->op;
  mr_value **operands = MR_NEW_ARRAY(at->sweep->scratch, mr_value *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) {
    operands[i] = mr_is_inexact(op->operands[i]->type) ? mr_full_tangent(at, i) : op->operands[i];
  }
  const mr_op *copy = mr_build_again(at->builder, op, operands);
  for (int i = 0; i < op->result_count; i++) at->made[i] = copy->results[i];
  return MR_OK;
}

mr_status mr_forward_bilinear(const mr_derivation *at) {
  for (int side = 0; side < 2; side++) {
    if (!at->given[side]) continue;
    mr_value *operands[] = {at->op->operands[0], at->op->operands[1]};
    operands[side] = at->given[side];
    mr_value *term = mr_build_again(at->builder, at->op, operands)->results[0];
    at->made[0] = add(at->builder, at->made[0], term);
  }
  return MR_OK;
}

// Reverse.

static bool has_cotangent(const mr_sweep *sweep, const mr_op *op) {
  for (int i = 0; i < op->result_count; i++) {
    if (mr_derivative_of(sweep, op->results[i])) return true;
  }
  return false;
}

static mr_status reverse_op(mr_sweep *sweep, mr_op *op, mr_builder builder) {
  if (!has_cotangent(sweep, op)) return MR_OK;
  const mr_op_derivative *rule = NULL;
  MR_TRY(sweep->find_rule(sweep, op, &rule));
  builder.location = op->location;
  mr_derivation at = {sweep, &builder, op, derivatives_of(sweep, op->result_count, op->results)};
  return rule->reverse ? rule->reverse(&at) : mr_reverse_by_transposing(&at, rule->forward);
}

// From `last` back to the op after `stop`.
static mr_status reverse_ops(mr_sweep *sweep, mr_op *last, const mr_op *stop,
                             const mr_builder *builder) {
  for (mr_op *op = last; op != stop; op = op->previous) MR_TRY(reverse_op(sweep, op, *builder));
  return MR_OK;
}

mr_status mr_sweep_reverse(mr_sweep *sweep, const mr_block *block, const mr_builder *builder) {
  return reverse_ops(sweep, block->last->previous, NULL, builder);
}

static mr_op *last_built(const mr_builder *builder) {
  return builder->before ? builder->before->previous : builder->block->last;
}

// The tangents are linear in the placeholders, so their cotangents are the same at any point, and
// zeros will do. What is built on the zeros ends up unused.
mr_status mr_reverse_by_transposing(const mr_derivation *at, mr_derive_function forward) {
  mr_arena *scratch = at->sweep->scratch;
  mr_op *op = at->op;
  int operand_count = op->operand_count;
  int result_count = op->result_count;
  mr_derivation linear = {at->sweep, at->builder, op,
                          MR_NEW_ARRAY(scratch, mr_value *, operand_count),
                          MR_NEW_ARRAY(scratch, mr_value *, result_count)};
  mr_values placeholders = {0};
  for (int i = 0; i < operand_count; i++) {
    if (!mr_wants(at, i)) continue;
    linear.given[i] = mr_build_zeros(at->builder, op->operands[i]->type);
    MR_PUSH(scratch, &placeholders, linear.given[i]);
  }
  const mr_op *stop = last_built(at->builder);
  MR_TRY(forward(&linear));
  mr_op *last = last_built(at->builder);

  mr_values tangents = {0};
  for (int i = 0; i < result_count; i++) {
    if (linear.made[i] && at->given[i]) MR_PUSH(scratch, &tangents, linear.made[i]);
  }
  mr_sweep inner = mr_nested_sweep(at->sweep);
  inner.active = mr_find_active(scratch, placeholders, tangents);
  for (int i = 0; i < result_count; i++) {
    if (linear.made[i]) mr_accumulate(&inner, at->builder, linear.made[i], at->given[i]);
  }
  MR_TRY(reverse_ops(&inner, last, stop, at->builder));
  for (int i = 0; i < operand_count; i++) {
    if (linear.given[i]) mr_contribute(at, i, mr_derivative_of(&inner, linear.given[i]));
  }
  return MR_OK;
}
