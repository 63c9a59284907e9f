// Integer weights come with a scale for each output. Scaling the product instead lets a kernel read
// the weights as they are stored.
#include "compiler/passes/products/call.h"
#include "compiler/passes/products/rules.h"

static bool is_rearrangement(const mr_op *op) {
  return op->opcode == MR_OP_TRANSPOSE || op->opcode == MR_OP_RESHAPE;
}

static bool widens_float(const mr_op *op) {
  if (op->opcode != MR_OP_CONVERT) return false;
  mr_element_type from = op->operands[0]->type->element;
  return (from == MR_BF16 || from == MR_F16) && op->results[0]->type->element == MR_F32;
}

// The multiplication of floats that `value` only rearranges or widens, or NULL.
static const mr_op *find_multiplication(const mr_value *value) {
  const mr_op *op = value->producer;
  while (op && (is_rearrangement(op) || widens_float(op))) op = op->operands[0]->producer;
  bool is_found = op && op->opcode == MR_OP_MULTIPLY && mr_is_float(op->results[0]->type->element);
  return is_found ? op : NULL;
}

// One factor of that multiplication, in the shape of `value`.
static mr_value *build_factor(const mr_builder *builder, const mr_value *value, int index) {
  const mr_op *op = value->producer;
  if (op->opcode == MR_OP_MULTIPLY) return op->operands[index];
  mr_value *factor = build_factor(builder, op->operands[0], index);
  if (op->opcode == MR_OP_RESHAPE) return mr_build_reshape(builder, factor, mr_shape(value));
  if (op->opcode != MR_OP_TRANSPOSE) return factor;
  return mr_build_transpose(builder, factor, mr_get_integers(op->attributes, "permutation"));
}

static bool is_stored_in_bytes(const mr_builder *builder, mr_value *value) {
  const mr_type *type = mr_find_view(builder, value, true).base->type;
  return type->element == MR_I8 && !type->quantization;
}

static bool is_constant_along(const mr_builder *builder, mr_value *value, mr_integers axes) {
  mr_view view = mr_find_view(builder, value, true);
  for (int i = 0; i < axes.count; i++) {
    if (view.strides[axes.items[i]] != 0 && mr_dimension(value, axes.items[i]) > 1) return false;
  }
  return true;
}

// From the axes of one operand to those of the product: the batch, and then each side's free axes.
static mr_value *spread_over_product(const mr_builder *builder, const mr_op *dot, int side,
                                     mr_value *scales) {
  mr_dot_axes axes = mr_op_dot_axes(dot);
  mr_integers batch = side ? axes.right_batch : axes.left_batch;
  mr_integers contracting = side ? axes.right_contracting : axes.left_contracting;
  int64_t next_free = side ? mr_rank(dot->operands[0]) - contracting.count : batch.count;
  int64_t sizes[MR_MAX_RANK];
  int64_t places[MR_MAX_RANK];
  int count = 0;
  for (int axis = 0; axis < mr_rank(scales); axis++) {
    if (mr_integers_contain(contracting, axis)) {
      scales = mr_build_slice_axis(builder, scales, axis, 0, 1);
      continue;
    }
    sizes[count] = mr_dimension(scales, axis);
    places[count++] =
        mr_integers_contain(batch, axis) ? mr_integers_find(batch, axis) : next_free++;
  }
  scales = mr_build_reshape(builder, scales, (mr_integers){sizes, count});
  return mr_build_broadcast(builder, scales, mr_shape(dot->results[0]),
                            (mr_integers){places, count});
}

static mr_value *build_scaled_product(const mr_builder *builder, const mr_op *dot, int side) {
  mr_value *operand = dot->operands[side];
  const mr_op *multiplication = find_multiplication(operand);
  if (!multiplication) return NULL;
  int index = is_stored_in_bytes(builder, multiplication->operands[1]);
  if (!is_stored_in_bytes(builder, multiplication->operands[index])) return NULL;
  mr_dot_axes axes = mr_op_dot_axes(dot);
  mr_value *scales = build_factor(builder, operand, 1 - index);
  if (!is_constant_along(builder, scales, side ? axes.right_contracting : axes.left_contracting))
    return NULL;
  mr_value *operands[] = {dot->operands[0], dot->operands[1]};
  operands[side] =
      mr_build_convert(builder, build_factor(builder, operand, index), operand->type->element);
  mr_value *product = mr_build_dot(builder, operands[0], operands[1], axes, MR_F32);
  scales = mr_build_convert(builder, spread_over_product(builder, dot, side, scales), MR_F32);
  product = mr_build_binary(builder, MR_OP_MULTIPLY, product, scales);
  return mr_build_convert(builder, product, dot->results[0]->type->element);
}

mr_status mr_scale_after_product(const mr_builder *builder, mr_op *op) {
  if (mr_kernel_real_type(op) != MR_F32 || mr_asks_for_precision(op)) return MR_OK;
  mr_value *product = build_scaled_product(builder, op, 1);
  return mr_replace_with(op, product ? product : build_scaled_product(builder, op, 0));
}
