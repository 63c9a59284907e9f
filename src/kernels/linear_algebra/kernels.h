// The kernels for linear algebra that generated code may call.
#ifndef MESHRUN_KERNELS_LINEAR_ALGEBRA_KERNELS_H
#define MESHRUN_KERNELS_LINEAR_ALGEBRA_KERNELS_H

// X(symbol) for each function of type mr_kernel.
#include "kernels/linear_algebra/blocked.h"
#include "kernels/linear_algebra/lapack.h"
#include "kernels/linear_algebra/sparse.h"
#include "kernels/linear_algebra/tridiagonal.h"

#define MR_LINEAR_ALGEBRA_KERNELS(X) \
  X(mr_blocked_matrix_kernel)        \
  X(mr_lapack_kernel)                \
  X(mr_perturbed_tridiagonal_kernel) \
  X(mr_sparse_product_kernel)

#endif
