// The logarithm of the gamma function, its derivatives, and Hurwitz's zeta function.
//
// Small arguments move by whole steps into the range of one polynomial, large ones take an
// asymptotic series, and negative ones are reflected.
#include "compiler/scalar/coefficients.h"
#include "compiler/scalar/functions.h"

// The signed distance from the nearest whole number, which is exact.
static mr_term off_whole(mr_term x) {
  return subtract(x, round_even(x));
}

// sin(pi x) and cos(pi x) for |x| <= 1/4.
static mr_term sin_pi(mr_term x) {
  return mr_odd_polynomial_at(&mr_sin_polynomials, multiply(x, M_PI));
}

static mr_term cos_pi(mr_term x) {
  mr_term squared = square(multiply(x, M_PI));
  return multiply_add(mr_polynomial_at(&mr_cos_polynomials, squared), squared, 1);
}

static mr_term lgamma_of_positive(mr_term x) {
  const double stirling_constant = 0.4189385332046727;  // (log(2 pi) - 1) / 2.
  // Gamma(x) is Gamma(2 + t) times `steps`, or divided by it where x is below 2 + t.
  mr_term whole = round_even(x);
  mr_term t = subtract(x, whole);
  mr_term steps = choose(is_equal(whole, 0), multiply_add(x, x, x), x);
  steps = choose(is_equal(whole, 2), 1, steps);
  steps = choose(is_equal(whole, 3), subtract(x, 1), steps);
  steps = choose(is_equal(whole, 4), multiply(subtract(x, 1), subtract(x, 2)), steps);
  mr_term logarithm = mr_math_log(steps);
  mr_term correction = choose(is_less(whole, 2), subtract(0, logarithm), logarithm);
  mr_term small = multiply_add(t, mr_polynomial_at(&mr_lgamma_polynomials, t), correction);

  mr_term inverse = divide(1, x);
  mr_term series = mr_polynomial_at(&mr_stirling_polynomials, square(inverse));
  mr_term rest = multiply_add(series, inverse, stirling_constant);
  mr_term large = multiply_add(subtract(x, 0.5), subtract(logarithm, 1), rest);
  return choose(is_at_most(whole, 4), small, large);
}

// Gamma(x) Gamma(-x) = -pi / (x sin(pi x)).
static mr_term reflect_lgamma(mr_term x, mr_term of_magnitude) {
  mr_term half = multiply(absolute(off_whole(x)), 0.5);
  mr_term sine_over_pi = multiply(multiply(sin_pi(half), cos_pi(half)), M_2_PI);
  mr_term product = multiply(sine_over_pi, absolute(x));
  mr_term reflected = subtract(negate(mr_math_log(product)), of_magnitude);
  mr_term is_pole = is_equal(round_even(x), x);
  // Close to zero the product would underflow, and the function is even.
  return choose(is_greater(x, -0x1p-60), of_magnitude, choose(is_pole, INFINITY, reflected));
}

mr_term mr_math_lgamma(mr_term x) {
  mr_term of_magnitude = lgamma_of_positive(absolute(x));
  return mr_term_fallback(is_less(x, 0), reflect_lgamma(x, of_magnitude), of_magnitude);
}

static mr_term digamma_of_positive(mr_term x) {
  const double root = 0.46163214496836236;  // Less 1, as are the polynomial's arguments.
  const double root_low = -1.5522348162858677e-17;
  double rounded_root = by_precision(x, (float)root, root);
  mr_term whole = mr_term_unary(MR_NODE_FLOOR, x);
  mr_term t = subtract(x, whole);
  mr_term from_root = subtract(subtract(t, rounded_root), root - rounded_root + root_low);

  // One division serves 1 / x, 1 / (x - 1), and 1 / (x - 1) + 1 / (x - 2).
  mr_term is_three = is_equal(whole, 3);
  mr_term denominator = choose(is_equal(whole, 2), subtract(x, 1), x);
  denominator = choose(is_three, multiply(subtract(x, 1), subtract(x, 2)), denominator);
  mr_term inverse = divide(choose(is_three, multiply_add(x, 2, -3), 1), denominator);
  mr_term steps = choose(is_equal(whole, 0), negate(inverse), inverse);
  steps = choose(is_equal(whole, 1), 0, steps);
  mr_term small = multiply_add(from_root, mr_polynomial_at(&mr_digamma_polynomials, t), steps);

  mr_term series = mr_polynomial_at(&mr_digamma_large_polynomials, square(inverse));
  mr_term large = multiply_add(negate(inverse), multiply_add(series, inverse, 0.5), mr_math_log(x));
  return choose(is_less(x, 4), small, large);
}

// pi cot(pi x).
static mr_term pi_cot_pi(mr_term x) {
  mr_term offset = off_whole(x);
  mr_term is_near = is_less(absolute(offset), 0.25);
  mr_term reduced = choose(is_near, absolute(offset), subtract(0.5, absolute(offset)));
  mr_term cosine = choose(is_near, cos_pi(reduced), sin_pi(reduced));
  mr_term sine = choose(is_near, sin_pi(reduced), cos_pi(reduced));
  return mr_flip_sign(divide(multiply(cosine, M_PI), sine), offset);
}

mr_term mr_math_digamma(mr_term x) {
  mr_term is_reflected = is_less(x, 0);
  mr_term positive = digamma_of_positive(choose(is_reflected, subtract(1, x), x));
  mr_term reflected = choose(is_equal(round_even(x), x), NAN, subtract(positive, pi_cot_pi(x)));
  return mr_term_fallback(is_reflected, reflected, positive);
}

mr_term mr_math_polygamma(mr_term order, mr_term x) {
  mr_term higher = mr_call_binary("mr_higher_polygamma", order, x);
  return choose(is_equal(order, 0), mr_math_digamma(x), higher);
}

mr_term mr_math_zeta(mr_term exponent, mr_term offset) {
  return mr_call_binary("mr_hurwitz_zeta", exponent, offset);
}
