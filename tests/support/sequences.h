// What the tests of sorts, scans and FFTs share.
#ifndef MESHRUN_TESTS_SUPPORT_SEQUENCES_H
#define MESHRUN_TESTS_SUPPORT_SEQUENCES_H

#include "kernels/sequences/kernels.h"
#include "kernels/sequences/vectors/functions.h"
#include "support/products.h"

// Each build that this CPU runs, counting from 0, and then NULL.
const mr_sequence_functions *mr_test_sequence_build(int index, int64_t lane_size);

// Runs a kernel that must succeed, on a pool that may be NULL.
void mr_test_run_kernel(mr_thread_pool *pool, mr_kernel kernel, const mr_kernel_call *call);

#endif
