// The error function, its relatives, and Bessel's I1.
#include "compiler/scalar/coefficients.h"
#include "compiler/scalar/functions.h"

static mr_term erfc_of_magnitude(mr_term x) {
  mr_term magnitude = lesser(by_precision(x, 10.5, 28), absolute(x));
  mr_term u = divide(2, add(magnitude, 2));
  mr_term t = multiply(magnitude, u);
  mr_term factor = multiply(u, multiply_add(t, mr_polynomial_at(&mr_erfc_polynomials, t), 1));
  return mr_math_scaled_exp(factor, mr_exact_product(magnitude, negate(magnitude)));
}

mr_term mr_math_erfc(mr_term x) {
  mr_term tail = erfc_of_magnitude(x);
  return choose(is_less(x, 0), subtract(2, tail), tail);
}

mr_term mr_math_erf(mr_term x) {
  if (type_of(x) == MR_F32) {
    mr_term magnitude = lesser(4, absolute(x));
    mr_term excess = mr_polynomial_at(&mr_erf_exponent_polynomials, magnitude);
    mr_term exponent = multiply_add(negate(magnitude), excess, negate(magnitude));
    return copy_sign(mr_math_saturating_expm1(exponent), x);
  }
  mr_term small = multiply_add(x, mr_polynomial_at(&mr_erf_polynomials, square(x)), x);
  mr_term large = mr_flip_sign(subtract(1, erfc_of_magnitude(x)), x);
  return choose(is_less(absolute(x), 1), small, large);
}

mr_term mr_math_erf_inv(mr_term x) {
  mr_term gap = fused_multiply_add(negate(x), x, 1);
  mr_term w = negate(mr_math_log_of_normal(gap));
  mr_term tail = mr_polynomial_at(&mr_erf_inv_tail_polynomials, square_root(w));
  tail =
      choose(is_greater(gap, 0), tail, choose(is_equal(gap, 0), constant_like(x, INFINITY), NAN));
  // One uniform argument in 800 lies in the tail.
  mr_term is_in_tail = is_less(gap, exp(-6));
  return multiply(x,
                  mr_term_fallback(is_in_tail, tail, mr_polynomial_at(&mr_erf_inv_polynomials, w)));
}

mr_term mr_math_bessel_i1e(mr_term x) {
  mr_term magnitude = absolute(x);
  mr_term series = mr_polynomial_at(&mr_bessel_i1_polynomials, square(x));
  mr_term small = multiply(magnitude, multiply(series, mr_math_exp(negate(magnitude))));
  mr_term asymptotic = mr_polynomial_at(&mr_bessel_i1_large_polynomials, divide(1, magnitude));
  mr_term large = divide(asymptotic, square_root(magnitude));
  return mr_flip_sign(choose(is_less(magnitude, 8), small, large), x);
}
