// Exponentials, from x = n log(2) + r: a polynomial gives exp(r), and n goes into the exponent.
#include "compiler/scalar/coefficients.h"
#include "compiler/scalar/functions.h"

typedef struct reduction {
  mr_term biased;  // An integer whose low bits hold n plus a bias.
  mr_term rest;    // r.
} reduction;

// Adding this rounds to a whole number, and leaves that plus `bias` in the sum's low bits.
static double rounding_anchor(mr_term x, int bias) {
  return ldexp(1.5, mantissa_bits_of(x)) + bias;
}

static reduction reduce(mr_term x, int bias) {
  double anchor = rounding_anchor(x, bias);
  mr_term anchored = multiply_add(x, M_LOG2E, anchor);
  mr_term n = subtract(anchored, anchor);
  // The first part of log(2) is short, so that its product with n is exact.
  double high = by_precision(x, 0x1.62e4p-1, 0x1.62e42feep-1);
  double low = M_LN2 - high + MR_LN2_LOW;
  return (reduction){mr_unsigned_bits(anchored), multiply_add(n, -low, multiply_add(n, -high, x))};
}

// One step shorter, for results that lose their dependence on r as |n| grows.
static reduction reduce_roughly(mr_term x, int bias) {
  double anchor = rounding_anchor(x, bias);
  mr_term anchored = multiply_add(x, M_LOG2E, anchor);
  mr_term n = subtract(anchored, anchor);
  return (reduction){mr_unsigned_bits(anchored), multiply_add(n, -M_LN2, x)};
}

static mr_term exp_near_zero(mr_term r) {
  return multiply_add(multiply_add(mr_polynomial_at(&mr_exp_polynomials, r), r, 1), r, 1);
}

static mr_term expm1_near_zero(mr_term r) {
  return multiply_add(mr_polynomial_at(&mr_exp_polynomials, r), square(r), r);
}

// The float like `model` whose exponent field is the low bits of `biased`.
static mr_term power_of_two(mr_term model, mr_term biased) {
  return mr_term_bitcast(shift_left(biased, mantissa_bits_of(model)), type_of(model));
}

// x 2^n, from n plus twice the exponent's bias. Two steps reach both subnormals and infinity.
static mr_term scale_widely(mr_term x, mr_term biased) {
  mr_term half = shift_right(biased, 1);
  return multiply(multiply(x, power_of_two(x, half)), power_of_two(x, subtract(biased, half)));
}

// Beyond these limits exp(x) is 0, and exp(x) / 2 infinite.
static double least_argument(mr_term x) {
  return by_precision(x, -105, -746);
}

static double greatest_argument(mr_term x) {
  return by_precision(x, 90, 711);
}

static mr_term clamp_argument(mr_term x) {
  return clamp(x, least_argument(x), greatest_argument(x));
}

mr_term mr_math_exp(mr_term x) {
  reduction parts = reduce(clamp_argument(x), 2 * exponent_bias_of(x));
  return scale_widely(exp_near_zero(parts.rest), parts.biased);
}

mr_term mr_math_scaled_exp(mr_term factor, mr_pair x) {
  mr_term clamped = clamp_argument(x.high);
  reduction parts = reduce(clamped, 2 * exponent_bias_of(clamped));
  mr_term rest = add(parts.rest, choose(is_equal(clamped, x.high), x.low, 0));
  return scale_widely(multiply_add(factor, expm1_near_zero(rest), factor), parts.biased);
}

static mr_term exp2_to(mr_term x, mr_term model) {
  int bias = exponent_bias_of(model);
  mr_term clamped = clamp(x, -bias - mantissa_bits_of(model) - 2, bias + 2);
  mr_term n = round_even(clamped);
  mr_term r = mr_term_convert(subtract(clamped, n), type_of(model));
  mr_term anchored = add(mr_term_convert(n, type_of(model)), rounding_anchor(model, 2 * bias));
  mr_term near_one = multiply_add(mr_polynomial_at(&mr_exp2_polynomials, r), r, 1);
  return scale_widely(near_one, mr_unsigned_bits(anchored));
}

mr_term mr_math_exp2(mr_term x) {
  return exp2_to(x, x);
}

mr_term mr_math_exp2_to_f32(mr_term x) {
  return exp2_to(x, mr_term_convert(x, MR_F32));
}

mr_term mr_math_expm1(mr_term x) {
  // Half of the result is computed, since 2^n may overflow where the result does not.
  mr_term clamped = clamp(x, -40, by_precision(x, 89, 710));
  reduction parts = reduce(clamped, exponent_bias_of(x) - 1);
  mr_term scale = power_of_two(x, parts.biased);
  mr_term half = multiply_add(scale, expm1_near_zero(parts.rest), subtract(scale, 0.5));
  return choose(is_less(absolute(x), 0x1p-60), x, add(half, half));
}

mr_term mr_math_saturating_expm1(mr_term x) {
  reduction parts = reduce_roughly(x, exponent_bias_of(x));
  mr_term scale = power_of_two(x, parts.biased);
  return multiply_add(scale, expm1_near_zero(parts.rest), subtract(scale, 1));
}

mr_term mr_math_logistic(mr_term x) {
  // Where 2^n overflows, the result would have been subnormal and becomes 0.
  mr_term clamped = clamp(negate(x), -40, by_precision(x, 89, 710));
  reduction parts = reduce(clamped, exponent_bias_of(x));
  return divide(1, multiply_add(exp_near_zero(parts.rest), power_of_two(x, parts.biased), 1));
}

mr_term mr_math_tanh(mr_term x) {
  mr_term magnitude = lesser(20, absolute(x));
  mr_term grown = mr_math_saturating_expm1(add(magnitude, magnitude));
  return mr_flip_sign(divide(grown, add(grown, 2)), x);
}

static mr_term half_exp_of_magnitude(mr_term x) {
  reduction parts = reduce(lesser(greatest_argument(x), absolute(x)), 2 * exponent_bias_of(x) - 1);
  return scale_widely(exp_near_zero(parts.rest), parts.biased);
}

mr_term mr_math_sinh(mr_term x) {
  mr_term half = half_exp_of_magnitude(x);
  mr_term large = mr_flip_sign(subtract(half, divide(0.25, half)), x);
  return choose(is_less(absolute(x), 1), mr_odd_polynomial_at(&mr_sinh_polynomials, x), large);
}

mr_term mr_math_cosh(mr_term x) {
  mr_term half = half_exp_of_magnitude(x);
  return greater(1, add(half, divide(0.25, half)));
}
