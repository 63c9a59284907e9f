// Real functions on MR_F32 and MR_F64 terms. docs/numerics.md gives their error bounds.
#ifndef MESHRUN_COMPILER_SCALAR_FUNCTIONS_H
#define MESHRUN_COMPILER_SCALAR_FUNCTIONS_H

#include "compiler/scalar/term.h"

// What log(2) exceeds M_LN2 by.
#define MR_LN2_LOW 2.3190468138462996e-17

// exponential.c
mr_term mr_math_exp(mr_term x);
mr_term mr_math_exp2(mr_term x);
mr_term mr_math_expm1(mr_term x);
mr_term mr_math_logistic(mr_term x);
mr_term mr_math_tanh(mr_term x);
mr_term mr_math_sinh(mr_term x);
mr_term mr_math_cosh(mr_term x);

// factor * exp(x), for a factor of at most 1 that does not underflow before the result does.
mr_term mr_math_scaled_exp(mr_term factor, mr_pair x);

// 2^x as an MR_F32, for an MR_F64 `x`.
mr_term mr_math_exp2_to_f32(mr_term x);

// expm1 for an `x` between -80 and 80, to an error that is small beside max(1, exp(x))^2.
mr_term mr_math_saturating_expm1(mr_term x);

// logarithm.c
mr_term mr_math_log(mr_term x);
mr_term mr_math_log2(mr_term x);
mr_term mr_math_log1p(mr_term x);
mr_term mr_math_asinh(mr_term x);
mr_term mr_math_acosh(mr_term x);
mr_term mr_math_atanh(mr_term x);

// Only for an `x` that is positive, finite and normal.
mr_term mr_math_log_of_normal(mr_term x);

// With the extra precision that a power needs: the first takes an MR_F32 to an MR_F64.
mr_term mr_math_wide_log2(mr_term x);
mr_pair mr_math_long_log(mr_term x);

// power.c
mr_term mr_math_pow(mr_term x, mr_term y);
mr_term mr_math_rsqrt(mr_term x);
mr_term mr_math_cbrt(mr_term x);

// trigonometric.c
mr_term mr_math_sin(mr_term x);
mr_term mr_math_cos(mr_term x);
mr_term mr_math_tan(mr_term x);
mr_term mr_math_asin(mr_term x);
mr_term mr_math_acos(mr_term x);
mr_term mr_math_atan(mr_term x);
mr_term mr_math_atan2(mr_term y, mr_term x);

// special.c
mr_term mr_math_erf(mr_term x);
mr_term mr_math_erfc(mr_term x);
mr_term mr_math_erf_inv(mr_term x);
mr_term mr_math_bessel_i1e(mr_term x);

// gamma.c
mr_term mr_math_lgamma(mr_term x);
mr_term mr_math_digamma(mr_term x);
mr_term mr_math_polygamma(mr_term order, mr_term x);
mr_term mr_math_zeta(mr_term exponent, mr_term offset);

#endif
