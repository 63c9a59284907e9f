// The factorisations and solves that need no LAPACK, in f32 and f64.
#ifndef MESHRUN_KERNELS_LINEAR_ALGEBRA_BLOCKED_H
#define MESHRUN_KERNELS_LINEAR_ALGEBRA_BLOCKED_H

#include "kernels/linear_algebra/blocks.h"

// Whether the kernel below takes the problem: potrf, getrf, trsm, gtsv, and small geqrf and orgqr.
bool mr_blocked_takes(const mr_matrix_problem *problem);

// Takes an mr_matrix_problem whose matrices are row-major. After potrf or gtsv fails, the result
// holds no useful values.
mr_status mr_blocked_matrix_kernel(mr_context *context, const mr_kernel_call *call);

// The same on a chosen build of the vector code.
mr_status mr_run_blocked(mr_context *context, const mr_block_kernels *kernels,
                         const mr_kernel_call *call);

#endif
