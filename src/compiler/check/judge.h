// Whether a tensor is near enough to the expected one.
#ifndef MESHRUN_COMPILER_CHECK_JUDGE_H
#define MESHRUN_COMPILER_CHECK_JUDGE_H

#include "ir/attribute.h"

// For floats and the parts of complex numbers. Integers must be equal, and any NaN equals another.
typedef struct mr_tolerance {
  double absolute;
  // The largest distance in the tensor must lie in this range, unless `absolute` excuses it.
  uint64_t least_ulps;
  uint64_t most_ulps;
} mr_tolerance;

// NULL if two dense attributes agree, or else the first difference in words.
const char *mr_find_mismatch(mr_arena *arena, const mr_attribute *actual,
                             const mr_attribute *expected, mr_tolerance tolerance);

// The spacing of floats at the largest finite magnitude in a dense attribute. Zero for integers.
double mr_ulp_of_largest(const mr_attribute *dense);

#endif
