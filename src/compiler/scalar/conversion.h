// Between element types, and between a real type's working and stored forms.
#ifndef MESHRUN_COMPILER_SCALAR_CONVERSION_H
#define MESHRUN_COMPILER_SCALAR_CONVERSION_H

#include "compiler/scalar/term.h"

mr_term mr_element_decode(mr_element_type type, mr_term stored);
mr_term mr_element_encode(mr_element_type type, mr_term working);

// Rounds or wraps any value of the working type to one that `type` has.
mr_term mr_element_narrow(mr_element_type type, mr_term working);

// As stablehlo.convert, from the working form of any real type to that of `type`.
mr_term mr_element_convert(mr_term x, mr_element_type type);

mr_term mr_element_reduce_precision(mr_element_type type, mr_term x, int64_t exponent_bits,
                                    int64_t mantissa_bits);
mr_term mr_element_next_after(mr_element_type type, mr_term x, mr_term target);

#endif
