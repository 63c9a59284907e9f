// The stages and tables of one call of mr_fft_pass.
#ifndef MESHRUN_COMPILER_PASSES_SEQUENCES_FFT_PLAN_H
#define MESHRUN_COMPILER_PASSES_SEQUENCES_FFT_PLAN_H

#include <complex.h>

#include "ir/attribute.h"
#include "kernels/sequences/parameters.h"

typedef struct mr_fft_plan {
  mr_fft_parameters parameters;
  const mr_attribute *roots;
  const mr_attribute *slots;
} mr_fft_plan;

// Whether a pass can have this length: no prime factor is above MR_FFT_LARGEST_RADIX.
bool mr_fft_has_small_factors(int64_t length);

// `request` has the fields up to `divisor`. An inverse is scaled by that alone.
mr_fft_plan mr_plan_fft(mr_arena *arena, mr_fft_parameters request, bool is_inverse);

// exp(-2 pi i power / order), exact on the axes. `power` may be negative.
double complex mr_unit_root(int64_t power, int64_t order);

// A constant vector of MR_C64 or MR_C128.
const mr_attribute *mr_complex_table(mr_arena *arena, int64_t real_size,
                                     const double complex *values, int64_t count);

#endif
