#include "support/ulp.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/test.h"

double mr_test_ulp_error(mr_element_type type, double actual, long double exact,
                         long double least_scale) {
  if (isnan(actual) || isnan(exact)) return isnan(actual) && isnan(exact) ? 0 : INFINITY;
  if (actual == exact) return 0;
  const mr_element_traits *format = mr_traits(type);
  long double value = actual;
  if (isinf(actual) || fabsl(exact) > 0x1p127) {
    long double limit = ldexpl(1, format->exponent_bias + 1);
    exact = fmaxl(-limit, fminl(exact, limit));
    value = fmaxl(-limit, fminl(value, limit));
    least_scale = fminl(least_scale, limit);
  }
  long double scale = fabsl(exact) < least_scale ? least_scale : exact;
  int exponent = (int)mr_max(ilogbl(scale), 1 - format->exponent_bias);
  exponent = (int)mr_min(exponent, format->exponent_bias);
  return (double)ldexpl(fabsl(value - exact), format->mantissa_bits - exponent);
}

double mr_test_documented_bound(mr_opcode opcode, mr_element_type type) {
  char start[64];
  snprintf(start, sizeof start, "| `%s` |", strchr(mr_opcode_name(opcode), '.') + 1);
  FILE *page = fopen("docs/numerics.md", "r");
  assert_non_null(page);
  char line[512];
  bool is_found = false;
  while (!is_found && fgets(line, sizeof line, page)) {
    is_found = strncmp(line, start, strlen(start)) == 0;
  }
  fclose(page);
  if (!is_found) fail_msg("docs/numerics.md has no row for %s", mr_opcode_name(opcode));
  const char *cell = line + strlen(start);
  int column = mr_is_complex(type) ? 2 : type == MR_F64;
  for (int i = 0; i < column; i++) cell = strchr(cell, '|') + 1;
  return strtod(cell, NULL);
}

double mr_test_edge_value(mr_element_type type, int index) {
  uint64_t one = mr_float_encode(type, 1);
  uint64_t infinity = mr_float_encode(type, INFINITY);
  const double magnitudes[MR_TEST_EDGE_COUNT / 2] = {
      0,
      mr_float_decode(type, 1),
      ldexp(1, 1 - mr_traits(type)->exponent_bias),
      0x1p-70,
      0.5,
      mr_float_decode(type, one - 1),
      1,
      mr_float_decode(type, one + 1),
      1.5,
      2,
      3,
      ldexp(1, mr_traits(type)->mantissa_bits) + 1,
      0x1p70,
      mr_float_decode(type, infinity - 1),
      INFINITY,
      NAN,
  };
  return index % 2 ? -magnitudes[index / 2] : magnitudes[index / 2];
}

double mr_test_random_real(mr_element_type type, uint64_t *seed) {
  uint64_t bits = mr_test_random(seed);
  double unit = (double)(int64_t)bits * 0x1p-63;
  int64_t kind = mr_test_random_between(seed, 0, 7);
  if (kind < 4) return mr_float_decode(type, bits);
  double value = ldexp(unit, (int)mr_test_random_between(seed, -1, kind == 4 ? 10 : 4));
  if (kind == 7)
    value = copysign(1, unit) + ldexp(value, (int)mr_test_random_between(seed, -55, -4));
  return mr_float_decode(type, mr_float_encode(type, value));
}
