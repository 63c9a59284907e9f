// Errors in units in the last place, and the bounds that docs/numerics.md gives for them.
#ifndef MESHRUN_TESTS_SUPPORT_ULP_H
#define MESHRUN_TESTS_SUPPORT_ULP_H

#include "base/element_type.h"
#include "ir/opcode.h"

// In the last place of |exact|, or of `least_scale` if that is larger. It is infinite where only
// one of the two is NaN. Infinity counts as the value after the largest finite one.
double mr_test_ulp_error(mr_element_type type, double actual, long double exact,
                         long double least_scale);

// From the table's row for the op and column for the type, which is f32, f64 or complex.
double mr_test_documented_bound(mr_opcode opcode, mr_element_type type);

// Either sign of zero, one, infinity, the ends of the ranges and their like, and NaN.
enum { MR_TEST_EDGE_COUNT = 32 };
double mr_test_edge_value(mr_element_type type, int index);

// Half of these are any bit pattern, and the rest are of moderate size or close to ±1.
double mr_test_random_real(mr_element_type type, uint64_t *seed);

#endif
