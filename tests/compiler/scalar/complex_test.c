// Holds each complex function to its bound in docs/numerics.md, against long double.
#include <complex.h>
#include <math.h>
#include <stdio.h>

#include "support/elementwise.h"
#include "support/test.h"
#include "support/ulp.h"

enum { COUNT = 8192 };

typedef long double complex number;

// glibc hides CMPLXL from Clang.
static number make_number(long double real, long double imaginary) {
  return __builtin_complex(real, imaginary);
}

// XLA puts -0 on the side of +0 for the cuts of the square root and of the functions below.
static number above_cut(number z) {
  return make_number(creall(z), cimagl(z) + 0);
}

static number exact_sqrt(number z) {
  return csqrtl(above_cut(z));
}

static number exact_acos(number z) {
  return cacosl(above_cut(z));
}

static number exact_acosh(number z) {
  return cacoshl(above_cut(z));
}

static number exact_asin(number z) {
  return casinl(above_cut(z));
}

static number exact_asinh(number z) {
  return casinhl(make_number(creall(z) + 0, cimagl(z)));
}

static number exact_abs(number z) {
  return cabsl(z);
}

static number exact_sign(number z) {
  return z == 0 ? z : z / cabsl(z);
}

static number exact_square(number z) {
  return make_number((creall(z) - cimagl(z)) * (creall(z) + cimagl(z)), 2 * creall(z) * cimagl(z));
}

static number exact_rsqrt(number z) {
  return 1 / csqrtl(z);
}

static number exact_cbrt(number z) {
  return cbrtl(cabsl(z)) * cexpl(make_number(0, cargl(z) / 3));
}

static number exact_expm1(number z) {
  return cabsl(z) < 1 ? 2 * cexpl(z / 2) * csinhl(z / 2) : cexpl(z) - 1;
}

static number exact_log1p(number z) {
  return cabsl(z) < 0.5 ? 2 * catanhl(z / (2 + z)) : clogl(make_number(1 + creall(z), cimagl(z)));
}

static number exact_quotient(number z, number w) {
  return z / w;
}

typedef struct function {
  mr_opcode opcode;
  number (*unary)(number z);
  number (*binary)(number z, number w);
  bool is_by_part;  // Each part has its own last place, not that of the modulus.
} function;

static const function functions[] = {
    {MR_OP_ABS, exact_abs},
    {MR_OP_ACOS, exact_acos, .is_by_part = true},
    {MR_OP_ACOSH, exact_acosh, .is_by_part = true},
    {MR_OP_ASIN, exact_asin, .is_by_part = true},
    {MR_OP_ASINH, exact_asinh, .is_by_part = true},
    {MR_OP_ATAN, catanl, .is_by_part = true},
    {MR_OP_ATANH, catanhl, .is_by_part = true},
    {MR_OP_CBRT, exact_cbrt},
    {MR_OP_COSH, ccoshl, .is_by_part = true},
    {MR_OP_COSINE, ccosl, .is_by_part = true},
    {MR_OP_DIVIDE, .binary = exact_quotient},
    {MR_OP_EXPONENTIAL, cexpl, .is_by_part = true},
    {MR_OP_EXPONENTIAL_MINUS_ONE, exact_expm1},
    {MR_OP_LOG, clogl, .is_by_part = true},
    {MR_OP_LOG_PLUS_ONE, exact_log1p},
    {MR_OP_RSQRT, exact_rsqrt},
    {MR_OP_SIGN, exact_sign},
    {MR_OP_SINE, csinl, .is_by_part = true},
    {MR_OP_SINH, csinhl, .is_by_part = true},
    {MR_OP_SQRT, exact_sqrt, .is_by_part = true},
    {MR_OP_SQUARE, exact_square, .is_by_part = true},
    {MR_OP_TAN, ctanl},
    {MR_OP_TANH, ctanhl},
};

static number load(mr_element_type type, const void *array, int index) {
  if (!mr_is_complex(type)) return mr_load_real(type, array, index);
  mr_element_type part = mr_real_type(type);
  return make_number(mr_load_real(part, array, 2 * index),
                     mr_load_real(part, array, 2 * index + 1));
}

// Finite numbers: first every pair of edge values, then random ones.
static void *make_operand(mr_arena *arena, mr_element_type type, uint64_t *seed) {
  mr_element_type part = mr_real_type(type);
  void *array = mr_arena_allocate(arena, COUNT, mr_element_type_size(type));
  for (int i = 0; i < 2 * COUNT; i++) {
    int edge = i % 2 ? i / 2 % MR_TEST_EDGE_COUNT : i / 2 / MR_TEST_EDGE_COUNT;
    double value =
        i / 2 < MR_TEST_EDGE_COUNT * MR_TEST_EDGE_COUNT ? mr_test_edge_value(part, edge) : NAN;
    while (!isfinite(value)) value = mr_test_random_real(part, seed);
    mr_store_bits(part, array, i, mr_float_encode(part, value));
  }
  return array;
}

static double error_of(const function *tried, mr_element_type part, number actual, number exact) {
  long double scale = tried->is_by_part ? 0 : cabsl(exact);
  return fmax(mr_test_ulp_error(part, (double)creall(actual), creall(exact), scale),
              mr_test_ulp_error(part, (double)cimagl(actual), cimagl(exact), scale));
}

// The bound on division leaves out these operands.
static bool is_extreme(mr_element_type type, number z) {
  int bias = mr_traits(mr_real_type(type))->exponent_bias;
  return cabsl(z) >= ldexpl(1, bias) || cabsl(z) < ldexpl(1, 2 - bias);
}

static bool is_within_bound(mr_arena *arena, const function *tried, mr_element_type type) {
  uint64_t seed = tried->opcode;
  const void *operands[] = {make_operand(arena, type, &seed), make_operand(arena, type, &seed)};
  mr_element_type result_type = tried->opcode == MR_OP_ABS ? mr_real_type(type) : type;
  mr_test_op op = {tried->opcode, type, result_type, tried->unary ? 1 : 2};
  const void *results = mr_test_apply(arena, op, COUNT, operands);
  double worst = 0;
  number worst_z = 0;
  for (int i = 0; i < COUNT; i++) {
    number z = load(type, operands[0], i);
    number w = load(type, operands[1], i);
    if (tried->binary && (is_extreme(type, z) || is_extreme(type, w))) continue;
    number exact = tried->unary ? tried->unary(z) : tried->binary(z, w);
    if (isnan(creall(exact)) || isnan(cimagl(exact))) continue;  // At a pole.
    double error = error_of(tried, mr_real_type(type), load(result_type, results, i), exact);
    if (error <= worst) continue;
    worst = error;
    worst_z = z;
  }
  double bound = mr_test_documented_bound(tried->opcode, type);
  printf("%s %s: %.3g ULP of %g, at (%.17Lg, %.17Lg)\n", mr_opcode_name(tried->opcode),
         mr_element_type_name(type), worst, bound, creall(worst_z), cimagl(worst_z));
  return worst <= bound;
}

static void test_functions(mr_arena *arena) {
  int failure_count = 0;
  for (size_t i = 0; i < MR_COUNT_OF(functions); i++) {
    failure_count += !is_within_bound(arena, &functions[i], MR_C64);
    failure_count += !is_within_bound(arena, &functions[i], MR_C128);
  }
  assert_int_equal(failure_count, 0);
}

static bool is_close(double actual, double expected) {
  return mr_test_ulp_error(MR_F64, actual, expected, 1) <= 16;
}

static void test_particular_values(mr_arena *arena) {
  static const struct {
    mr_opcode opcode;
    double z[2], w[2], expected[2];
  } cases[] = {
      {MR_OP_DIVIDE, {1, -2}, {0, 0}, {INFINITY, -INFINITY}},
      {MR_OP_DIVIDE, {1, 2}, {INFINITY, INFINITY}, {0, 0}},
      {MR_OP_DIVIDE, {INFINITY, INFINITY}, {1, 0}, {INFINITY, INFINITY}},
      {MR_OP_POWER, {0, 0}, {0, 0}, {1, 0}},
      {MR_OP_POWER, {0, 0}, {2, 0}, {0, 0}},
      {MR_OP_POWER, {1, 1}, {3, 0}, {-2, 2}},
      {MR_OP_POWER, {0, 1}, {0, 1}, {0.20787957635076193, 0}},
      {MR_OP_ATAN2, {1, 0}, {-1, 0}, {3 * M_PI_4, 0}},
      {MR_OP_MAXIMUM, {1, 5}, {1, 7}, {1, 7}},
      {MR_OP_MINIMUM, {1, 9}, {2, 0}, {1, 9}},
  };
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_test_op op = {cases[i].opcode, MR_C128, MR_C128, 2};
    const double *actual = mr_test_apply(arena, op, 1, (const void *[]){cases[i].z, cases[i].w});
    if (is_close(actual[0], cases[i].expected[0]) && is_close(actual[1], cases[i].expected[1]))
      continue;
    fail_msg("case %zu gave (%.17g, %.17g)", i, actual[0], actual[1]);
  }
}

static void test_product_with_conjugate_is_real(mr_arena *arena) {
  const void *operands[] = {(const float[]){0.1F, 0.7F}, (const float[]){0.1F, -0.7F}};
  mr_test_op op = {MR_OP_MULTIPLY, MR_C64, MR_C64, 2};
  const float *product = mr_test_apply(arena, op, 1, operands);
  assert_float_equal(product[0], 0.5, 1e-7);
  assert_true(product[1] == 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_functions),
      arena_test(test_particular_values),
      arena_test(test_product_with_conjugate_is_real),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
