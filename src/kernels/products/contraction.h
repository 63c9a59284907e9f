// A batch of matrix products whose operands are strided views. The rows and the depth of A may each
// span several axes, which may overlap in memory, so a convolution of a padded input is one too.
#ifndef MESHRUN_KERNELS_PRODUCTS_CONTRACTION_H
#define MESHRUN_KERNELS_PRODUCTS_CONTRACTION_H

#include "kernels/kernel.h"
#include "kernels/products/axes.h"

// Products of at most this many rows stream B once, and do not pack it.
#define MR_SKINNY_ROWS 4

#define MR_NARROW_DEPTH 4

// The parameters of mr_contraction_kernel, whose buffers are A, B, the offsets if any, and C.
// No size is 0. An epilogue sees C as a matrix of `c_row_stride` columns.
typedef struct mr_contraction {
  int32_t type;    // Of C and, unless it is narrow, of A: MR_F32 or MR_F64.
  int32_t b_type;  // The same or, beside MR_F32, one of MR_BF16, MR_F16 and MR_I8.
  int64_t a_offset;
  int64_t b_offset;
  int64_t has_offsets;  // Whether two i64 operands are added to the offsets of A and B.
  mr_axes a_batch;      // The three batches have the same sizes.
  mr_axes b_batch;
  mr_axes c_batch;
  mr_axes a_rows;
  mr_axes a_depth;
  int64_t columns;
  int64_t b_depth_stride;
  int64_t b_column_stride;
  int64_t c_row_stride;  // The columns of C are adjacent.
  // Whether A has the type of B, which is then MR_BF16 or MR_I8. Such an A is a dense array of
  // [batch, rows, depth], and the depth is a multiple of MR_NARROW_DEPTH.
  int32_t has_narrow_a;
  int32_t needs_only_lower;  // Whether elements above the diagonal of C may be left as they are.
} mr_contraction;

#endif
