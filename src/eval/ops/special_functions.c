#include "eval/ops/special_functions.h"

#include <math.h>
#include <stdbool.h>

#include "base/macros.h"

// B(2), B(4), ... With arguments from ASYMPTOTIC_START on, these terms exhaust a long double.
static const long double bernoulli[] = {1.0L / 6,  -1.0L / 30,     1.0L / 42, -1.0L / 30,
                                        5.0L / 66, -691.0L / 2730, 7.0L / 6,  -3617.0L / 510};
enum { ASYMPTOTIC_START = 30 };

static bool is_pole(long double x) {
  return x <= 0 && x == floorl(x);
}

long double mr_reference_bessel_i1e(long double x) {
  long double magnitude = fabsl(x);
  long double term = 1;
  long double sum = 0;
  if (magnitude < ASYMPTOTIC_START) {
    for (int k = 1; sum + term != sum; k++) {
      sum += term;
      term *= x * x / (4.0L * k * (k + 1));
    }
    return sum * x / 2 * expl(-magnitude);
  }
  for (int k = 1; k < ASYMPTOTIC_START; k++) {
    sum += term;
    term *= ((2.0L * k - 1) * (2 * k - 1) - 4) / (8 * k * magnitude);
  }
  return copysignl(sum / sqrtl(2 * M_PIl * magnitude), x);
}

long double mr_reference_digamma(long double x) {
  if (is_pole(x)) return x == 0 ? -1 / x : NAN;
  if (x < 0) return mr_reference_digamma(1 - x) - M_PIl / tanl(M_PIl * (x - roundl(x)));
  long double sum = 0;
  while (x < ASYMPTOTIC_START) sum -= 1 / x++;
  long double power = 1;
  for (size_t k = 0; k < MR_COUNT_OF(bernoulli); k++) {
    power /= x * x;
    sum -= bernoulli[k] * power / (2 * (k + 1));
  }
  return sum + logl(x) - 1 / (2 * x);
}

// Newton's method. In the tail it solves for log(erfc), which is nearly a parabola.
long double mr_reference_erf_inv(long double x) {
  long double magnitude = fabsl(x);
  if (!(magnitude < 1)) return magnitude == 1 ? x * INFINITY : NAN;
  bool is_tail = magnitude > 0.5L;
  long double root = is_tail ? sqrtl(-logl(1 - magnitude)) : magnitude;
  for (int i = 0; i < 7; i++) {
    long double slope = M_2_SQRTPIl * expl(-root * root);
    long double tail = erfcl(root);
    root += (is_tail ? logl(tail / (1 - magnitude)) * tail : magnitude - erfl(root)) / slope;
  }
  return copysignl(root, x);
}

// The Euler-Maclaurin sum of (q + k)^-s over k >= 0, for q > 0.
static long double zeta_of_positive(long double s, long double q) {
  long double sum = 0;
  for (int k = 0; k < 2 * ASYMPTOTIC_START; k++) sum += powl(q++, -s);
  long double power = powl(q, -s);
  if (power == 0) return sum;
  sum += power * q / (s - 1) + power / 2;
  long double factor = power * s / (2 * q);
  for (int k = 1; k <= (int)MR_COUNT_OF(bernoulli); k++) {
    sum += bernoulli[k - 1] * factor;
    factor *= (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * q * q);
  }
  return sum;
}

long double mr_reference_zeta(long double s, long double q) {
  if (s == 1) return INFINITY;
  if (!(s > 1) || isnan(q)) return NAN;
  if (q > 0) return zeta_of_positive(s, q);
  if (s != floorl(s)) return NAN;
  bool is_even = fmodl(s, 2) == 0;
  if (is_pole(q)) return is_even ? INFINITY : NAN;
  // The terms with negative bases are the difference of two sums with positive ones.
  long double fraction = q - floorl(q);
  long double mirrored = zeta_of_positive(s, 1 - fraction) - zeta_of_positive(s, 1 - q);
  return zeta_of_positive(s, fraction) + (is_even ? mirrored : -mirrored);
}

long double mr_reference_polygamma(long double order, long double x) {
  if (order == 0) return mr_reference_digamma(x);
  if (order < 0 || order != floorl(order)) return NAN;
  long double sign = fmodl(order, 2) == 0 ? -1 : 1;
  return sign * tgammal(order + 1) * mr_reference_zeta(order + 1, x);
}
