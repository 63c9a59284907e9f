// The functions of CHLO that libm lacks, from their series rather than from fitted polynomials.
#ifndef MESHRUN_EVAL_OPS_SPECIAL_FUNCTIONS_H
#define MESHRUN_EVAL_OPS_SPECIAL_FUNCTIONS_H

long double mr_reference_bessel_i1e(long double x);
long double mr_reference_digamma(long double x);
long double mr_reference_erf_inv(long double x);
long double mr_reference_polygamma(long double order, long double x);
long double mr_reference_zeta(long double s, long double q);

#endif
