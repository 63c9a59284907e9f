// The geometry that the transposes of convolutions and of window sums share.
#ifndef MESHRUN_COMPILER_AUTODIFF_WINDOWS_H
#define MESHRUN_COMPILER_AUTODIFF_WINDOWS_H

#include "ir/builder.h"
#include "ir/geometry.h"

static inline int64_t mr_dilated_size(int64_t size, int64_t dilation) {
  return (size - 1) * dilation + 1;
}

// The window that carries each output back to the inputs that it covered, once it is reversed.
mr_window_axis mr_transposed_window(mr_window_axis window, int64_t input_size, int64_t output_size);

// Gives a convolution or a reduce_window these windows, one for each axis that has them.
void mr_set_windows(const mr_builder *builder, mr_op *op, int count, const mr_window_axis *windows);

#endif
