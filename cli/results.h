// Showing results, and comparing them with what was expected.
#ifndef MESHRUN_CLI_RESULTS_H
#define MESHRUN_CLI_RESULTS_H

#include "support.h"

// As nested lists, of which a large tensor shows only the corners.
void print_result(const mr_host_tensor *result);

// Reports each result that differs on standard error. A `tolerance` of 0 goes by the element type.
mr_status compare_results(const mr_host_tensor *results, size_t count,
                          const mr_tensor_file *expected, const char *path, double tolerance);

#endif
