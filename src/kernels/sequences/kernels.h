// The kernels for sorts, prefix sums and FFTs that generated code may call.
#ifndef MESHRUN_KERNELS_SEQUENCES_KERNELS_H
#define MESHRUN_KERNELS_SEQUENCES_KERNELS_H

// X(symbol) for each function of type mr_kernel.
#define MR_SEQUENCES_KERNELS(X)

#endif
