// Derivatives of the ops that move elements by fixed maps or by windows, or only pass them on.
#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/rules.h"
#include "compiler/passes/match.h"
#include "compiler/spmd/propagation/prepare.h"
#include "compiler/spmd/propagation/stated.h"

static mr_status reverse_reshape(const mr_derivation *at) {
  mr_contribute(at, 0, mr_build_reshape(at->builder, at->given[0], mr_shape(at->op->operands[0])));
  return MR_OK;
}

static mr_status reverse_transpose(const mr_derivation *at) {
  mr_integers permutation = mr_get_integers(at->op->attributes, "permutation");
  mr_axes inverse = {0};
  for (int axis = 0; axis < permutation.count; axis++) {
    mr_axes_add(&inverse, mr_integers_find(permutation, axis));
  }
  mr_contribute(at, 0, mr_build_transpose(at->builder, at->given[0], mr_axes_list(&inverse)));
  return MR_OK;
}

static mr_status reverse_reverse(const mr_derivation *at) {
  mr_integers axes = mr_get_integers(at->op->attributes, "dimensions");
  mr_contribute(at, 0, mr_build_reverse(at->builder, at->given[0], axes));
  return MR_OK;
}

static mr_status reverse_broadcast(const mr_derivation *at) {
  const mr_value *operand = at->op->operands[0];
  mr_value *cotangent = at->given[0];
  mr_integers targets = mr_get_integers(at->op->attributes, "broadcast_dimensions");
  mr_axes kept = {0};
  for (int axis = 0; axis < targets.count; axis++) {
    if (mr_dimension(operand, axis) == mr_dimension(cotangent, targets.items[axis])) {
      mr_axes_add(&kept, targets.items[axis]);
    }
  }
  mr_axes summed = mr_other_axes(mr_rank(cotangent), mr_axes_list(&kept), MR_NO_INTEGERS);
  mr_axes left = mr_other_axes(mr_rank(cotangent), mr_axes_list(&summed), MR_NO_INTEGERS);
  mr_axes order = {0};
  for (int i = 0; i < kept.count; i++) {
    mr_axes_add(&order, mr_integers_find(mr_axes_list(&left), kept.items[i]));
  }
  mr_value *sum = sum_over(at->builder, cotangent, mr_axes_list(&summed));
  sum = mr_build_transpose(at->builder, sum, mr_axes_list(&order));
  mr_contribute(at, 0, mr_build_reshape(at->builder, sum, mr_shape(operand)));
  return MR_OK;
}

static mr_status reverse_slice(const mr_derivation *at) {
  const mr_value *operand = at->op->operands[0];
  mr_value *cotangent = at->given[0];
  mr_integers starts = mr_get_integers(at->op->attributes, "start_indices");
  mr_integers strides = mr_get_integers(at->op->attributes, "strides");
  int64_t high[MR_MAX_RANK];
  int64_t interior[MR_MAX_RANK];
  for (int axis = 0; axis < starts.count; axis++) {
    int64_t gaps = mr_dimension(cotangent, axis) - 1;
    int64_t stride = gaps ? strides.items[axis] : 1;
    high[axis] = mr_dimension(operand, axis) - starts.items[axis] - gaps * stride - 1;
    interior[axis] = stride - 1;
  }
  mr_value *zero = scalar_zero(at->builder, operand);
  mr_contribute(at, 0, mr_build_pad(at->builder, cotangent, zero, starts.items, high, interior));
  return MR_OK;
}

// What a pad put at the places of its operand's elements, with zeros for those that it cut off.
static mr_value *unpad(const mr_builder *builder, const mr_op *pad, mr_value *padded) {
  mr_integers low = mr_get_integers(pad->attributes, "edge_padding_low");
  mr_integers high = mr_get_integers(pad->attributes, "edge_padding_high");
  mr_integers interior = mr_get_integers(pad->attributes, "interior_padding");
  int64_t before[MR_MAX_RANK];
  int64_t after[MR_MAX_RANK];
  int64_t starts[MR_MAX_RANK];
  int64_t limits[MR_MAX_RANK];
  int64_t strides[MR_MAX_RANK];
  for (int axis = 0; axis < low.count; axis++) {
    before[axis] = mr_max(-low.items[axis], 0);
    after[axis] = mr_max(-high.items[axis], 0);
    starts[axis] = mr_max(low.items[axis], 0);
    strides[axis] = interior.items[axis] + 1;
    limits[axis] = starts[axis] + (mr_dimension(pad->operands[0], axis) - 1) * strides[axis] + 1;
  }
  padded = mr_build_pad(builder, padded, scalar_zero(builder, padded), before, after, NULL);
  return mr_build_slice(builder, padded, starts, limits, strides);
}

static mr_status reverse_pad(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  const mr_op *op = at->op;
  if (mr_wants(at, 0)) mr_contribute(at, 0, unpad(builder, op, at->given[0]));
  if (!mr_wants(at, 1)) return MR_OK;
  mr_value *marks[] = {mr_build_like(builder, op->operands[0], 0),
                       mr_build_like(builder, op->operands[1], 1)};
  mr_value *is_padding =
      compare_to(builder, mr_build_again(builder, op, marks)->results[0], "NE", 0);
  mr_contribute(at, 1, sum_all(builder, only_where(builder, is_padding, at->given[0])));
  return MR_OK;
}

static mr_status reverse_concatenate(const mr_derivation *at) {
  int axis = (int)mr_get_integer(at->op->attributes, "dimension", 0);
  int64_t start = 0;
  for (int i = 0; i < at->op->operand_count; i++) {
    int64_t limit = start + mr_dimension(at->op->operands[i], axis);
    mr_contribute(at, i, mr_build_slice_axis(at->builder, at->given[0], axis, start, limit));
    start = limit;
  }
  return MR_OK;
}

// It adds in place, so that a loop over rows touches one row at each step.
static mr_status reverse_dynamic_slice(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  const mr_value *operand = at->op->operands[0];
  mr_value *const *starts = at->op->operands + 1;
  mr_value *window = at->given[0];
  mr_value *whole = mr_derivative_of(at->sweep, operand);
  if (whole) {
    window = add(builder, mr_build_dynamic_slice(builder, whole, starts, mr_shape(window).items),
                 window);
  } else {
    whole = mr_build_zeros(builder, operand->type);
  }
  mr_set_derivative(at->sweep, operand,
                    mr_build_dynamic_update_slice(builder, whole, window, starts));
  return MR_OK;
}

static mr_status reverse_dynamic_update_slice(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  const mr_value *update = at->op->operands[1];
  mr_value *const *starts = at->op->operands + 2;
  mr_contribute(at, 1,
                mr_build_dynamic_slice(builder, at->given[0], starts, mr_shape(update).items));
  mr_value *zeros = mr_build_zeros(builder, update->type);
  mr_contribute(at, 0, mr_build_dynamic_update_slice(builder, at->given[0], zeros, starts));
  return MR_OK;
}

const mr_op_derivative mr_movement_derivatives[] = {
    {MR_OP_RESHAPE, mr_forward_linear, reverse_reshape},
    {MR_OP_TRANSPOSE, mr_forward_linear, reverse_transpose},
    {MR_OP_REVERSE, mr_forward_linear, reverse_reverse},
    {MR_OP_BROADCAST_IN_DIM, mr_forward_linear, reverse_broadcast},
    {MR_OP_SLICE, mr_forward_linear, reverse_slice},
    {MR_OP_PAD, mr_forward_linear, reverse_pad},
    {MR_OP_CONCATENATE, mr_forward_linear, reverse_concatenate},
    {MR_OP_DYNAMIC_SLICE, mr_forward_linear, reverse_dynamic_slice},
    {MR_OP_DYNAMIC_UPDATE_SLICE, mr_forward_linear, reverse_dynamic_update_slice},
    {0},
};

// A derivative is best sharded as its value is. Other annotations say nothing about it.
static mr_value *annotate(const mr_derivation *at, int position) {
  const mr_op *op = at->op;
  bool is_constraint =
      mr_op_is_named(op, MR_SHARDING_CONSTRAINT) || mr_op_is_custom_call(op, "Sharding");
  if (!is_constraint || op->result_count != 1) return at->given[position];
  return mr_build_again(at->builder, op, at->given)->results[0];
}

static mr_status forward_annotation(const mr_derivation *at) {
  for (int i = 0; i < at->op->result_count; i++) at->made[i] = annotate(at, i);
  return MR_OK;
}

static mr_status reverse_annotation(const mr_derivation *at) {
  for (int i = 0; i < at->op->result_count; i++) mr_contribute(at, i, annotate(at, i));
  return MR_OK;
}

const mr_op_derivative *mr_find_annotation_derivative(const mr_op *op) {
  static const mr_op_derivative rule = {.forward = forward_annotation,
                                        .reverse = reverse_annotation};
  // These pass from whole arrays to those of single devices, even where the types are equal.
  static const char *const borders[] = {MR_FULL_TO_SHARD, MR_SHARD_TO_FULL,
                                        "xla.sdy.GlobalToLocalShape", "xla.sdy.LocalToGlobalShape"};
  if (!mr_op_is_annotation(op) || op->operand_count != op->result_count) return NULL;
  for (size_t i = 0; i < MR_COUNT_OF(borders); i++) {
    if (mr_op_is_custom_call(op, borders[i])) return NULL;
  }
  for (int i = 0; i < op->result_count; i++) {
    if (!mr_type_equal(op->operands[i]->type, op->results[i]->type)) return NULL;
  }
  return &rule;
}
