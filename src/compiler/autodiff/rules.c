#include "compiler/autodiff/rules.h"

// Rules add a few axes to what they are given.
enum { HIGHEST_RANK = MR_MAX_RANK - 4 };

static const mr_op_derivative *find_by_opcode(mr_opcode opcode) {
  static const mr_op_derivative *const tables[] = {
      mr_arithmetic_derivatives, mr_movement_derivatives, mr_product_derivatives,
      mr_reduction_derivatives,  mr_indexing_derivatives, mr_convolution_derivatives,
      mr_collective_derivatives, mr_branch_derivatives,   mr_loop_derivatives};
  for (size_t i = 0; i < MR_COUNT_OF(tables); i++) {
    for (const mr_op_derivative *rule = tables[i]; rule->forward; rule++) {
      if (rule->opcode == opcode) return rule;
    }
  }
  return NULL;
}

static bool are_workable(int count, mr_value *const *values) {
  for (int i = 0; i < count; i++) {
    const mr_type *type = values[i]->type;
    if (!mr_type_is_static(type) || type->shape.count > HIGHEST_RANK) return false;
  }
  return true;
}

mr_status mr_find_derivative(const mr_sweep *sweep, const mr_op *op,
                             const mr_op_derivative **out_rule) {
  if (!are_workable(op->operand_count, op->operands) ||
      !are_workable(op->result_count, op->results)) {
    return mr_refuse_derivative(op, " on dynamic shapes, or on more than 28 axes");
  }
  const mr_op_derivative *rule = find_by_opcode(op->opcode);
  if (!rule) rule = mr_find_function_derivative(op);
  if (!rule) rule = mr_find_custom_derivative(sweep, op);
  if (!rule) rule = mr_find_annotation_derivative(op);
  if (!rule) rule = mr_find_matrix_derivative(sweep, op);
  if (!rule) rule = mr_find_surrogate_derivative(op);
  if (!rule) rule = mr_find_manual_derivative(op);
  *out_rule = rule;
  return rule ? MR_OK : mr_refuse_derivative(op, "");
}
