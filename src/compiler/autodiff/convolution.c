// The cotangents of a convolution's input and kernel are convolutions too.
#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/rules.h"
#include "compiler/autodiff/windows.h"

static const mr_attribute *layout_attribute(mr_arena *arena, const mr_convolution_layout *layout) {
  mr_field fields[] = {
      {"input_batch_dimension", mr_integer_attribute(arena, MR_I64, layout->input_batch)},
      {"input_feature_dimension", mr_integer_attribute(arena, MR_I64, layout->input_feature)},
      {"input_spatial_dimensions", mr_integers_attribute(arena, layout->input_spatial)},
      {"kernel_input_feature_dimension",
       mr_integer_attribute(arena, MR_I64, layout->kernel_input_feature)},
      {"kernel_output_feature_dimension",
       mr_integer_attribute(arena, MR_I64, layout->kernel_output_feature)},
      {"kernel_spatial_dimensions", mr_integers_attribute(arena, layout->kernel_spatial)},
      {"output_batch_dimension", mr_integer_attribute(arena, MR_I64, layout->output_batch)},
      {"output_feature_dimension", mr_integer_attribute(arena, MR_I64, layout->output_feature)},
      {"output_spatial_dimensions", mr_integers_attribute(arena, layout->output_spatial)},
  };
  return mr_struct_attribute(arena, "stablehlo.conv", MR_COUNT_OF(fields), fields);
}

// In the element type of the cotangent.
static mr_value *convolve(const mr_derivation *at, mr_value *input, mr_value *kernel,
                          const mr_convolution_layout *layout, const mr_window_axis *windows,
                          mr_integers shape) {
  const mr_builder *builder = at->builder;
  mr_arena *arena = builder->module->arena;
  mr_element_type element = at->given[0]->type->element;
  mr_value *operands[] = {mr_build_convert(builder, input, element),
                          mr_build_convert(builder, kernel, element)};
  mr_value *result =
      mr_build_value(builder, MR_OP_CONVOLUTION, 2, operands, mr_tensor_type(arena, element, shape),
                     "dimension_numbers", layout_attribute(arena, layout));
  mr_op *op = result->producer;
  mr_set_integer(builder, op, "feature_group_count", layout->feature_groups);
  mr_set_integer(builder, op, "batch_group_count", layout->batch_groups);
  mr_set_windows(builder, op, layout->input_spatial.count, windows);
  mr_op_set_attribute(builder->module, op, "precision_config",
                      mr_get(at->op->attributes, "precision_config"));
  return result;
}

// Takes the major factor `groups` from one axis, and makes it the major factor of another.
static mr_value *move_groups(const mr_builder *builder, mr_value *value, int64_t groups,
                             int64_t from, int64_t to) {
  if (groups == 1) return value;
  mr_axes split = {0};
  mr_axes order = {0};
  for (int axis = 0; axis < mr_rank(value); axis++) {
    if (axis == from) mr_axes_add(&split, groups);
    mr_axes_add(&split, mr_dimension(value, axis) / (axis == from ? groups : 1));
    if (axis == to) mr_axes_add(&order, from);
    mr_axes_add(&order, axis + (axis >= from));
  }
  mr_axes shape = mr_axes_from(mr_shape(value));
  shape.items[from] /= groups;
  shape.items[to] *= groups;
  value = mr_build_reshape(builder, value, mr_axes_list(&split));
  value = mr_build_transpose(builder, value, mr_axes_list(&order));
  return mr_build_reshape(builder, value, mr_axes_list(&shape));
}

// Reverses a kernel along the axes whose windows are reversed, or along those whose are not.
static mr_value *flip(const mr_derivation *at, mr_value *kernel, bool where_reversed) {
  mr_integers spatial = mr_op_convolution_layout(at->op).kernel_spatial;
  mr_axes axes = {0};
  for (int i = 0; i < spatial.count; i++) {
    if (mr_op_window_axis(at->op, i).is_reversed == where_reversed)
      mr_axes_add(&axes, spatial.items[i]);
  }
  return mr_build_reverse(at->builder, kernel, mr_axes_list(&axes));
}

static mr_value *input_cotangent(const mr_derivation *at) {
  const mr_op *op = at->op;
  const mr_value *input = op->operands[0];
  mr_convolution_layout old = mr_op_convolution_layout(op);
  mr_convolution_layout layout = {.input_batch = old.output_batch,
                                  .input_feature = old.output_feature,
                                  .input_spatial = old.output_spatial,
                                  .kernel_input_feature = old.kernel_output_feature,
                                  .kernel_output_feature = old.kernel_input_feature,
                                  .kernel_spatial = old.kernel_spatial,
                                  .output_batch = old.input_batch,
                                  .output_feature = old.input_feature,
                                  .output_spatial = old.input_spatial,
                                  .feature_groups = old.feature_groups * old.batch_groups,
                                  .batch_groups = 1};
  mr_window_axis windows[MR_MAX_RANK];
  for (int i = 0; i < old.input_spatial.count; i++) {
    windows[i] = mr_transposed_window(mr_op_window_axis(op, i),
                                      mr_dimension(input, old.input_spatial.items[i]),
                                      mr_dimension(op->results[0], old.output_spatial.items[i]));
  }
  mr_value *kernel =
      move_groups(at->builder, flip(at, op->operands[1], false), layout.feature_groups,
                  old.kernel_output_feature, old.kernel_input_feature);
  mr_axes shape = mr_axes_from(mr_shape(input));
  shape.items[old.input_batch] /= old.batch_groups;
  shape.items[old.input_feature] *= old.batch_groups;
  mr_value *cotangent = convolve(at, at->given[0], kernel, &layout, windows, mr_axes_list(&shape));
  return move_groups(at->builder, cotangent, old.batch_groups, old.input_feature, old.input_batch);
}

// The result's cotangent serves as the kernel, and the batch is what is summed over.
static mr_value *kernel_cotangent(const mr_derivation *at) {
  const mr_op *op = at->op;
  mr_value *input = op->operands[0];
  mr_convolution_layout old = mr_op_convolution_layout(op);
  mr_convolution_layout layout = {.input_batch = old.input_feature,
                                  .input_feature = old.input_batch,
                                  .input_spatial = old.input_spatial,
                                  .kernel_input_feature = old.output_batch,
                                  .kernel_output_feature = old.output_feature,
                                  .kernel_spatial = old.output_spatial,
                                  .output_batch = old.kernel_input_feature,
                                  .output_feature = old.kernel_output_feature,
                                  .output_spatial = old.kernel_spatial,
                                  .feature_groups = old.batch_groups,
                                  .batch_groups = old.feature_groups};
  mr_window_axis windows[MR_MAX_RANK];
  for (int i = 0; i < old.input_spatial.count; i++) {
    mr_window_axis window = mr_op_window_axis(op, i);
    int64_t inputs =
        mr_dilated_size(mr_dimension(input, old.input_spatial.items[i]), window.base_dilation);
    int64_t outputs =
        mr_dilated_size(mr_dimension(op->results[0], old.output_spatial.items[i]), window.stride);
    int64_t reach = outputs - 1 + mr_dilated_size(window.size, window.window_dilation);
    windows[i] = (mr_window_axis){.stride = window.window_dilation,
                                  .low = window.low,
                                  .high = reach - inputs - window.low,
                                  .base_dilation = window.base_dilation,
                                  .window_dilation = window.stride};
  }
  return flip(at, convolve(at, input, at->given[0], &layout, windows, mr_shape(op->operands[1])),
              true);
}

static mr_status reverse_convolution(const mr_derivation *at) {
  for (int i = 0; i < 2; i++) {
    if (mr_integers_product(mr_shape(at->op->operands[i])) == 0) return MR_OK;
  }
  if (mr_wants(at, 0)) mr_contribute(at, 0, input_cotangent(at));
  if (mr_wants(at, 1)) mr_contribute(at, 1, kernel_cotangent(at));
  return MR_OK;
}

const mr_op_derivative mr_convolution_derivatives[] = {
    {MR_OP_CONVOLUTION, mr_forward_bilinear, reverse_convolution},
    {0},
};
