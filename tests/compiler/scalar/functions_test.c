// Holds each real function to its bound in docs/numerics.md, against long double.
//
// With MESHRUN_EXHAUSTIVE set to an op's name or to "all", f32 is tried on every bit pattern.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/elementwise.h"
#include "support/test.h"
#include "support/ulp.h"

enum { BATCH = 1 << 12, STRIDED_BATCHES = 32, RANDOM_BATCHES = 8 };

static long double exact_logistic(long double x) {
  return 1 / (1 + expl(-x));
}

static long double exact_rsqrt(long double x) {
  return 1 / sqrtl(x);
}

static long double exact_erf_inv(long double x) {
  long double target = fabsl(x);
  if (!(target < 1)) return target == 1 ? x * INFINITY : NAN;
  long double y = sqrtl(-log1pl(-target * target));
  for (int step = 0; step < 30; step++) {
    long double miss = target < 0.5 ? erfl(y) - target : 1 - target - erfcl(y);
    long double newton = miss * expl(y * y) / M_2_SQRTPIl;
    y -= newton / (1 + y * newton);  // Halley's method.
    if (fabsl(newton) <= y * 0x1p-40) break;
  }
  return copysignl(y, x);
}

static long double exact_digamma(long double x) {
  if (x == 0) return -1 / x;
  if (x < 0) {
    long double offset = x - roundl(x);
    return offset == 0 ? NAN : exact_digamma(1 - x) - M_PIl / tanl(M_PIl * offset);
  }
  long double steps = 0;
  int count = x < 64 ? 64 : 0;
  for (int k = count - 1; k >= 0; k--) steps += 1 / (x + k);
  long double v = 1 / (x + count);
  long double w = v * v;
  long double series = 1.0L / 120 - w * (1.0L / 252 - w * (1.0L / 240 - w / 132));
  return logl(x + count) - steps - v / 2 - w * (1.0L / 12 - w * series);
}

static long double exact_bessel_i1e(long double x) {
  long double size = fabsl(x);
  bool is_small = size < 30;
  long double term = is_small ? size / 2 * expl(-size) : 1 / sqrtl(2 * M_PIl * size);
  long double sum = term;
  for (int k = 1; fabsl(term) > sum * 0x1p-66; k++) {
    term *= is_small ? size * size / (4 * k * (k + 1))
                     : ((2 * k - 1) * (2 * k - 1) - 4) / (8 * k * size);
    sum += term;
  }
  return copysignl(sum, x);
}

// These give the magnitude below which the documented error is absolute.
static long double logistic_scale(mr_element_type type, long double x) {
  long double least_normal = ldexpl(1, 1 - mr_traits(type)->exponent_bias);
  return exact_logistic(x) < least_normal ? ldexpl(least_normal, mr_traits(type)->mantissa_bits)
                                          : 0;
}

static long double lgamma_scale(mr_element_type type, long double x) {
  (void)type;
  return x < 0 ? fmaxl(1, lgammal(-x)) : 0;
}

static long double digamma_scale(mr_element_type type, long double x) {
  (void)type;
  return x < 0 ? fmaxl(1, logl(1 - x)) : fabsl(x - 1.46L) < 0.05 ? 0x1p-6 : 0;
}

typedef struct function {
  mr_opcode opcode;
  long double (*unary)(long double x);
  long double (*binary)(long double x, long double y);
  long double (*least_scale)(mr_element_type type, long double x);
} function;

static const function functions[] = {
    {MR_OP_ACOS, acosl},
    {MR_OP_ACOSH, acoshl},
    {MR_OP_ASIN, asinl},
    {MR_OP_ASINH, asinhl},
    {MR_OP_ATAN, atanl},
    {MR_OP_ATAN2, .binary = atan2l},
    {MR_OP_ATANH, atanhl},
    {MR_OP_BESSEL_I1E, exact_bessel_i1e},
    {MR_OP_CBRT, cbrtl},
    {MR_OP_COSH, coshl},
    {MR_OP_COSINE, cosl},
    {MR_OP_DIGAMMA, exact_digamma, .least_scale = digamma_scale},
    {MR_OP_ERF, erfl},
    {MR_OP_ERF_INV, exact_erf_inv},
    {MR_OP_ERFC, erfcl},
    {MR_OP_EXP2, exp2l},
    {MR_OP_EXPONENTIAL, expl},
    {MR_OP_EXPONENTIAL_MINUS_ONE, expm1l},
    {MR_OP_LGAMMA, lgammal, .least_scale = lgamma_scale},
    {MR_OP_LOG, logl},
    {MR_OP_LOG2, log2l},
    {MR_OP_LOG_PLUS_ONE, log1pl},
    {MR_OP_LOGISTIC, exact_logistic, .least_scale = logistic_scale},
    {MR_OP_POWER, .binary = powl},
    {MR_OP_REMAINDER, .binary = fmodl},
    {MR_OP_ROUND_NEAREST_AFZ, roundl},
    {MR_OP_RSQRT, exact_rsqrt},
    {MR_OP_SINE, sinl},
    {MR_OP_SINH, sinhl},
    {MR_OP_SQRT, sqrtl},
    {MR_OP_TAN, tanl},
    {MR_OP_TANH, tanhl},
};

typedef struct trial {
  const function *function;
  mr_element_type type;
  mr_test_kernel *kernel;
  double x[BATCH];  // Room for either type.
  double y[BATCH];
  double result[BATCH];
  double worst;
  double worst_x;
  double worst_y;
} trial;

static void set(const trial *run, void *array, int index, double value) {
  mr_store_bits(run->type, array, index, mr_float_encode(run->type, value));
}

static void measure_batch(trial *run) {
  mr_test_kernel_run(run->kernel, (const void *[]){run->x, run->y}, run->result);
  const function *tried = run->function;
  for (int i = 0; i < BATCH; i++) {
    double x = mr_load_real(run->type, run->x, i);
    double y = mr_load_real(run->type, run->y, i);
    double actual = mr_load_real(run->type, run->result, i);
    long double exact = tried->unary ? tried->unary(x) : tried->binary(x, y);
    long double scale = tried->least_scale ? tried->least_scale(run->type, x) : 0;
    double error = mr_test_ulp_error(run->type, actual, exact, scale);
    if (exact == 0 && (actual != 0 || !signbit(actual) != !signbit(exact))) error = INFINITY;
    if (error <= run->worst) continue;
    run->worst = error;
    run->worst_x = x;
    run->worst_y = y;
  }
}

static void measure_edges(trial *run) {
  for (int i = 0; i < BATCH; i++) {
    set(run, run->x, i, mr_test_edge_value(run->type, i % MR_TEST_EDGE_COUNT));
    set(run, run->y, i, mr_test_edge_value(run->type, i / MR_TEST_EDGE_COUNT % MR_TEST_EDGE_COUNT));
  }
  measure_batch(run);
}

// An exponent that takes `x` anywhere in the range of results, which few random ones do.
static double telling_exponent(mr_element_type type, double x, uint64_t *seed) {
  double share = (double)(int64_t)mr_test_random(seed) * 0x1p-63;
  double exponent = share * 1.2 * mr_traits(type)->exponent_bias / log2(fabs(x));
  return x < 0 ? round(exponent) : exponent;
}

static void measure_random(trial *run, uint64_t *seed) {
  for (int i = 0; i < BATCH; i++) {
    double x = mr_test_random_real(run->type, seed);
    bool is_aimed = run->function->opcode == MR_OP_POWER && i % 2;
    double y =
        is_aimed ? telling_exponent(run->type, x, seed) : mr_test_random_real(run->type, seed);
    set(run, run->x, i, x);
    set(run, run->y, i, y);
  }
  measure_batch(run);
}

// One f32 from each of the equal runs into which the batches divide all bit patterns.
static void measure_stride(trial *run, int64_t batch_count, uint64_t *seed) {
  uint64_t stride = ((uint64_t)1 << 32) / BATCH / (uint64_t)batch_count;
  for (int64_t batch = 0; batch < batch_count; batch++) {
    for (int i = 0; i < BATCH; i++) {
      uint64_t bits = (uint64_t)(batch * BATCH + i) * stride + mr_test_random(seed) % stride;
      mr_store_bits(MR_F32, run->x, i, bits);
    }
    measure_batch(run);
  }
}

static bool is_exhaustive(const function *tried) {
  const char *wanted = getenv("MESHRUN_EXHAUSTIVE");
  const char *name = strchr(mr_opcode_name(tried->opcode), '.') + 1;
  return wanted && (strcmp(wanted, "all") == 0 || strcmp(wanted, name) == 0);
}

static bool is_within_bound(const trial *run) {
  double bound = mr_test_documented_bound(run->function->opcode, run->type);
  printf("%s %s: %.2f ULP of %g, at (%.17g, %.17g)\n", mr_opcode_name(run->function->opcode),
         mr_element_type_name(run->type), run->worst, bound, run->worst_x, run->worst_y);
  return run->worst <= bound;
}

static void check_functions(mr_arena *arena, mr_element_type type) {
  trial *run = MR_NEW(arena, trial);
  int failure_count = 0;
  for (size_t i = 0; i < MR_COUNT_OF(functions); i++) {
    const function *tried = &functions[i];
    mr_test_op op = {tried->opcode, type, type, tried->unary ? 1 : 2};
    *run = (trial){tried, type, mr_test_kernel_create(arena, op, BATCH)};
    uint64_t seed = i;
    measure_edges(run);
    for (int batch = 0; batch < RANDOM_BATCHES; batch++) measure_random(run, &seed);
    int64_t batch_count = is_exhaustive(tried) ? ((int64_t)1 << 32) / BATCH : STRIDED_BATCHES;
    if (type == MR_F32) measure_stride(run, batch_count, &seed);
    failure_count += !is_within_bound(run);
  }
  assert_int_equal(failure_count, 0);
}

static void test_f32_functions(mr_arena *arena) {
  check_functions(arena, MR_F32);
}

static void test_f64_functions(mr_arena *arena) {
  check_functions(arena, MR_F64);
}

static void test_powers_with_constant_exponents(mr_arena *arena) {
  static const double exponents[] = {0, 1, 2, 3, 4, 5, -1, -2, 0.5, -0.5, 1.5, 0.25};
  static const function power = {MR_OP_POWER, .binary = powl};
  trial *run = MR_NEW(arena, trial);
  uint64_t seed = 1;
  for (size_t i = 0; i < 2 * MR_COUNT_OF(exponents); i++) {
    mr_element_type type = i % 2 ? MR_F64 : MR_F32;
    *run = (trial){&power, type};
    for (int k = 0; k < BATCH; k++) {
      set(run, run->x, k,
          k < MR_TEST_EDGE_COUNT ? mr_test_edge_value(type, k) : mr_test_random_real(type, &seed));
      set(run, run->y, k, exponents[i / 2]);
    }
    mr_test_op op = {MR_OP_POWER, type, type, 2, .last_constant = run->y};
    run->kernel = mr_test_kernel_create(arena, op, BATCH);
    measure_batch(run);
    assert_true(is_within_bound(run));
  }
}

static void test_exact_values(mr_arena *arena) {
  static const struct {
    mr_opcode opcode;
    double x, y, expected;
  } cases[] = {
      {MR_OP_EXPONENTIAL, 0, 0, 1}, {MR_OP_COSINE, 0, 0, 1},     {MR_OP_COSH, 0, 0, 1},
      {MR_OP_ERFC, 0, 0, 1},        {MR_OP_LOGISTIC, 0, 0, 0.5}, {MR_OP_LOGISTIC, 50, 0, 1},
      {MR_OP_TANH, 30, 0, 1},       {MR_OP_ERF, -9, 0, -1},      {MR_OP_EXP2, 13, 0, 8192},
      {MR_OP_LOG2, 8192, 0, 13},    {MR_OP_CBRT, -27, 0, -3},    {MR_OP_POWER, 2, -7, 0x1p-7},
      {MR_OP_POWER, 10, 3, 1000},   {MR_OP_POWER, -3, 5, -243},  {MR_OP_POWER, 81, 0.25, 3},
      {MR_OP_POWER, 7, 1, 7},       {MR_OP_POWER, 5, 2, 25},     {MR_OP_POWER, 10, 10, 1e10},
  };
  for (size_t i = 0; i < 2 * MR_COUNT_OF(cases); i++) {
    mr_element_type type = i % 2 ? MR_F64 : MR_F32;
    mr_opcode opcode = cases[i / 2].opcode;
    uint64_t x = mr_float_encode(type, cases[i / 2].x);
    uint64_t y = mr_float_encode(type, cases[i / 2].y);
    mr_test_op op = {opcode, type, type, opcode == MR_OP_POWER ? 2 : 1};
    double actual = mr_load_real(type, mr_test_apply(arena, op, 1, (const void *[]){&x, &y}), 0);
    if (actual != cases[i / 2].expected) fail_msg("case %zu gave %.17g", i / 2, actual);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_f32_functions),
      arena_test(test_f64_functions),
      arena_test(test_powers_with_constant_exponents),
      arena_test(test_exact_values),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
