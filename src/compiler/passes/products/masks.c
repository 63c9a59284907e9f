// Finds the products of which only a triangle is kept, as in causal attention and in the gradients
// of factorisations.
#include "compiler/passes/match.h"
#include "compiler/passes/products/rules.h"

enum { NO_AXIS = -1, LONGEST_CHAIN = 8 };

static int64_t axis_after(const mr_op *broadcast, int64_t axis) {
  if (axis == NO_AXIS) return NO_AXIS;
  int64_t place = mr_get_integers(broadcast->attributes, "broadcast_dimensions").items[axis];
  bool is_repeated =
      mr_dimension(broadcast->operands[0], axis) != mr_dimension(broadcast->results[0], place);
  return is_repeated ? NO_AXIS : place;
}

// The axis whose index each element holds, or NO_AXIS.
static int64_t find_counted_axis(const mr_value *value) {
  const mr_op *op = value->producer;
  mr_element_type type = value->type->element;
  if (!op || (type != MR_I32 && type != MR_I64)) return NO_AXIS;
  if (op->opcode == MR_OP_BROADCAST_IN_DIM)
    return axis_after(op, find_counted_axis(op->operands[0]));
  if (op->opcode != MR_OP_IOTA) return NO_AXIS;
  int64_t axis = mr_get_integer(op->attributes, "iota_dimension", 0);
  return mr_dimension(value, axis) <= INT32_MAX ? axis : NO_AXIS;
}

// A mask that is set only where the index along one axis is at least that along another, and always
// where it is greater.
typedef struct triangle {
  int64_t greater_axis;
  int64_t lesser_axis;
} triangle;

static triangle find_triangle(const mr_value *mask) {
  const mr_op *op = mr_match(mask, MR_OP_BROADCAST_IN_DIM);
  if (op) {
    triangle inner = find_triangle(op->operands[0]);
    return (triangle){axis_after(op, inner.greater_axis), axis_after(op, inner.lesser_axis)};
  }
  op = mr_match(mask, MR_OP_COMPARE);
  if (!op) return (triangle){NO_AXIS, NO_AXIS};
  int64_t left = find_counted_axis(op->operands[0]);
  int64_t right = find_counted_axis(op->operands[1]);
  switch (mr_get_text(op->attributes, "comparison_direction", "")[0]) {
    case 'G':
      return (triangle){left, right};
    case 'L':
      return (triangle){right, left};
    default:
      return (triangle){NO_AXIS, NO_AXIS};
  }
}

bool mr_is_masked_above(const mr_value *value, int64_t rows, int64_t columns) {
  // Floats alone, since no op on them can fail or hang, whatever the unused elements hold.
  for (int i = 0; i < LONGEST_CHAIN && mr_value_has_one_use(value); i++) {
    const mr_op *op = value->uses->op;
    if (!mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE) || op->result_count != 1 ||
        !mr_is_float(op->results[0]->type->element))
      return false;
    if (op->opcode == MR_OP_SELECT) {
      triangle mask = find_triangle(op->operands[0]);
      bool keeps_if_set = value->uses->operand == 1;
      return mask.greater_axis == (keeps_if_set ? rows : columns) &&
             mask.lesser_axis == (keeps_if_set ? columns : rows);
    }
    value = op->results[0];
  }
  return false;
}
