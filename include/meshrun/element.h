// Single elements of host data, for the types that C lacks. `index` counts elements, but for
// complex numbers, which count as twice as many reals.
#ifndef MESHRUN_ELEMENT_H
#define MESHRUN_ELEMENT_H

#include "meshrun/types.h"

MR_API bool mr_element_type_is_inexact(mr_element_type type);  // Floating-point or complex.
MR_API bool mr_element_type_is_complex(mr_element_type type);
MR_API bool mr_element_type_is_signed_integer(mr_element_type type);

// For inexact types: the distance from 1 to the next larger number.
MR_API double mr_element_type_epsilon(mr_element_type type);

// For inexact types. Storing rounds to nearest.
MR_API double mr_element_get_real(mr_element_type type, const void *data, size_t index);
MR_API void mr_element_set_real(mr_element_type type, void *data, size_t index, double value);

// For integers and booleans. A ui64 passes in two's complement, and storing keeps the low bits.
MR_API int64_t mr_element_get_integer(mr_element_type type, const void *data, size_t index);
MR_API void mr_element_set_integer(mr_element_type type, void *data, size_t index, int64_t value);

#endif
