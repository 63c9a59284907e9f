// Computes only the rows of a tensor that are used, as when a model's last position alone is kept.
// Ops are visited last to first, so that a slice travels up through all that feeds it alone.
#include "compiler/passes/match.h"
#include "compiler/passes/parts.h"
#include "compiler/passes/transforms.h"

// Smaller tensors cost little, and their slices fuse away.
enum { FEWEST_ELEMENTS = 128 };

typedef struct range {
  int64_t begin;
  int64_t end;
} range;

// The positions along an axis that are read. They are all of them unless every user is a slice.
static range used_range(const mr_value *value, int axis) {
  range used = {mr_dimension(value, axis), 0};
  MR_FOR_EACH_USE (use, value) {
    const mr_op *slice = use->op;
    if (slice->opcode != MR_OP_SLICE) return (range){0, mr_dimension(value, axis)};
    used.begin =
        mr_min(used.begin, mr_get_integers(slice->attributes, "start_indices").items[axis]);
    used.end = mr_max(used.end, mr_get_integers(slice->attributes, "limit_indices").items[axis]);
  }
  return used;
}

static bool divides_equal_axes(const mr_op *op, const mr_division *division) {
  for (int i = 0; i < op->operand_count; i++) {
    int axis = division->operand_axes[i];
    if (axis != MR_WHOLE &&
        mr_dimension(op->operands[i], axis) != mr_dimension(op->results[0], division->result_axis))
      return false;
  }
  return true;
}

static void shift_slice(const mr_builder *builder, mr_op *slice, int axis, int64_t shift) {
  static const char *const bounds[] = {"start_indices", "limit_indices"};
  for (size_t i = 0; i < MR_COUNT_OF(bounds); i++) {
    mr_axes list = mr_axes_from(mr_get_integers(slice->attributes, bounds[i]));
    list.items[axis] -= shift;
    mr_set_integers(builder, slice, bounds[i], mr_axes_list(&list));
  }
}

static void narrow(const mr_builder *builder, mr_op *op, const mr_division *division, range used) {
  mr_value *operands[MR_MOST_DIVIDED_OPERANDS];
  for (int i = 0; i < op->operand_count; i++) {
    int axis = division->operand_axes[i];
    operands[i] = axis == MR_WHOLE
                      ? op->operands[i]
                      : mr_build_slice_axis(builder, op->operands[i], axis, used.begin, used.end);
  }
  mr_part part = {mr_build_integer(builder, MR_I64, MR_NO_INTEGERS, used.begin),
                  used.end - used.begin, mr_dimension(op->results[0], division->result_axis)};
  MR_FOR_EACH_USE (use, op->results[0])
    shift_slice(builder, use->op, division->result_axis, used.begin);
  mr_op_replace(op, mr_build_part(builder, op, division, part, operands)->results);
}

static void narrow_op(mr_module *module, mr_op *op) {
  if (op->result_count != 1 || !op->operand_count || !op->results[0]->uses) return;
  const mr_value *result = op->results[0];
  int64_t most_elements = mr_max(mr_element_count(result), mr_element_count(op->operands[0]));
  for (int axis = 0; axis < mr_rank(result) && most_elements >= FEWEST_ELEMENTS; axis++) {
    range used = used_range(result, axis);
    mr_division division;
    if (used.end <= used.begin || 2 * (used.end - used.begin) > mr_dimension(result, axis))
      continue;
    if (!mr_divide_by_result(op, axis, &division) || !divides_equal_axes(op, &division)) continue;
    mr_builder builder = mr_builder_before(module, op);
    narrow(&builder, op, &division, used);
    return;
  }
}

static void narrow_block(mr_module *module, mr_block *block) {
  MR_FOR_EACH_OP_BACKWARD (op, block) {
    for (int i = 0; mr_op_is_control_flow(op) && i < op->region_count; i++)
      narrow_block(module, op->regions[i]);
    if (mr_op_is_plain(op)) narrow_op(module, op);
  }
}

mr_status mr_narrow_results(mr_module *module) {
  for (int i = 0; i < module->functions.count; i++)
    narrow_block(module, module->functions.items[i]->body);
  return MR_OK;
}
