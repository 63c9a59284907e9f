#include "compiler/codegen/fusion/fills.h"

#include "compiler/codegen/fusion/traits.h"
#include "compiler/passes/counters.h"
#include "ir/builder.h"

void mr_separate_fills(mr_module *module, mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; i < op->region_count; i++) mr_separate_fills(module, op->regions[i]);
    int count = op->opcode == MR_OP_WHILE ? op->operand_count : mr_update_target_count(op);
    for (int i = 0; i < count; i++) {
      const mr_attribute *constant = mr_value_constant(op->operands[i]);
      if (!constant || !constant->is_splat || mr_is_small(op->operands[i])) continue;
      mr_builder builder = mr_builder_before(module, op);
      mr_op_set_operand(op, i, mr_build_constant(&builder, constant));
    }
  }
}

// Whether `index` takes each value below `count` as the loop runs that many times.
static bool visits_every_row(const mr_op *loop, const mr_value *index, int64_t count) {
  const mr_op *mirror = mr_value_made_by(index, MR_OP_SUBTRACT);
  if (mirror && mr_is_splat_of(mirror->operands[0], (double)(count - 1)))
    index = mirror->operands[1];
  if (index->block != loop->regions[1] || mr_traits(index->type->element)->bits < 32) return false;
  return count <= INT32_MAX && mr_is_splat_of(loop->operands[index->index], 0) &&
         mr_counter_step(loop, index->index) == 1;
}

// As lax.scan stacks its outputs: one row in each iteration, and no other use.
static bool is_written_by_rows(const mr_op *loop, int carry) {
  const mr_block *body = loop->regions[1];
  const mr_value *stack = body->arguments.items[carry];
  const mr_op *update = mr_value_made_by(body->last->operands[carry], MR_OP_DYNAMIC_UPDATE_SLICE);
  if (!update || update->operands[0] != stack || loop->regions[0]->arguments.items[carry]->uses)
    return false;
  if (!mr_value_has_one_use(stack) || !mr_value_has_one_use(update->results[0])) return false;
  int64_t rows = mr_dimension(stack, 0);
  bool is_whole_row = mr_dimension(update->operands[1], 0) == 1 &&
                      mr_element_count(update->operands[1]) * rows == mr_element_count(stack);
  return is_whole_row && mr_trip_count(loop) == rows &&
         visits_every_row(loop, update->operands[2], rows);
}

bool mr_is_unread_fill(const mr_op *op) {
  if (op->opcode != MR_OP_CONSTANT || mr_is_small(op->results[0]) ||
      !mr_value_has_one_use(op->results[0]))
    return false;
  const mr_use *use = op->results[0]->uses;
  if (use->op->opcode != MR_OP_WHILE) return false;
  return mr_get(use->op->attributes, MR_TILE_LOOP) || is_written_by_rows(use->op, use->operand);
}
