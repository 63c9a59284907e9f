// The functions on doubles that generated code may call, beside the kernels.
#ifndef MESHRUN_KERNELS_MATH_FUNCTIONS_H
#define MESHRUN_KERNELS_MATH_FUNCTIONS_H

#include <math.h>

#define MR_UNARY_MATH_FUNCTIONS(X) X(sin) X(cos) X(tan)
#define MR_BINARY_MATH_FUNCTIONS(X) X(fmod) X(mr_hurwitz_zeta) X(mr_higher_polygamma)

// The sum of (offset + k)^-exponent over k >= 0, with the special cases of chlo.zeta.
double mr_hurwitz_zeta(double exponent, double offset);

// A derivative of the digamma function. NaN unless the order is a whole number above 0.
double mr_higher_polygamma(double order, double x);

// B(2 k) / (2 k)! for k from 1, where B gives Bernoulli's numbers.
#define MR_BERNOULLI_COUNT 10
extern const double mr_bernoulli_ratios[MR_BERNOULLI_COUNT];

#endif
