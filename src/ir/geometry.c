#include "ir/geometry.h"

#include <string.h>

mr_convolution_layout mr_op_convolution_layout(const mr_op *op) {
  const mr_attribute *numbers = mr_get(op->attributes, "dimension_numbers");
  return (mr_convolution_layout){
      .input_batch = mr_get_integer(numbers, "input_batch_dimension", -1),
      .input_feature = mr_get_integer(numbers, "input_feature_dimension", -1),
      .kernel_input_feature = mr_get_integer(numbers, "kernel_input_feature_dimension", -1),
      .kernel_output_feature = mr_get_integer(numbers, "kernel_output_feature_dimension", -1),
      .output_batch = mr_get_integer(numbers, "output_batch_dimension", -1),
      .output_feature = mr_get_integer(numbers, "output_feature_dimension", -1),
      .input_spatial = mr_get_integers(numbers, "input_spatial_dimensions"),
      .kernel_spatial = mr_get_integers(numbers, "kernel_spatial_dimensions"),
      .output_spatial = mr_get_integers(numbers, "output_spatial_dimensions"),
      .feature_groups = mr_get_integer(op->attributes, "feature_group_count", 1),
      .batch_groups = mr_get_integer(op->attributes, "batch_group_count", 1),
  };
}

static int64_t entry(const mr_op *op, const char *name, int axis, int64_t fallback) {
  return mr_integers_at(mr_get_integers(op->attributes, name), axis, fallback);
}

mr_window_axis mr_op_window_axis(const mr_op *op, int axis) {
  mr_window_axis window = {.stride = entry(op, "window_strides", axis, 1)};
  if (op->opcode != MR_OP_DYNAMIC_CONV) {
    window.low = mr_get_dense_integer(op->attributes, "padding", 2 * axis);
    window.high = mr_get_dense_integer(op->attributes, "padding", 2 * axis + 1);
  }
  if (op->opcode == MR_OP_CONVOLUTION || op->opcode == MR_OP_DYNAMIC_CONV) {
    mr_integers kernel_spatial = mr_op_convolution_layout(op).kernel_spatial;
    window.size = mr_dimension(op->operands[1], kernel_spatial.items[axis]);
    window.base_dilation = entry(op, "lhs_dilation", axis, 1);
    window.window_dilation = entry(op, "rhs_dilation", axis, 1);
    window.is_reversed = entry(op, "window_reversal", axis, false);
    return window;
  }
  bool dilates = op->opcode == MR_OP_REDUCE_WINDOW;
  window.size = entry(op, "window_dimensions", axis, 1);
  window.base_dilation = dilates ? entry(op, "base_dilations", axis, 1) : 1;
  window.window_dilation = dilates ? entry(op, "window_dilations", axis, 1) : 1;
  return window;
}

static __int128 dilated_size(int64_t size, int64_t dilation) {
  return size == 0 ? 0 : (__int128)(size - 1) * dilation + 1;
}

int64_t mr_window_count(const mr_window_axis *window, int64_t input_size) {
  if (input_size == MR_DYNAMIC || window->size == MR_DYNAMIC) return MR_DYNAMIC;
  __int128 base = dilated_size(input_size, window->base_dilation);
  __int128 padded = base + window->low + window->high;
  __int128 extent = dilated_size(window->size, window->window_dilation);
  if (base > INT64_MAX / 4 || padded > INT64_MAX / 4 || extent > INT64_MAX / 4) return -1;
  if (padded <= 0 || extent > padded) return 0;
  return (int64_t)(padded - extent) / window->stride + 1;
}

int64_t mr_window_input_index(const mr_window_axis *window, int64_t input_size, int64_t position,
                              int64_t offset) {
  int64_t dilated = position * window->stride + offset * window->window_dilation - window->low;
  if (dilated < 0 || dilated % window->base_dilation != 0) return -1;
  int64_t index = dilated / window->base_dilation;
  return index < input_size ? index : -1;
}

mr_indexing_layout mr_op_indexing_layout(const mr_op *op) {
  static const char *const gather_fields[] = {"offset_dims", "collapsed_slice_dims",
                                              "operand_batching_dims",
                                              "start_indices_batching_dims", "start_index_map"};
  static const char *const scatter_fields[] = {
      "update_window_dims", "inserted_window_dims", "input_batching_dims",
      "scatter_indices_batching_dims", "scatter_dims_to_operand_dims"};
  bool is_scatter = op->opcode == MR_OP_SCATTER;
  const char *const *fields = is_scatter ? scatter_fields : gather_fields;
  const mr_attribute *numbers =
      mr_get(op->attributes, is_scatter ? "scatter_dimension_numbers" : "dimension_numbers");
  return (mr_indexing_layout){
      .window = mr_get_integers(numbers, fields[0]),
      .collapsed = mr_get_integers(numbers, fields[1]),
      .operand_batch = mr_get_integers(numbers, fields[2]),
      .indices_batch = mr_get_integers(numbers, fields[3]),
      .index_map = mr_get_integers(numbers, fields[4]),
      .vector_axis = mr_get_integer(numbers, "index_vector_dim", 0),
  };
}

int mr_op_scan_input_count(const mr_op *op) {
  return (int)entry(op, "operandSegmentSizes", 0, -1);
}

bool mr_op_einsum_labels(const mr_op *op, mr_einsum_labels *out_labels) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  bool is_unary = op->opcode == MR_OP_UNARY_EINSUM;
  const char *separators[] = {is_unary ? "" : ",", "->", ""};
  const char *text = mr_get_text(op->attributes, "einsum_config", "");
  for (int i = 0; i < 3; i++) {
    size_t length = strspn(text, letters);
    if (length > MR_MAX_RANK) return false;
    out_labels->text[i] = text;
    out_labels->count[i] = (int)length;
    text += length;
    if (strncmp(text, separators[i], strlen(separators[i])) != 0) return false;
    text += strlen(separators[i]);
  }
  return *text == '\0';
}
