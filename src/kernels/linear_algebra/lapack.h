// Dense linear algebra through LAPACK, in all four precisions.
#ifndef MESHRUN_KERNELS_LINEAR_ALGEBRA_LAPACK_H
#define MESHRUN_KERNELS_LINEAR_ALGEBRA_LAPACK_H

#include "kernels/linear_algebra/problem.h"
#include "meshrun/element_type.h"

#define MR_LAPACK_NAME_SIZE 8

// Such as "zheevd". False if LAPACK has no such routine.
bool mr_lapack_name(mr_matrix_routine routine, mr_element_type element,
                    char out_name[MR_LAPACK_NAME_SIZE]);

// Takes an mr_matrix_problem, whose matrices are column-major. Vectors that the options do not ask
// for take no bytes.
mr_status mr_lapack_kernel(mr_context *context, const mr_kernel_call *call);

#endif
