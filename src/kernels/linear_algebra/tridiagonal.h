// Tridiagonal systems that may be singular, as inverse iteration solves them.
#ifndef MESHRUN_KERNELS_LINEAR_ALGEBRA_TRIDIAGONAL_H
#define MESHRUN_KERNELS_LINEAR_ALGEBRA_TRIDIAGONAL_H

#include "kernels/linear_algebra/problem.h"

// Takes an mr_matrix_problem: the three diagonals, and column-major right-hand sides that the
// result overwrites. A pivot so small that the solution would overflow is nudged away from zero.
mr_status mr_perturbed_tridiagonal_kernel(mr_context *context, const mr_kernel_call *call);

#endif
