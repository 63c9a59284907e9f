#include "compiler/passes/tiles.h"

#include "compiler/passes/counters.h"
#include "compiler/passes/match.h"

enum { LARGEST_IN_REGISTERS = 64, DEEPEST_FORMULA = 6 };

static bool is_formula(const mr_value *value, int depth) {
  const mr_op *op = value->producer;
  if (!op || depth == DEEPEST_FORMULA) return false;
  if (mr_match_splat(value) || op->opcode == MR_OP_IOTA || op->opcode == MR_OP_BROADCAST_IN_DIM)
    return true;
  if (op->opcode != MR_OP_COMPARE && op->opcode != MR_OP_SELECT && op->opcode != MR_OP_CONVERT &&
      op->opcode != MR_OP_ADD && op->opcode != MR_OP_AND)
    return false;
  for (int i = 0; i < op->operand_count; i++) {
    if (!is_formula(op->operands[i], depth + 1)) return false;
  }
  return true;
}

bool mr_is_formula(const mr_value *value) {
  return is_formula(value, 0);
}

mr_value *mr_build_tile_input(const mr_builder *builder, mr_value *value, int axis, mr_part part) {
  mr_division division;
  const mr_op *op = value->producer;
  if (axis == MR_WHOLE || !mr_is_formula(value) || !mr_divide_by_result(op, axis, &division))
    return mr_build_read_part(builder, value, axis, part);
  mr_value *operands[MR_MOST_DIVIDED_OPERANDS];
  for (int i = 0; i < op->operand_count; i++)
    operands[i] = mr_build_tile_input(builder, op->operands[i], division.operand_axes[i], part);
  return mr_build_part(builder, op, &division, part, operands)->results[0];
}

static int64_t tile_count(const mr_tiling *tiling) {
  return mr_divide_up(tiling->units, tiling->tile_units);
}

// A small tensor gets spare room, since a loop would carry it in registers, which threads cannot
// share.
static mr_value *start_output(const mr_builder *builder, const mr_tiling *tiling,
                              const mr_tile_output *output) {
  const mr_value *result = output->result;
  mr_axes shape = {0};
  if (output->axis == MR_WHOLE) mr_axes_add(&shape, tile_count(tiling));
  for (int axis = 0; axis < mr_rank(result); axis++)
    mr_axes_add(&shape, mr_dimension(result, axis));
  shape.items[mr_max(output->axis, 0)] *=
      LARGEST_IN_REGISTERS / mr_integers_product(mr_axes_list(&shape)) + 1;
  return mr_build_zeros(
      builder, mr_type_with_shape(builder->module->arena, result->type, mr_axes_list(&shape)));
}

static mr_value *collect(const mr_builder *builder, const mr_tile_output *output, mr_value *number,
                         mr_part part) {
  int axis = output->axis;
  if (axis == MR_WHOLE)
    return mr_build_update_at(builder, output->collected, 0, number, output->tile);
  // With spare room, the collecting tensor has more units, of the same size.
  part.total *= mr_dimension(output->collected, axis) / mr_dimension(output->result, axis);
  return mr_build_write_part(builder, output->collected, axis, part, output->tile);
}

static mr_value *finish_output(const mr_builder *builder, const mr_tiling *tiling,
                               const mr_tile_output *output) {
  const mr_value *result = output->result;
  if (output->axis != MR_WHOLE) {
    return mr_build_slice_axis(builder, output->collected, output->axis, 0,
                               mr_dimension(result, output->axis));
  }
  const mr_op *op = result->producer;
  mr_value *initial = op->opcode == MR_OP_REDUCE
                          ? op->operands[1]
                          : mr_build_real(builder, result->type->element, MR_NO_INTEGERS, 0);
  mr_value *partials = mr_build_slice_axis(builder, output->collected, 0, 0, tile_count(tiling));
  return mr_build_reduce(builder, mr_partial_combiner(op), partials, initial, MR_INTEGERS(0));
}

static void add_tile(const mr_builder *builder, mr_tiling *tiling, mr_value *number,
                     int64_t units) {
  mr_part part = {mr_build_with_integer(builder, MR_OP_MULTIPLY, number, tiling->tile_units), units,
                  tiling->units};
  tiling->build_tile(tiling, builder, part);
  for (int i = 0; i < tiling->outputs.count; i++)
    tiling->outputs.items[i].collected = collect(builder, &tiling->outputs.items[i], number, part);
}

void mr_build_tiles(const mr_builder *builder, mr_tiling *tiling) {
  mr_tile_output *outputs = tiling->outputs.items;
  int count = tiling->outputs.count;
  mr_value **carries = MR_NEW_ARRAY(builder->module->arena, mr_value *, count);
  for (int i = 0; i < count; i++) carries[i] = start_output(builder, tiling, &outputs[i]);

  mr_builder body;
  int64_t steps = tiling->units / tiling->tile_units;
  mr_op *loop = mr_build_counted_loop(builder, steps, count, carries, &body);
  mr_op_set_attribute(builder->module, loop, MR_TILE_LOOP, mr_unit_attribute());
  for (int i = 0; i < count; i++) outputs[i].collected = body.block->arguments.items[1 + i];
  add_tile(&body, tiling, body.block->arguments.items[0], tiling->tile_units);
  for (int i = 0; i < count; i++) {
    carries[i] = outputs[i].collected;
    outputs[i].collected = loop->results[1 + i];
  }
  mr_finish_counted_loop(&body, carries);

  int64_t tail = tiling->units % tiling->tile_units;
  if (tail)
    add_tile(builder, tiling, mr_build_integer(builder, MR_I64, MR_NO_INTEGERS, steps), tail);
  for (int i = 0; i < count; i++)
    outputs[i].collected = finish_output(builder, tiling, &outputs[i]);
}
