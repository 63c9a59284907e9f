// Written by tools/fit_coefficients.py. Change that, not this.
#ifndef MESHRUN_COMPILER_SCALAR_COEFFICIENTS_H
#define MESHRUN_COMPILER_SCALAR_COEFFICIENTS_H

#include "compiler/scalar/term.h"

// exp(x) = 1 + x + x^2 P(x)
extern const mr_polynomials mr_exp_polynomials;

// 2^x = 1 + x P(x)
extern const mr_polynomials mr_exp2_polynomials;

// sinh(x) = x + x^3 P(x^2)
extern const mr_polynomials mr_sinh_polynomials;

// log(1 + x) = x + x^2 P(x)
extern const mr_polynomials mr_log_polynomials;

// log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2)
extern const mr_polynomials mr_log_ratio_polynomials;

// log((1 + s) / (1 - s)) = 2 s + 2/3 s^3 + s^5 P(s^2), to 65 bits
extern const mr_polynomials mr_log_ratio_long_polynomials;

// log2((1 + s) / (1 - s)) = s P(s^2), to 35 bits
extern const mr_polynomials mr_log2_ratio_short_polynomials;

// sin(x) = x + x^3 P(x^2)
extern const mr_polynomials mr_sin_polynomials;

// cos(x) = 1 + x^2 P(x^2)
extern const mr_polynomials mr_cos_polynomials;

// atan(x) = x + x^3 P(x^2)
extern const mr_polynomials mr_atan_polynomials;

// asin(x) = x + x^3 P(x^2)
extern const mr_polynomials mr_asin_polynomials;

// erf(x) = 1 - exp(-x - x P(x))
extern const mr_polynomials mr_erf_exponent_polynomials;

// erf(x) = x + x P(x^2)
extern const mr_polynomials mr_erf_polynomials;

// erfc(x) = exp(-x^2) u (1 + t P(t)), where u = 2 / (x + 2) and t = x u
extern const mr_polynomials mr_erfc_polynomials;

// erf_inv(x) = x P(w), where w = -log(1 - x^2)
extern const mr_polynomials mr_erf_inv_polynomials;

// erf_inv(x) = x P(sqrt(w))
extern const mr_polynomials mr_erf_inv_tail_polynomials;

// lgamma(2 + x) = x P(x)
extern const mr_polynomials mr_lgamma_polynomials;

// lgamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x
extern const mr_polynomials mr_stirling_polynomials;

// digamma(1 + x) = (1 + x - root) P(x), where digamma(root) = 0
extern const mr_polynomials mr_digamma_polynomials;

// digamma(x) = log(x) - 1 / (2 x) - P(1 / x^2) / x^2
extern const mr_polynomials mr_digamma_large_polynomials;

// I1(x) = x P(x^2)
extern const mr_polynomials mr_bessel_i1_polynomials;

// I1(x) = exp(x) P(1 / x) / sqrt(x)
extern const mr_polynomials mr_bessel_i1_large_polynomials;

#endif
