// The circular functions and their inverses.
#include "compiler/scalar/coefficients.h"
#include "compiler/scalar/functions.h"

// |x| = n pi/2 + r. The graph shares all of this between the sine and cosine of one argument.
typedef struct quadrant {
  mr_term number;  // An integer whose low bits are those of n.
  mr_term sine;    // Of r.
  mr_term cosine;
} quadrant;

// What pi/2 exceeds its nearest float by.
static double half_pi_low(mr_term x) {
  return by_precision(x, -4.371138828673793e-08, 6.123233995736766e-17);
}

static quadrant find_quadrant(mr_term x) {
  double anchor = ldexp(1.5, mantissa_bits_of(x));
  mr_term anchored = multiply_add(absolute(x), M_2_PI, anchor);
  mr_term n = subtract(anchored, anchor);
  mr_term r = fused_multiply_add(n, -M_PI_2, absolute(x));
  r = fused_multiply_add(n, -half_pi_low(x), r);
  r = multiply_add(n, by_precision(x, 1.7151245100058819e-15, 1.4973849048591698e-33), r);
  mr_term cosine = multiply_add(mr_polynomial_at(&mr_cos_polynomials, square(r)), square(r), 1);
  return (quadrant){mr_unsigned_bits(anchored), mr_odd_polynomial_at(&mr_sin_polynomials, r),
                    cosine};
}

// Moves a bit of the quadrant's number to the place of the sign.
static mr_term bit_as_sign(mr_term number, int bit) {
  return shift_left(number, width_of(number) - 1 - bit);
}

static mr_term is_odd(mr_term number) {
  return is_less(mr_signed_bits(bit_as_sign(number, 0)), 0);
}

// Three parts of pi/2 are too few for huge arguments, which libm takes.
static mr_term unless_huge(const char *function, mr_term x, mr_term usual) {
  mr_term is_huge = is_greater(absolute(x), by_precision(x, 0x1p17, 0x1p40));
  return mr_term_fallback(is_huge, mr_call_unary(function, x), usual);
}

mr_term mr_math_sin(mr_term x) {
  quadrant place = find_quadrant(x);
  mr_term value = choose(is_odd(place.number), place.cosine, place.sine);
  mr_term sign = bit_xor(bit_as_sign(place.number, 1), mr_unsigned_bits(x));
  return unless_huge("sin", x, mr_flip_sign(value, sign));
}

mr_term mr_math_cos(mr_term x) {
  quadrant place = find_quadrant(x);
  mr_term value = choose(is_odd(place.number), place.sine, place.cosine);
  return unless_huge("cos", x, mr_flip_sign(value, bit_as_sign(add(place.number, 1), 1)));
}

mr_term mr_math_tan(mr_term x) {
  quadrant place = find_quadrant(x);
  mr_term numerator = choose(is_odd(place.number), place.cosine, place.sine);
  mr_term denominator = choose(is_odd(place.number), place.sine, place.cosine);
  mr_term sign = bit_xor(bit_as_sign(place.number, 0), mr_unsigned_bits(x));
  return unless_huge("tan", x, mr_flip_sign(divide(numerator, denominator), sign));
}

// quarters * pi/2 - angle.
static mr_term complement(int quarters, mr_term angle) {
  return subtract(quarters * M_PI_2, subtract(angle, quarters * half_pi_low(angle)));
}

// asin(|x|) up to |x| = 1/2, and above that acos(|x|) / 2, which is asin(sqrt((1 - |x|) / 2)).
static mr_term reduced_asin(mr_term x, mr_term is_small) {
  mr_term squared = choose(is_small, square(x), multiply_add(absolute(x), -0.5, 0.5));
  mr_term sine = choose(is_small, absolute(x), square_root(squared));
  return multiply_add(multiply(sine, squared), mr_polynomial_at(&mr_asin_polynomials, squared),
                      sine);
}

mr_term mr_math_asin(mr_term x) {
  mr_term is_small = is_at_most(absolute(x), 0.5);
  mr_term angle = reduced_asin(x, is_small);
  return mr_flip_sign(choose(is_small, angle, complement(1, add(angle, angle))), x);
}

mr_term mr_math_acos(mr_term x) {
  mr_term is_small = is_at_most(absolute(x), 0.5);
  mr_term angle = reduced_asin(x, is_small);
  mr_term twice = add(angle, angle);
  mr_term near_ends = choose(is_less(x, 0), complement(2, twice), twice);
  return choose(is_small, complement(1, mr_flip_sign(angle, x)), near_ends);
}

mr_term mr_math_atan(mr_term x) {
  mr_term is_steep = is_greater(absolute(x), 1);
  mr_term slope = choose(is_steep, divide(1, absolute(x)), absolute(x));
  mr_term angle = mr_odd_polynomial_at(&mr_atan_polynomials, slope);
  return mr_flip_sign(choose(is_steep, complement(1, angle), angle), x);
}

mr_term mr_math_atan2(mr_term y, mr_term x) {
  mr_term rise = absolute(y);
  mr_term run = absolute(x);
  mr_term is_steep = is_greater(rise, run);
  mr_term slope = divide(choose(is_steep, run, rise), choose(is_steep, rise, run));
  // Two zeros have the slope 0, and two infinities 1.
  slope = choose(is_equal(rise, run), choose(is_equal(rise, 0), rise, 1), slope);
  mr_term angle = mr_odd_polynomial_at(&mr_atan_polynomials, slope);
  mr_term flat = choose(is_less(mr_signed_bits(x), 0), complement(2, angle), angle);
  return mr_flip_sign(choose(is_steep, complement(1, mr_flip_sign(angle, x)), flat), y);
}
