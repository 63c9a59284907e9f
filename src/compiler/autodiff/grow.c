#include "compiler/autodiff/grow.h"

#include "compiler/passes/build.h"
#include "compiler/spmd/propagation/stated.h"

static mr_value **with_value(mr_arena *arena, int count, mr_value *const *values, mr_value *last) {
  mr_value **longer = MR_NEW_ARRAY(arena, mr_value *, count + 1);
  for (int i = 0; i < count; i++) longer[i] = values[i];
  longer[count] = last;
  return longer;
}

void mr_append_operand(mr_module *module, mr_op *op, mr_value *value) {
  mr_value **operands = with_value(module->arena, op->operand_count, op->operands, value);
  mr_op_set_operands(module, op, op->operand_count + 1, operands);
}

mr_value *mr_append_result(mr_module *module, mr_op *op, const mr_type *type) {
  mr_value *result = MR_NEW(module->arena, mr_value);
  *result = (mr_value){
      .type = type, .producer = op, .index = op->result_count, .id = module->value_count++};
  op->results = with_value(module->arena, op->result_count++, op->results, result);
  op->attributes = mr_without_shardings(module->arena, op->attributes);
  return result;
}

mr_carry mr_append_carry(mr_module *module, mr_op *loop, mr_value *initial) {
  mr_append_operand(module, loop, initial);
  mr_block_add_argument(module, loop->regions[0], initial->type);
  mr_value *argument = mr_block_add_argument(module, loop->regions[1], initial->type);
  mr_append_operand(module, loop->regions[1]->last, argument);
  return (mr_carry){argument, mr_append_result(module, loop, initial->type)};
}

void mr_set_next(mr_carry carry, mr_value *next) {
  mr_op_set_operand(carry.argument->block->last, carry.argument->index, next);
}

mr_op *mr_build_steps(const mr_builder *builder, mr_value *count, mr_builder *out_body) {
  mr_op *loop = mr_build_counted_loop(builder, 0, 0, NULL, out_body);
  mr_finish_counted_loop(out_body, NULL);
  out_body->before = out_body->block->last;
  mr_op *test = loop->regions[0]->last->operands[0]->producer;
  mr_op_set_operand(test, 1, count);
  return loop;
}

mr_builder mr_builder_at_end(mr_module *module, mr_block *block) {
  return mr_builder_before(module, block->last);
}
