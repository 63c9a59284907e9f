// Logarithms, from x = 2^e (1 + f) with 1 + f between sqrt(1/2) and sqrt(2).
#include "compiler/scalar/coefficients.h"
#include "compiler/scalar/functions.h"

typedef struct decomposition {
  mr_term exponent;  // e, as a float.
  mr_term fraction;  // f.
} decomposition;

// e in the place of the exponent field, for a positive and normal `x`.
static mr_term exponent_field(mr_term x) {
  mr_term offset = subtract(mr_signed_bits(x), mr_signed_bits(constant_like(x, M_SQRT1_2)));
  return bit_and(offset, -((int64_t)1 << mantissa_bits_of(x)));
}

static mr_term exponent_of_field(mr_term field) {
  if (width_of(field) == 32) return mr_term_convert(shift_right(field, 23), MR_F32);
  // Most vector units cannot convert 64-bit integers, so the bits go into the mantissa of 2^52.
  mr_term anchor = mr_term_convert(constant_like(field, ((int64_t)1 << 52) + 2048), MR_F64);
  mr_term biased = bit_xor(shift_right(mr_unsigned_bits(field), 52), mr_unsigned_bits(anchor));
  return subtract(mr_term_bitcast(biased, MR_F64), anchor);
}

static decomposition decompose_normal(mr_term x) {
  mr_term field = exponent_field(x);
  mr_term significand = mr_term_bitcast(subtract(mr_signed_bits(x), field), type_of(x));
  return (decomposition){exponent_of_field(field), subtract(significand, 1)};
}

// The fraction is always finite, so the exponent can carry the logarithm of a special value.
static mr_term with_special_exponent(mr_term x, mr_term exponent) {
  mr_term otherwise = choose(is_equal(x, 0), constant_like(x, -INFINITY), NAN);
  return choose(is_greater(x, 0), choose(is_less(x, INFINITY), exponent, x), otherwise);
}

static decomposition decompose(mr_term x) {
  mr_term is_subnormal = is_less(x, ldexp(1, 1 - exponent_bias_of(x)));
  decomposition parts = decompose_normal(choose(is_subnormal, multiply(x, 0x1p60), x));
  mr_term exponent = subtract(parts.exponent, choose(is_subnormal, constant_like(x, 60), 0));
  return (decomposition){with_special_exponent(x, exponent), parts.fraction};
}

static mr_term log1p_near_zero(mr_term f) {
  if (type_of(f) == MR_F32)
    return multiply_add(mr_polynomial_at(&mr_log_polynomials, f), square(f), f);
  // With s = f / (2 + f), 1 + f is (1 + s) / (1 - s) and 2 s is f - s f.
  mr_term s = divide(f, add(f, 2));
  mr_term tail = mr_polynomial_at(&mr_log_ratio_polynomials, square(s));
  return multiply_add(s, multiply_add(square(s), tail, negate(f)), f);
}

static mr_term log_of_parts(decomposition parts) {
  return multiply_add(parts.exponent, M_LN2, log1p_near_zero(parts.fraction));
}

mr_term mr_math_log_of_normal(mr_term x) {
  return log_of_parts(decompose_normal(x));
}

mr_term mr_math_log(mr_term x) {
  return log_of_parts(decompose(x));
}

mr_term mr_math_log2(mr_term x) {
  decomposition parts = decompose(x);
  return multiply_add(log1p_near_zero(parts.fraction), M_LOG2E, parts.exponent);
}

mr_term mr_math_log1p(mr_term x) {
  mr_term sum = add(x, 1);
  decomposition parts = decompose_normal(sum);
  // What the sum lost goes back into the fraction, scaled by 2^-e or, if that underflows, by 0.
  mr_term lost = subtract(x, subtract(sum, 1));
  mr_term scale_bits = subtract(mr_signed_bits(constant_like(x, 1)), exponent_field(sum));
  mr_term scale = greater(mr_term_bitcast(scale_bits, type_of(x)), 0);
  parts.fraction = multiply_add(lost, scale, parts.fraction);
  mr_term special = choose(is_equal(x, -1), -INFINITY, choose(is_less(x, -1), NAN, x));
  mr_term is_usual = bit_and(bit_and(is_greater(x, -1), is_less(x, INFINITY)), is_unequal(x, 0));
  return choose(is_usual, log_of_parts(parts), special);
}

mr_term mr_math_wide_log2(mr_term x) {
  decomposition parts = decompose(x);
  mr_term f = mr_term_convert(parts.fraction, MR_F64);
  mr_term s = divide(f, add(f, 2));
  mr_term ratio = mr_polynomial_at(&mr_log2_ratio_short_polynomials, square(s));
  return multiply_add(s, ratio, mr_term_convert(parts.exponent, MR_F64));
}

// f / (2 + f).
static mr_pair long_ratio(mr_term f) {
  mr_term inverse = divide(1, add(f, 2));
  mr_term s = multiply(f, inverse);
  mr_term residual = fused_multiply_add(negate(s), f, multiply_add(s, -2, f));
  return (mr_pair){s, multiply(residual, inverse)};
}

// Exact where |large| >= |small| or `large` is zero.
static mr_pair ordered_sum(mr_term large, mr_term small) {
  mr_term sum = add(large, small);
  return (mr_pair){sum, add(subtract(large, sum), small)};
}

// 2 s^3 / 3 + s^5 P(s^2), for an `s` without a low part.
static mr_pair long_tail(mr_term s) {
  const double two_thirds_low = 3.700743415417188e-17;
  mr_pair second = mr_exact_product(s, s);
  mr_pair third = mr_exact_product(second.high, s);
  mr_term third_low = multiply_add(second.low, s, third.low);
  mr_term higher =
      multiply(second.high, mr_polynomial_at(&mr_log_ratio_long_polynomials, second.high));
  mr_pair factor = ordered_sum(constant_like(s, 2.0 / 3), higher);
  mr_pair product = mr_exact_product(third.high, factor.high);
  mr_term low = multiply_add(third.high, add(factor.low, two_thirds_low), product.low);
  return (mr_pair){product.high, multiply_add(third_low, factor.high, low)};
}

mr_pair mr_math_long_log(mr_term x) {
  const double ln2_high = 0x1.62e42feep-1;
  const double ln2_low = 1.9082149292705877e-10;
  decomposition parts = decompose(x);
  mr_pair s = long_ratio(parts.fraction);
  mr_pair tail = long_tail(s.high);
  mr_pair series = ordered_sum(add(s.high, s.high), tail.high);
  mr_pair total = ordered_sum(multiply(parts.exponent, ln2_high), series.high);
  // The series has the derivative 2 / (1 - s^2), which weighs the low part of s.
  mr_term slope = multiply_add(square(s.high), multiply_add(square(s.high), 2, 2), 2);
  mr_term low = add(multiply_add(s.low, slope, tail.low), add(series.low, total.low));
  mr_pair result = ordered_sum(total.high, multiply_add(parts.exponent, ln2_low, low));
  return (mr_pair){choose(is_finite(parts.exponent), result.high, parts.exponent), result.low};
}

// log(1 + excess), or for a huge `x`, where the excess would have overflowed, log(2 x).
static mr_term log1p_or_log_of_double(mr_term excess, mr_term x) {
  mr_term is_huge = is_greater(x, 0x1p60);
  return add(mr_math_log1p(choose(is_huge, x, excess)),
             choose(is_huge, constant_like(x, M_LN2), 0));
}

mr_term mr_math_asinh(mr_term x) {
  mr_term magnitude = absolute(x);
  mr_term root = square_root(multiply_add(x, x, 1));
  mr_term excess = add(magnitude, divide(square(x), add(root, 1)));
  return mr_flip_sign(log1p_or_log_of_double(excess, magnitude), x);
}

mr_term mr_math_acosh(mr_term x) {
  mr_term above_one = subtract(x, 1);
  mr_term root = square_root(multiply_add(above_one, above_one, add(above_one, above_one)));
  return choose(is_less(x, 1), NAN, log1p_or_log_of_double(add(above_one, root), x));
}

mr_term mr_math_atanh(mr_term x) {
  mr_term magnitude = absolute(x);
  mr_term twice = add(magnitude, magnitude);
  mr_term ratio = divide(twice, subtract(1, magnitude));
  // For small arguments this form keeps the division's error out of the leading term.
  mr_term excess = choose(is_less(magnitude, 0.5), multiply_add(ratio, magnitude, twice), ratio);
  return mr_flip_sign(multiply(mr_math_log1p(excess), 0.5), x);
}
