// The kernels for linear algebra that generated code may call.
#ifndef MESHRUN_KERNELS_LINEAR_ALGEBRA_KERNELS_H
#define MESHRUN_KERNELS_LINEAR_ALGEBRA_KERNELS_H

// X(symbol) for each function of type mr_kernel.
#define MR_LINEAR_ALGEBRA_KERNELS(X)

#endif
