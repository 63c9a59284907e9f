#include "compiler/codegen/fusion/traits.h"

#include "ir/builder.h"

int64_t mr_row_length(const mr_value *value) {
  for (int axis = mr_rank(value) - 1; axis >= 0; axis--) {
    if (mr_dimension(value, axis) > 1) return mr_dimension(value, axis);
  }
  return 1;
}

bool mr_has_constant_starts(const mr_op *op) {
  for (int i = 2; i < op->operand_count; i++) {
    if (!mr_value_constant(op->operands[i])) return false;
  }
  return true;
}

bool mr_is_update(const mr_op *op) {
  if (op->opcode == MR_OP_SCATTER) return true;
  if (op->opcode != MR_OP_DYNAMIC_UPDATE_SLICE) return false;
  // Rewriting everything is better for a few registers, and for an update that covers most of the
  // result, which can then read its own operand as a stencil does.
  enum { MOST_REWRITTEN_ELEMENTS = 16 };
  int64_t count = mr_element_count(op->results[0]);
  if (!mr_has_constant_starts(op)) return count > MOST_REWRITTEN_ELEMENTS;
  return count > MR_SMALL_ELEMENTS && 2 * mr_element_count(op->operands[1]) < count;
}

int mr_update_target_count(const mr_op *op) {
  return mr_is_update(op) ? op->result_count : 0;
}

bool mr_is_reduction(const mr_op *op) {
  return op->opcode == MR_OP_REDUCE || op->opcode == MR_OP_REDUCE_WINDOW ||
         op->opcode == MR_OP_DOT_GENERAL || op->opcode == MR_OP_CONVOLUTION;
}

bool mr_is_fusible(const mr_op *op) {
  if (mr_is_update(op)) return false;
  if (op->opcode == MR_OP_CONSTANT) return mr_value_constant(op->results[0])->is_splat;
  return mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE | MR_INDEX_MAP) || mr_is_reduction(op) ||
         op->opcode == MR_OP_BITCAST_CONVERT;
}

int64_t mr_reduction_length(const mr_op *op) {
  if (op->opcode == MR_OP_REDUCE)
    return mr_element_count(op->operands[0]) / mr_element_count(op->results[0]);
  if (op->opcode == MR_OP_REDUCE_WINDOW) {
    return mr_integers_product(mr_get_integers(op->attributes, "window_dimensions"));
  }
  if (op->opcode == MR_OP_CONVOLUTION) {
    const mr_attribute *numbers = mr_get(op->attributes, "dimension_numbers");
    int64_t output_axis = mr_get_integer(numbers, "kernel_output_feature_dimension", 0);
    return mr_element_count(op->operands[1]) / mr_dimension(op->operands[1], output_axis);
  }
  mr_integers axes = mr_op_dot_axes(op).left_contracting;
  int64_t length = 1;
  for (int i = 0; i < axes.count; i++) length *= mr_dimension(op->operands[0], axes.items[i]);
  return length;
}

// Whether `axes` lists the axes of `value` that have more than one element in rising order.
static bool keeps_order(const mr_value *value, mr_integers axes) {
  int64_t previous = -1;
  for (int i = 0; i < axes.count; i++) {
    if (mr_dimension(value, i) == 1) continue;
    if (axes.items[i] < previous) return false;
    previous = axes.items[i];
  }
  return true;
}

bool mr_keeps_layout(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_RESHAPE:
      return true;
    case MR_OP_TRANSPOSE:
      return keeps_order(op->results[0], mr_get_integers(op->attributes, "permutation"));
    case MR_OP_BROADCAST_IN_DIM:
      return mr_element_count(op->operands[0]) == mr_element_count(op->results[0]) &&
             keeps_order(op->operands[0], mr_get_integers(op->attributes, "broadcast_dimensions"));
    default:
      return false;
  }
}

bool mr_is_contiguous_slice(const mr_op *op) {
  if (op->opcode != MR_OP_SLICE && op->opcode != MR_OP_DYNAMIC_SLICE) return false;
  mr_integers strides = mr_get_integers(op->attributes, "strides");
  bool has_begun = false;
  for (int axis = 0; axis < mr_rank(op->results[0]); axis++) {
    int64_t size = mr_dimension(op->results[0], axis);
    if (has_begun && size != mr_dimension(op->operands[0], axis)) return false;
    if (size > 1 && mr_integers_at(strides, axis, 1) != 1) return false;
    has_begun |= size > 1;
  }
  return true;
}

static bool keeps_minor_axis(const mr_op *transpose) {
  mr_integers permutation = mr_get_integers(transpose->attributes, "permutation");
  return permutation.count == 0 ||
         permutation.items[permutation.count - 1] == permutation.count - 1;
}

bool mr_is_free(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_CONSTANT:
    case MR_OP_IOTA:
    case MR_OP_RESHAPE:
    case MR_OP_BROADCAST_IN_DIM:
    case MR_OP_SLICE:
      return true;
    case MR_OP_REVERSE:
      return mr_is_small(op->results[0]);
    case MR_OP_TRANSPOSE:
      return mr_is_small(op->results[0]) || keeps_minor_axis(op) || mr_keeps_layout(op);
    default:
      return false;
  }
}

bool mr_is_guarded(const mr_op *op) {
  return op->opcode == MR_OP_PAD || op->opcode == MR_OP_CONCATENATE ||
         op->opcode == MR_OP_DYNAMIC_UPDATE_SLICE;
}
