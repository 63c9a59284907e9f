// The kernels for sorts, prefix sums and FFTs that generated code may call.
#ifndef MESHRUN_KERNELS_SEQUENCES_KERNELS_H
#define MESHRUN_KERNELS_SEQUENCES_KERNELS_H

#include "kernels/kernel.h"
#include "kernels/sequences/parameters.h"

// X(symbol) for each function of type mr_kernel.
#define MR_SEQUENCES_KERNELS(X) \
  X(mr_sort_keys) X(mr_order_by_keys) X(mr_order_by_comparator) X(mr_scan_rows) X(mr_fft_pass)

// (keys) -> the keys of each row in ascending order. Takes mr_sort_parameters.
mr_status mr_sort_keys(mr_context *context, const mr_kernel_call *call);

// (keys, less significant keys...) -> for each row, the positions of its `kept` least elements in
// ascending order, as int64_t. Equal elements keep their order. Takes mr_order_parameters.
mr_status mr_order_by_keys(mr_context *context, const mr_kernel_call *call);

// The same for whole rows of any operands, by the call's comparator. If that is no strict weak
// order, the result is still a permutation.
mr_status mr_order_by_comparator(mr_context *context, const mr_kernel_call *call);

// (values) -> the inclusive prefix combination of each row. Takes mr_scan_parameters.
mr_status mr_scan_rows(mr_context *context, const mr_kernel_call *call);

// (values, roots, slots) -> the transform along one axis. Takes mr_fft_parameters.
mr_status mr_fft_pass(mr_context *context, const mr_kernel_call *call);

#endif
