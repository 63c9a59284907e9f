// The axis spreads forwards to each user, which must be divisible to match, and backwards to each
// producer that is. A value that stays whole is sliced where a divided op reads it.
#include "compiler/passes/batch_axes.h"

#include "compiler/passes/match.h"
#include "compiler/passes/tiles.h"

enum { MOST_ROUNDS = 16 };

int mr_batch_axis(const mr_batch *batch, const mr_value *value) {
  const int *axis = mr_map_get(&batch->axes, value);
  return axis ? *axis : MR_WHOLE;
}

// Whether a combiner or a comparator reads the value, which it then needs whole.
static bool is_captured(const mr_value *value) {
  MR_FOR_EACH_USE (use, value) {
    for (const mr_block *block = use->op->block; block != mr_value_block(value);
         block = block->parent->block) {
      if (!mr_op_is_control_flow(block->parent)) return true;
    }
  }
  return false;
}

static void set_axis(mr_batch *batch, const mr_value *value, int axis) {
  int known = mr_batch_axis(batch, value);
  batch->has_conflict |= known != MR_WHOLE && known != axis;
  if (known != MR_WHOLE) return;
  mr_map_put(batch->arena, &batch->axes, value, mr_arena_copy(batch->arena, &axis, sizeof axis));
  batch->units = mr_common_divisor(batch->units, mr_dimension(value, axis));
  batch->has_changed = true;
  batch->has_conflict |= is_captured(value);
}

static void set_division(mr_batch *batch, const mr_op *op, const mr_division *division) {
  mr_map_put(batch->arena, &batch->divisions, op,
             mr_arena_copy(batch->arena, division, sizeof *division));
  for (int i = 0; i < op->result_count; i++) set_axis(batch, op->results[i], division->result_axis);
}

// An op reads `value` in parts along `axis`, or whole.
static void demand(mr_batch *batch, const mr_value *value, int axis) {
  if (mr_batch_axis(batch, value) != MR_WHOLE) {
    set_axis(batch, value, axis);
    return;
  }
  if (axis == MR_WHOLE) return;
  batch->units = mr_common_divisor(batch->units, mr_dimension(value, axis));
  if (!mr_is_defined_inside(value, batch->loop) || mr_is_formula(value)) return;
  const mr_op *op = value->producer;
  mr_division division;
  if (!op || mr_op_is_control_flow(op)) {
    set_axis(batch, value, axis);
  } else if (mr_divide_by_result(op, axis, &division)) {
    set_division(batch, op, &division);
  }
}

static void visit_op(mr_batch *batch, const mr_op *op) {
  // Each tile would repeat such a call, and it may be the user's, which expects one thread.
  batch->has_conflict |= op->opcode == MR_OP_KERNEL_CALL || op->opcode == MR_OP_CUSTOM_CALL;
  const mr_division *known = mr_map_get(&batch->divisions, op);
  for (int i = 0; i < op->operand_count && !known; i++) {
    int axis = mr_batch_axis(batch, op->operands[i]);
    mr_division division;
    if (axis == MR_WHOLE) continue;
    if (!mr_divide_by_operand(op, i, axis, &division) || division.result_axis == MR_WHOLE) {
      batch->has_conflict = true;
      return;
    }
    set_division(batch, op, &division);
    known = mr_map_get(&batch->divisions, op);
  }
  for (int i = 0; known && i < op->operand_count; i++)
    demand(batch, op->operands[i], known->operand_axes[i]);
}

// A result of a loop or a branch, what is passed to it and the arguments for it are divided alike.
static void link_result(mr_batch *batch, const mr_op *op, int result) {
  bool is_loop = op->opcode == MR_OP_WHILE;
  int axis = mr_batch_axis(batch, op->results[result]);
  for (int i = 0; i < op->region_count && axis == MR_WHOLE; i++) {
    const mr_block *region = op->regions[i];
    if (is_loop) axis = mr_batch_axis(batch, region->arguments.items[result]);
    if (axis == MR_WHOLE && i >= is_loop)
      axis = mr_batch_axis(batch, region->last->operands[result]);
  }
  if (axis == MR_WHOLE && is_loop) axis = mr_batch_axis(batch, op->operands[result]);
  if (axis == MR_WHOLE) return;
  set_axis(batch, op->results[result], axis);
  for (int i = 0; i < op->region_count; i++) {
    if (is_loop) set_axis(batch, op->regions[i]->arguments.items[result], axis);
    if (i >= is_loop) demand(batch, op->regions[i]->last->operands[result], axis);
  }
  if (is_loop) demand(batch, op->operands[result], axis);
}

static void visit_control(mr_batch *batch, const mr_op *op, bool goes_backwards) {
  for (int i = 0; i < op->result_count; i++) link_result(batch, op, i);
  for (int i = 0; i < op->region_count; i++) {
    const mr_block *region = op->regions[i];
    for (const mr_op *inner = goes_backwards ? region->last : region->first;
         inner && !batch->has_conflict; inner = goes_backwards ? inner->previous : inner->next) {
      if (mr_op_is_control_flow(inner)) {
        visit_control(batch, inner, goes_backwards);
      } else if (inner != region->last) {
        visit_op(batch, inner);
      }
    }
  }
  for (int i = 0; i < op->result_count; i++) link_result(batch, op, i);
}

bool mr_find_batch(mr_arena *arena, const mr_op *loop, int carry, int axis, mr_batch *out_batch) {
  mr_batch batch = {arena, loop};
  set_axis(&batch, loop->results[carry], axis);
  for (int round = 0; round < MOST_ROUNDS && batch.has_changed && !batch.has_conflict; round++) {
    batch.has_changed = false;
    visit_control(&batch, loop, round % 2);
  }
  *out_batch = batch;
  return !batch.has_changed && !batch.has_conflict && batch.units > 1;
}
