// The product of a matrix in compressed sparse rows with a dense one.
#ifndef MESHRUN_KERNELS_LINEAR_ALGEBRA_SPARSE_H
#define MESHRUN_KERNELS_LINEAR_ALGEBRA_SPARSE_H

#include "kernels/kernel.h"

typedef struct mr_sparse_product {
  int32_t element;     // MR_I32, MR_I64, MR_F32, MR_F64, MR_C64 or MR_C128.
  int32_t index_type;  // MR_I32 or MR_I64.
  int64_t entry_count;
  int64_t m;  // The sparse matrix is m x k, and the dense one k x n.
  int64_t k;
  int64_t n;
} mr_sparse_product;

// The operands are the entries, where each row starts among them (m + 1), the entries' columns and
// the dense matrix. Starts are clamped, and an entry whose column is out of range is dropped.
mr_status mr_sparse_product_kernel(mr_context *context, const mr_kernel_call *call);

#endif
