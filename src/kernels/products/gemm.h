// Matrix products for other kernels: C = alpha A B + beta C.
#ifndef MESHRUN_KERNELS_PRODUCTS_GEMM_H
#define MESHRUN_KERNELS_PRODUCTS_GEMM_H

#include "kernels/kernel.h"
#include "meshrun/element_type.h"

// Element (i, j) is data[i * row_stride + j * column_stride], so swapping the strides transposes.
// An operand is fastest where one of its strides is 1, and C must have such a stride.
typedef struct mr_matrix {
  const void *data;
  int64_t row_stride;
  int64_t column_stride;
} mr_matrix;

typedef struct mr_gemm {
  mr_element_type type;  // MR_F32 or MR_F64.
  int64_t m, n, k;       // A is m by k, B is k by n. Any may be 0.
  double alpha;
  double beta;  // Where it is 0, C is not read.
  mr_matrix a;
  mr_matrix b;
  mr_matrix c;  // Written. It shares no element with A or B.
} mr_gemm;

// The scratch that one thread needs for a product of any size, aligned to MR_BUFFER_ALIGNMENT.
#define MR_GEMM_SCRATCH_BYTES ((size_t)1 << 20)

// Runs on the calling thread, which may be inside a parallel loop.
void mr_gemm_serial(mr_isa isa, const mr_gemm *gemm, void *scratch);

// Gives the same bits, on the context's threads where that pays. `scratch` has
// MR_GEMM_SCRATCH_BYTES for each of them; the context's own scratch is left alone.
void mr_gemm_parallel(const mr_context *context, const mr_gemm *gemm, void *scratch);

#endif
