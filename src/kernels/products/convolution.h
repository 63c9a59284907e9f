// The parameters of the convolutions that are not plain contractions. Each kernel's buffers are the
// input, the weights and the output. Steps are in elements of the input, and no size is 0.
#ifndef MESHRUN_KERNELS_PRODUCTS_CONVOLUTION_H
#define MESHRUN_KERNELS_PRODUCTS_CONVOLUTION_H

#include "kernels/products/axes.h"

// output[place, c] is the sum over taps of input[offset of place + offset of tap + c] times
// weights[tap, c]. An epilogue sees a column for each channel.
typedef struct mr_depthwise {
  int64_t type;  // MR_F32 or MR_F64.
  int64_t channels;
  mr_axes places;
  mr_axes taps;
} mr_depthwise;

// Slides a window of [layers, window_height, window_width] weights along the rows of each output
// plane, one element at a time. An epilogue sees `width` columns.
typedef struct mr_filter {
  int64_t type;           // MR_F32 or MR_F64.
  mr_axes planes;         // Where each plane's input starts,
  mr_axes weight_planes;  // and its weights.
  mr_axes layers;
  int64_t height;
  int64_t width;
  int64_t row_step;
  int64_t window_height;
  int64_t window_width;
  int64_t window_row_step;
  int64_t window_column_step;
} mr_filter;

#define MR_WINOGRAD_TILE 4       // Outputs along each side of a tile.
#define MR_WINOGRAD_CHANNELS 16  // Both counts of channels are multiples of this.

// A 3 by 3 convolution of stride 1 in f32, from [images, input_height, input_width, inputs] and
// [3, 3, inputs, outputs] to [images, height, width, outputs]. An epilogue sees `outputs` columns.
typedef struct mr_winograd {
  int64_t images;
  int64_t input_height;
  int64_t input_width;
  int64_t inputs;
  int64_t height;
  int64_t width;
  int64_t outputs;
  int64_t top;  // The padding before the first row and column, which may be negative.
  int64_t left;
} mr_winograd;

#endif
