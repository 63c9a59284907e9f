// The kernels for matrix products and convolutions that generated code may call.
#ifndef MESHRUN_KERNELS_PRODUCTS_KERNELS_H
#define MESHRUN_KERNELS_PRODUCTS_KERNELS_H

// X(symbol) for each function of type mr_kernel.
#define MR_PRODUCTS_KERNELS(X)

#endif
