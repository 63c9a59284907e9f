#include "compiler/autodiff/windows.h"

#include "compiler/passes/build.h"

mr_window_axis mr_transposed_window(mr_window_axis window, int64_t input_size,
                                    int64_t output_size) {
  int64_t inputs = mr_dilated_size(input_size, window.base_dilation);
  int64_t outputs = mr_dilated_size(output_size, window.stride);
  return (mr_window_axis){
      .size = window.size,
      .stride = window.base_dilation,
      .low = mr_dilated_size(window.size, window.window_dilation) - 1 - window.low,
      .high = inputs - outputs + window.low,
      .base_dilation = window.stride,
      .window_dilation = window.window_dilation};
}

void mr_set_windows(const mr_builder *builder, mr_op *op, int count,
                    const mr_window_axis *windows) {
  mr_arena *arena = builder->module->arena;
  mr_axes sizes = {0};
  mr_axes strides = {0};
  mr_axes base_dilations = {0};
  mr_axes window_dilations = {0};
  mr_axes padding = {0};
  for (int i = 0; i < count; i++) {
    mr_axes_add(&sizes, windows[i].size);
    mr_axes_add(&strides, windows[i].stride);
    mr_axes_add(&base_dilations, windows[i].base_dilation);
    mr_axes_add(&window_dilations, windows[i].window_dilation);
    mr_axes_add(&padding, windows[i].low);
    mr_axes_add(&padding, windows[i].high);
  }
  bool convolves = op->opcode == MR_OP_CONVOLUTION;
  if (!convolves) mr_set_integers(builder, op, "window_dimensions", mr_axes_list(&sizes));
  if (count == 0) return;
  mr_set_integers(builder, op, "window_strides", mr_axes_list(&strides));
  mr_set_integers(builder, op, convolves ? "lhs_dilation" : "base_dilations",
                  mr_axes_list(&base_dilations));
  mr_set_integers(builder, op, convolves ? "rhs_dilation" : "window_dilations",
                  mr_axes_list(&window_dilations));
  const mr_type *type = mr_tensor_type(arena, MR_I64, MR_INTEGERS(count, 2));
  const void *data = mr_arena_copy(arena, padding.items, padding.count * sizeof(int64_t));
  mr_op_set_attribute(builder->module, op, "padding", mr_dense_attribute(arena, type, data));
}
