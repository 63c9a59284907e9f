// Removes the ops that read or make tensors with no elements.
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/simplify.h"
#include "compiler/passes/transforms.h"

static int count_empty(int count, mr_value *const *values) {
  int empty_count = 0;
  for (int i = 0; i < count; i++) empty_count += mr_integers_contain(mr_shape(values[i]), 0);
  return empty_count;
}

// A result of an op that has an empty operand, or NULL if it is not known.
static mr_value *result_without_input(const mr_builder *builder, const mr_op *op, int index) {
  const mr_type *type = op->results[index]->type;
  switch (op->opcode) {
    case MR_OP_CONVOLUTION:
    case MR_OP_DOT_GENERAL:
    case MR_OP_FFT:
      return mr_build_zeros(builder, type);
    case MR_OP_GATHER:
      return count_empty(1, op->operands) ? mr_build_zeros(builder, type) : NULL;
    case MR_OP_PAD:
    case MR_OP_REDUCE:
    case MR_OP_REDUCE_WINDOW: {
      mr_value *initial = op->operands[op->result_count + index];
      return mr_build_filled(builder, mr_build_convert(builder, initial, type->element),
                             type->shape);
    }
    case MR_OP_SCATTER:
      if (!count_empty(1, &op->operands[op->result_count + 1])) return NULL;
      return mr_build_convert(builder, op->operands[index], type->element);
    case MR_OP_CONCATENATE:
    case MR_OP_DYNAMIC_UPDATE_SLICE:
      return mr_simplify_slices(builder, op);
    default:
      return NULL;
  }
}

static mr_status lower(const mr_builder *builder, mr_op *op) {
  if (op->opcode == MR_OP_CONSTANT || op->result_count == 0 || !mr_op_is_plain(op)) return MR_OK;
  bool makes_nothing = count_empty(op->result_count, op->results) == op->result_count;
  if (makes_nothing ? !mr_op_is_pure(op) : !count_empty(op->operand_count, op->operands)) {
    return MR_OK;
  }
  mr_value **results = MR_NEW_ARRAY(builder->module->arena, mr_value *, op->result_count);
  for (int i = 0; i < op->result_count; i++) {
    results[i] = makes_nothing ? mr_build_zeros(builder, op->results[i]->type)
                               : result_without_input(builder, op, i);
    if (!results[i]) return MR_OK;
  }
  mr_op_replace(op, results);
  return MR_OK;
}

mr_status mr_lower_empty(mr_module *module) {
  static const mr_rule rule = {"empty", MR_OP_COUNT, lower};
  return mr_apply_rules(module, &rule, 1);
}
