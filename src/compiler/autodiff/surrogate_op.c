#include "compiler/autodiff/surrogate_op.h"

#include "compiler/passes/build.h"

const char mr_surrogate_name[] = "meshrun.surrogate";

mr_value *mr_build_surrogate(const mr_builder *builder, mr_surrogate_kind kind, int source_count,
                             int count, mr_value *const *operands) {
  mr_op *op = mr_build_op(builder, MR_OP_UNKNOWN, count, operands, 1, &operands[count - 1]->type);
  op->name = mr_surrogate_name;
  mr_set_integer(builder, op, "kind", kind);
  mr_set_integer(builder, op, "sources", source_count);
  return op->results[0];
}

void mr_hand_over(mr_value *value, mr_value *surrogate) {
  mr_value_replace_uses(value, surrogate);
  mr_op_set_operand(surrogate->producer, surrogate->producer->operand_count - 1, value);
}
