// The functions on doubles that generated code may call, beside the kernels.
#ifndef MESHRUN_KERNELS_MATH_FUNCTIONS_H
#define MESHRUN_KERNELS_MATH_FUNCTIONS_H

#include <math.h>

#define MR_UNARY_MATH_FUNCTIONS(X) X(sin) X(cos) X(tan)
#define MR_BINARY_MATH_FUNCTIONS(X) X(fmod) X(pow)

#endif
