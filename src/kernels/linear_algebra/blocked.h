// Cholesky, LU and triangular solves of any size, in f32 and f64.
#ifndef MESHRUN_KERNELS_LINEAR_ALGEBRA_BLOCKED_H
#define MESHRUN_KERNELS_LINEAR_ALGEBRA_BLOCKED_H

#include "kernels/linear_algebra/blocks.h"

// Takes an mr_matrix_problem for potrf, getrf or trsm, whose matrices are row-major and not empty.
// After a Cholesky factorisation fails, its triangle holds no useful values.
mr_status mr_blocked_matrix_kernel(mr_context *context, const mr_kernel_call *call);

// The same on a chosen build of the vector code.
mr_status mr_run_blocked(mr_context *context, const mr_block_kernels *kernels,
                         const mr_kernel_call *call);

#endif
