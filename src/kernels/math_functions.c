#include "kernels/math_functions.h"

#include <stdbool.h>

#include "base/macros.h"

const double mr_bernoulli_ratios[MR_BERNOULLI_COUNT] = {
    1.0 / 12,
    -1.0 / 720,
    1.0 / 30240,
    -1.0 / 1209600,
    1.0 / 47900160,
    -691.0 / 1307674368000,
    1.0 / 74724249600,
    -3617.0 / 10670622842880000.0,
    43867.0 / 5109094217170944000.0,
    -174611.0 / 802857662698291200000.0,
};

static bool is_whole(double x) {
  return x == floor(x);
}

// The exponents of the first polygamma functions need no call of pow.
static double inverse_power(double base, double exponent) {
  if (exponent == 2) return 1 / (base * base);
  if (exponent == 3) return 1 / (base * base * base);
  return pow(base, -exponent);
}

// The Euler-Maclaurin formula, for an offset that is large beside the exponent.
static double zeta_tail(double exponent, double offset) {
  double inverse_square = 1 / (offset * offset);
  double factor = exponent * inverse_square;
  double series = 0;
  for (size_t k = 0; k < MR_COUNT_OF(mr_bernoulli_ratios); k++) {
    series += mr_bernoulli_ratios[k] * factor;
    double next = exponent + 2 * (double)k + 1;
    factor *= next * (next + 1) * inverse_square;
  }
  double leading = inverse_power(offset, exponent - 1);
  return leading == 0 ? 0 : leading * (1 / (exponent - 1) + (0.5 / offset + series));
}

static double zeta_of_positive(double exponent, double offset) {
  // Below the bound each term is under half of the one before, or there are few of them.
  double sum = 0;
  while (offset < 9 + exponent) {
    double term = inverse_power(offset, exponent);
    if (term <= sum * 0x1p-56) return sum;
    sum += term;
    if (offset + 1 == offset) return sum;
    offset += 1;
  }
  return sum + zeta_tail(exponent, offset);
}

double mr_hurwitz_zeta(double exponent, double offset) {
  if (exponent == 1) return INFINITY;
  if (!(exponent > 1) || isnan(offset)) return NAN;
  if (offset > 0) return zeta_of_positive(exponent, offset);
  if (!is_whole(exponent)) return NAN;
  bool is_even = is_whole(exponent / 2);
  if (is_whole(offset)) return is_even ? INFINITY : NAN;
  // The terms with negative bases are the difference of two sums over positive ones.
  double negative =
      zeta_of_positive(exponent, ceil(offset) - offset) - zeta_of_positive(exponent, 1 - offset);
  return zeta_of_positive(exponent, offset - floor(offset)) + (is_even ? negative : -negative);
}

double mr_higher_polygamma(double order, double x) {
  if (!(order > 0) || !is_whole(order)) return NAN;
  double factorial = order <= 2 ? order : tgamma(order + 1);
  return (is_whole(order / 2) ? -factorial : factorial) * mr_hurwitz_zeta(order + 1, x);
}
