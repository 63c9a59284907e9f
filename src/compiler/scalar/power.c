// Powers and roots.
#include "compiler/scalar/functions.h"

mr_term mr_math_rsqrt(mr_term x) {
  return divide(1, square_root(x));
}

// Unlike the root, a power gives +0 for -0 and infinity for minus infinity.
static mr_term power_of_one_half(mr_term x) {
  return choose(is_equal(x, -INFINITY), INFINITY, absolute(square_root(x)));
}

// The node is NULL unless a few operations give the power within the general formula's bound.
static mr_term simple_power(mr_term x, double exponent) {
  if (exponent == 0) return constant_like(x, 1);
  if (exponent == 1) return x;
  if (exponent == 2) return square(x);
  if (exponent == 3) return multiply(square(x), x);
  if (exponent == 4) return square(square(x));
  if (exponent == -1) return divide(1, x);
  if (exponent == -2) return square(divide(1, x));
  if (exponent == 0.5) return power_of_one_half(x);
  if (exponent == -0.5) return divide(1, power_of_one_half(x));
  if (exponent == 1.5) return multiply(absolute(x), power_of_one_half(x));
  return (mr_term){0};
}

static mr_term power_of_magnitude(mr_term magnitude, mr_term y) {
  if (type_of(y) == MR_F32) {
    return mr_math_exp2_to_f32(multiply(mr_math_wide_log2(magnitude), mr_term_convert(y, MR_F64)));
  }
  mr_pair logarithm = mr_math_long_log(magnitude);
  mr_pair product = mr_exact_product(logarithm.high, y);
  product.low = multiply_add(logarithm.low, y, product.low);
  return mr_math_scaled_exp(constant_like(y, 1), product);
}

static mr_term is_whole(mr_term x) {
  return is_equal(round_even(x), x);
}

mr_term mr_math_pow(mr_term x, mr_term y) {
  if (mr_node_is_constant(y.node)) {
    mr_term simple = simple_power(x, mr_node_real_value(y.node));
    if (simple.node) return simple;
  }
  mr_term result = power_of_magnitude(absolute(x), y);
  mr_term is_one = bit_or(is_equal(y, 0), is_equal(x, 1));
  is_one = bit_or(is_one, bit_and(is_equal(x, -1), is_whole(y)));
  result = choose(is_one, 1, result);
  mr_term is_odd = bit_and(is_whole(y), is_not(is_whole(multiply(y, 0.5))));
  result = choose(is_odd, mr_flip_sign(result, x), result);
  mr_term is_finite_negative = bit_and(is_less(x, 0), is_greater(x, -INFINITY));
  return choose(bit_and(is_finite_negative, is_not(is_whole(y))), NAN, result);
}

mr_term mr_math_cbrt(mr_term x) {
  mr_term magnitude = absolute(x);
  mr_term guess = mr_math_exp2(multiply(mr_math_log2(magnitude), 1.0 / 3));
  // One step of Newton's method removes the error that the logarithm's rounding caused.
  mr_term excess = subtract(guess, divide(magnitude, square(guess)));
  mr_term root = mr_flip_sign(multiply_add(excess, -1.0 / 3, guess), x);
  return choose(bit_and(is_finite(x), is_unequal(x, 0)), root, x);
}
