// Elementwise ops on complex numbers.
#ifndef MESHRUN_COMPILER_SCALAR_COMPLEX_H
#define MESHRUN_COMPILER_SCALAR_COMPLEX_H

#include "compiler/scalar/term.h"
#include "ir/opcode.h"

typedef struct mr_complex {
  mr_term real;
  mr_term imaginary;
} mr_complex;

// A unary op ignores `w`. An op with a real result gives it as the real part.
mr_complex mr_complex_apply(mr_opcode opcode, mr_complex z, mr_complex w);

// Whether `z` comes first by its real part, or else by its imaginary part.
mr_term mr_complex_precedes(mr_complex z, mr_complex w, bool or_equals);

#endif
