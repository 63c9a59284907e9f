// The attributes that say how convolutions, windows, gathers and scatters walk their operands,
// with the defaults filled in.
#ifndef MESHRUN_IR_GEOMETRY_H
#define MESHRUN_IR_GEOMETRY_H

#include "ir/module.h"

typedef struct mr_convolution_layout {
  int64_t input_batch;
  int64_t input_feature;
  int64_t kernel_input_feature;
  int64_t kernel_output_feature;
  int64_t output_batch;
  int64_t output_feature;
  mr_integers input_spatial;
  mr_integers kernel_spatial;
  mr_integers output_spatial;
  int64_t feature_groups;
  int64_t batch_groups;
} mr_convolution_layout;

// For convolution and dynamic_conv. A missing axis is -1.
mr_convolution_layout mr_op_convolution_layout(const mr_op *op);

typedef struct mr_window_axis {
  int64_t size;
  int64_t stride;
  int64_t low;
  int64_t high;
  int64_t base_dilation;
  int64_t window_dilation;
  bool is_reversed;
} mr_window_axis;

// For reduce_window and select_and_scatter, or for a spatial axis of a convolution.
mr_window_axis mr_op_window_axis(const mr_op *op, int axis);

// How many windows fit along an axis. MR_DYNAMIC if a size is, and -1 if the arithmetic overflows.
int64_t mr_window_count(const mr_window_axis *window, int64_t input_size);

// The input index under element `offset` of window `position`, or -1 in padding and in holes.
int64_t mr_window_input_index(const mr_window_axis *window, int64_t input_size, int64_t position,
                              int64_t offset);

// Gather's dimension numbers, and scatter's, which mirror them.
typedef struct mr_indexing_layout {
  mr_integers window;     // offset_dims or update_window_dims.
  mr_integers collapsed;  // collapsed_slice_dims or inserted_window_dims.
  mr_integers operand_batch;
  mr_integers indices_batch;
  mr_integers index_map;  // The operand's axis for each component of an index vector.
  int64_t vector_axis;
} mr_indexing_layout;

// For gather, dynamic_gather and scatter.
mr_indexing_layout mr_op_indexing_layout(const mr_op *op);

// How many operands of a chlo.scan are scanned; the rest are carried. Unchecked before verifying.
int mr_op_scan_input_count(const mr_op *op);

// The labels of an einsum's operands and result, as runs of its `einsum_config`.
typedef struct mr_einsum_labels {
  const char *text[3];  // The last is the result's.
  int count[3];
} mr_einsum_labels;

// For einsum and unary_einsum. False if the configuration is malformed.
bool mr_op_einsum_labels(const mr_op *op, mr_einsum_labels *out_labels);

#endif
