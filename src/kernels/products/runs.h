// The kernels on a given build of the routines, so that tests can run every build.
#ifndef MESHRUN_KERNELS_PRODUCTS_RUNS_H
#define MESHRUN_KERNELS_PRODUCTS_RUNS_H

#include "kernels/products/routines.h"

mr_status mr_run_contraction(mr_context *context, const mr_product_routines *routines,
                             const mr_kernel_call *call);
mr_status mr_run_depthwise(mr_context *context, const mr_product_routines *routines,
                           const mr_kernel_call *call);
mr_status mr_run_filter(mr_context *context, const mr_product_routines *routines,
                        const mr_kernel_call *call);
mr_status mr_run_winograd(mr_context *context, const mr_product_routines *routines,
                          const mr_kernel_call *call);

#endif
