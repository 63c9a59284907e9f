// The kernels for matrix products and convolutions that generated code may call.
#ifndef MESHRUN_KERNELS_PRODUCTS_KERNELS_H
#define MESHRUN_KERNELS_PRODUCTS_KERNELS_H

#include "kernels/kernel.h"

// See contraction.h.
mr_status mr_contraction_kernel(mr_context *context, const mr_kernel_call *call);

// See convolution.h.
mr_status mr_depthwise_kernel(mr_context *context, const mr_kernel_call *call);
mr_status mr_filter_kernel(mr_context *context, const mr_kernel_call *call);
mr_status mr_winograd_kernel(mr_context *context, const mr_kernel_call *call);

// X(symbol) for each function of type mr_kernel.
#define MR_PRODUCTS_KERNELS(X) \
  X(mr_contraction_kernel) X(mr_depthwise_kernel) X(mr_filter_kernel) X(mr_winograd_kernel)

#endif
