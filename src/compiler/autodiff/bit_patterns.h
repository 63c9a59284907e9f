// Math libraries take floats apart as integers: they change the sign or the exponent, and keep the
// mantissa. Nearby, the result is then a constant multiple of the float that it came from.
#ifndef MESHRUN_COMPILER_AUTODIFF_BIT_PATTERNS_H
#define MESHRUN_COMPILER_AUTODIFF_BIT_PATTERNS_H

#include "ir/builder.h"

// The float whose lowest mantissa bit is that of the integers `bits`, or NULL. Where only some
// elements have one, the others are constants.
mr_value *mr_build_mantissa_source(const mr_builder *builder, const mr_value *bits,
                                   const mr_type *type);

#endif
