// Cumulative windows become scans, and select_and_scatter a window reduction and a scatter.
#include "compiler/passes/lower_windows.h"

#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"
#include "ir/geometry.h"

int mr_cumulative_axis(const mr_op *op, bool *out_is_reversed) {
  int found = -1;
  for (int axis = 0; axis < mr_rank(op->operands[0]); axis++) {
    mr_window_axis window = mr_op_window_axis(op, axis);
    if (window.stride != 1 || window.base_dilation != 1 || window.window_dilation != 1) return -1;
    if (window.size == 1 && window.low == 0 && window.high == 0) continue;
    bool pads_one_side =
        mr_min(window.low, window.high) == 0 && mr_max(window.low, window.high) == window.size - 1;
    if (found >= 0 || !pads_one_side || window.size < mr_dimension(op->operands[0], axis))
      return -1;
    found = axis;
    *out_is_reversed = window.high > 0;
  }
  return found;
}

static bool has_op(const mr_block *region, mr_opcode opcode) {
  MR_FOR_EACH_OP (op, region) {
    if (op->opcode == opcode) return true;
  }
  return false;
}

// A scan never combines the padding, so that must make no difference. A longer region with a
// logarithm that starts from -inf adds in the log domain, where -inf is the identity.
static bool has_neutral_padding(const mr_op *op) {
  const mr_block *region = op->regions[0];
  mr_opcode combiner = mr_match_combiner(region);
  if (combiner != MR_OP_UNKNOWN) return mr_is_identity_of(combiner, op->operands[1]);
  return has_op(region, MR_OP_LOG_PLUS_ONE) && mr_is_identity_of(MR_OP_MAXIMUM, op->operands[1]);
}

static mr_status lower_cumulative(const mr_builder *builder, mr_op *op) {
  if (op->result_count != 1 || !mr_op_is_plain(op) || !has_neutral_padding(op)) return MR_OK;
  bool is_reversed = false;
  int axis = mr_cumulative_axis(op, &is_reversed);
  if (axis < 0) return MR_OK;
  const mr_type *type = op->results[0]->type;
  mr_value *input = mr_build_convert(builder, op->operands[0], type->element);
  mr_value *scan = mr_build_value(builder, MR_OP_SCAN, 1, &input, type, "reverse",
                                  mr_bool_attribute(is_reversed));
  mr_set_integer(builder, scan->producer, "dimension", axis);
  mr_op_add_region(builder->module, scan->producer, op->regions[0]);
  return mr_replace_with(op, scan);
}

// Whether each window along the axis covers exactly one element of what `pad` spreads out.
static bool meets_one_element(const mr_op *op, const mr_op *pad, int axis) {
  mr_window_axis window = mr_op_window_axis(op, axis);
  if (window.stride != 1 || window.base_dilation != 1 || window.window_dilation != 1) return false;
  static const char *const gaps[] = {"edge_padding_low", "edge_padding_high", "interior_padding"};
  for (size_t i = 0; i < MR_COUNT_OF(gaps); i++) {
    if (mr_integers_at(mr_get_integers(pad->attributes, gaps[i]), axis, 0) != window.size - 1)
      return false;
  }
  return window.low == 0 && window.high == 0;
}

// The gradient of pooling by sums, over windows that do not overlap, only repeats each element.
static mr_status lower_repetition(const mr_builder *builder, mr_op *op) {
  const mr_op *pad = mr_match(op->operands[0], MR_OP_PAD);
  if (!pad || op->result_count != 1 || !mr_op_is_plain(op)) return MR_OK;
  mr_value *source = pad->operands[0];
  if (mr_match_combiner(op->regions[0]) != MR_OP_ADD || !mr_is_splat_of(pad->operands[1], 0) ||
      pad->operands[1] != op->operands[1] || source->type->element != op->results[0]->type->element)
    return MR_OK;
  mr_axes shape = {0};
  mr_axes places = {0};
  for (int axis = 0; axis < mr_rank(source); axis++) {
    if (!meets_one_element(op, pad, axis)) return MR_OK;
    mr_axes_add(&places, shape.count);
    mr_axes_add(&shape, mr_dimension(source, axis));
    int64_t size = mr_op_window_axis(op, axis).size;
    if (size > 1) mr_axes_add(&shape, size);
  }
  if (shape.count > MR_MAX_RANK) return MR_OK;
  // The sum turns -0 into 0.
  source = mr_build_binary(builder, MR_OP_ADD, source,
                           mr_build_filled(builder, op->operands[1], mr_shape(source)));
  source = mr_build_broadcast(builder, source, mr_axes_list(&shape), mr_axes_list(&places));
  return mr_replace_with(op, mr_build_reshape(builder, source, mr_shape(op->results[0])));
}

// Combines (value, position) pairs. Padding has the position -1, and is never chosen.
static void build_chooser(const mr_builder *builder, mr_op *reduction, const mr_block *select) {
  const mr_type *value = reduction->operands[2]->type;
  const mr_type *position = reduction->operands[3]->type;
  mr_builder inner = mr_builder_in_new_region(
      builder, reduction, 4, (const mr_type *[]){value, position, value, position});
  mr_value **arguments = inner.block->arguments.items;
  mr_value *zero = mr_build_like(&inner, arguments[1], 0);
  mr_value *has_choice = mr_build_compare(&inner, "GE", arguments[1], zero);
  mr_value *rivals[] = {arguments[0], arguments[2]};
  // A region with a loop might not end on the stand-in for no choice.
  if (!mr_region_is_scalar(select)) {
    rivals[0] = mr_build_select(&inner, has_choice, rivals[0], rivals[1]);
  }
  mr_value *keeps = NULL;
  mr_build_inlined(&inner, select, rivals, &keeps);
  keeps = mr_build_binary(&inner, MR_OP_AND, keeps, has_choice);
  keeps =
      mr_build_binary(&inner, MR_OP_OR, keeps, mr_build_compare(&inner, "LT", arguments[3], zero));
  mr_value *chosen[2];
  for (int i = 0; i < 2; i++) {
    chosen[i] = mr_build_select(&inner, keeps, arguments[i], arguments[2 + i]);
  }
  mr_build_return(&inner, 2, chosen);
}

mr_value *mr_build_selected_positions(const mr_builder *builder, const mr_op *op,
                                      const mr_block *select) {
  static const char *const window_fields[] = {"window_strides", "padding", "base_dilations",
                                              "window_dilations"};
  mr_arena *arena = builder->module->arena;
  mr_value *operand = op->operands[0];
  int64_t count = mr_element_count(operand);
  mr_element_type index_type = count <= INT32_MAX ? MR_I32 : MR_I64;
  mr_value *positions = mr_build_iota(builder, index_type, MR_INTEGERS(count), 0);
  mr_value *operands[] = {operand, mr_build_reshape(builder, positions, mr_shape(operand)),
                          mr_build_real(builder, operand->type->element, MR_NO_INTEGERS, 0),
                          mr_build_integer(builder, index_type, MR_NO_INTEGERS, -1)};
  mr_integers shape =
      mr_shape(op->opcode == MR_OP_REDUCE_WINDOW ? op->results[0] : op->operands[1]);
  const mr_type *types[] = {mr_type_with_shape(arena, operand->type, shape),
                            mr_tensor_type(arena, index_type, shape)};
  mr_op *reduction = mr_build_op(builder, MR_OP_REDUCE_WINDOW, 4, operands, 2, types);
  mr_axes sizes = {0};
  for (int axis = 0; axis < shape.count; axis++)
    mr_axes_add(&sizes, mr_op_window_axis(op, axis).size);
  mr_set_integers(builder, reduction, "window_dimensions", mr_axes_list(&sizes));
  for (size_t i = 0; i < MR_COUNT_OF(window_fields); i++) {
    const mr_attribute *field = mr_get(op->attributes, window_fields[i]);
    if (field) mr_op_set_attribute(builder->module, reduction, window_fields[i], field);
  }
  build_chooser(builder, reduction, select);
  return reduction->results[1];
}

mr_status mr_lower_select_and_scatter(const mr_builder *builder, mr_op *op) {
  if (!mr_op_is_plain(op)) return MR_OK;
  mr_arena *arena = builder->module->arena;
  const mr_value *result = op->results[0];
  mr_value *initial = mr_build_convert(builder, op->operands[2], result->type->element);
  mr_value *source = mr_build_convert(builder, op->operands[1], result->type->element);
  mr_value *operands[] = {mr_build_filled(builder, initial, MR_INTEGERS(mr_element_count(result))),
                          mr_build_selected_positions(builder, op, op->regions[0]), source};
  mr_field fields[] = {
      {"inserted_window_dims", mr_integers_attribute(arena, MR_INTEGERS(0))},
      {"scatter_dims_to_operand_dims", mr_integers_attribute(arena, MR_INTEGERS(0))},
      {"index_vector_dim", mr_integer_attribute(arena, MR_I64, mr_rank(source))},
  };
  mr_value *flat = mr_build_value(
      builder, MR_OP_SCATTER, 3, operands, operands[0]->type, "scatter_dimension_numbers",
      mr_struct_attribute(arena, "stablehlo.scatter", MR_COUNT_OF(fields), fields));
  mr_op_add_region(builder->module, flat->producer, op->regions[1]);
  return mr_replace_with(op, mr_build_reshape(builder, flat, mr_shape(result)));
}

static const mr_rule rules[] = {
    {"cumulative", MR_OP_REDUCE_WINDOW, lower_cumulative},
    {"window-to-repetition", MR_OP_REDUCE_WINDOW, lower_repetition},
    {"select-and-scatter", MR_OP_SELECT_AND_SCATTER, mr_lower_select_and_scatter},
};

mr_status mr_lower_windows(mr_module *module) {
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
