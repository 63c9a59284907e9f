// Conversions and the ops on a float's encoding, against the plain C of base/element_type.h.
#include <math.h>

#include "support/elementwise.h"
#include "support/test.h"
#include "support/ulp.h"

static bool is_narrow_float(mr_element_type type) {
  return mr_is_float(type) && mr_traits(type)->bits < 32;
}

static int64_t code_count(mr_element_type type) {
  return (int64_t)1 << mr_traits(type)->bits;
}

static void *new_array(mr_arena *arena, mr_element_type type, int64_t count) {
  return mr_arena_allocate(arena, (size_t)count, mr_element_type_size(type));
}

static void *every_code(mr_arena *arena, mr_element_type type) {
  void *codes = new_array(arena, type, code_count(type));
  for (int64_t i = 0; i < code_count(type); i++) mr_store_bits(type, codes, i, (uint64_t)i);
  return codes;
}

static void *convert(mr_arena *arena, mr_element_type from, mr_element_type to, int64_t count,
                     const void *values) {
  return mr_test_apply(arena, (mr_test_op){MR_OP_CONVERT, from, to, 1}, count, &values);
}

static void expect_float(mr_element_type type, const void *results, int64_t index, double exact) {
  uint64_t actual = mr_load_bits(type, results, index);
  uint64_t expected = mr_float_encode(type, exact);
  if (isnan(mr_float_decode(type, actual)) && isnan(mr_float_decode(type, expected))) return;
  if (actual == expected) return;
  fail_msg("%s: element %d should be %a, and is %a", mr_element_type_name(type), (int)index, exact,
           mr_float_decode(type, actual));
}

static void test_every_narrow_float_widens_exactly(mr_arena *arena) {
  for (mr_element_type type = MR_BOOL; type < MR_ELEMENT_TYPE_COUNT; type++) {
    if (!is_narrow_float(type)) continue;
    void *wide = convert(arena, type, MR_F32, code_count(type), every_code(arena, type));
    for (int64_t i = 0; i < code_count(type); i++) {
      expect_float(MR_F32, wide, i, mr_float_decode(type, (uint64_t)i));
    }
  }
}

static double last_place(mr_element_type type, double value) {
  const mr_element_traits *format = mr_traits(type);
  double least_exponent = (format->mantissa_bits > 0) - format->exponent_bias;
  return exp2(fmax(logb(value), least_exponent) - format->mantissa_bits);
}

// Every value of `type` and every tie between two, with their neighbours in the wider type.
static void check_rounding(mr_arena *arena, mr_element_type from, mr_element_type type) {
  int64_t count = 6 * code_count(type) + MR_TEST_EDGE_COUNT;
  void *values = new_array(arena, from, count);
  int64_t filled = 0;
  for (int64_t code = 0; code < code_count(type); code++) {
    double value = mr_float_decode(type, (uint64_t)code);
    double tie = value + copysign(last_place(type, value) / 2, value);
    for (uint64_t step = 0; step < 3; step++) {
      mr_store_bits(from, values, filled++, mr_float_encode(from, value) + step - 1);
      mr_store_bits(from, values, filled++, mr_float_encode(from, tie) + step - 1);
    }
  }
  for (int i = 0; i < MR_TEST_EDGE_COUNT; i++) {
    mr_store_bits(from, values, filled++, mr_float_encode(from, mr_test_edge_value(from, i)));
  }
  void *results = convert(arena, from, type, count, values);
  for (int64_t i = 0; i < count; i++) expect_float(type, results, i, mr_load_real(from, values, i));
}

static void test_narrowing_rounds_once(mr_arena *arena) {
  for (mr_element_type type = MR_BOOL; type < MR_ELEMENT_TYPE_COUNT; type++) {
    if (!is_narrow_float(type)) continue;
    check_rounding(arena, MR_F32, type);
    check_rounding(arena, MR_F64, type);
  }
}

static void test_integers_round_once_to_bf16(mr_arena *arena) {
  const int64_t tie = (int64_t)257 << 52;
  const int64_t values[] = {tie - 1, tie, tie + 1, -tie - 1, INT64_MIN, INT64_MAX};
  const double expected[] = {0x1p60, 0x1p60, 0x1.02p60, -0x1.02p60, -0x1p63, 0x1p63};
  void *results = convert(arena, MR_I64, MR_BF16, MR_COUNT_OF(values), values);
  for (size_t i = 0; i < MR_COUNT_OF(values); i++) expect_float(MR_BF16, results, i, expected[i]);
  const uint32_t above_tie = (257U << 23) + 1;
  expect_float(MR_BF16, convert(arena, MR_U32, MR_BF16, 1, &above_tie), 0, 0x1.02p31);
}

static void check_saturation(mr_arena *arena, mr_element_type from, mr_element_type type) {
  enum { COUNT = MR_TEST_EDGE_COUNT + 6 * 65 };
  void *values = new_array(arena, from, COUNT);
  for (int i = 0; i < COUNT; i++) {
    int k = i - MR_TEST_EDGE_COUNT;
    uint64_t bits = k < 0 ? mr_float_encode(from, mr_test_edge_value(from, i))
                          : mr_float_encode(from, ldexp(k % 2 ? -1 : 1, k / 6)) + k % 6 / 2 - 1;
    mr_store_bits(from, values, i, bits);
  }
  void *results = convert(arena, from, type, COUNT, values);
  long double limit = ldexpl(1, mr_traits(type)->bits - mr_is_signed(type));
  for (int i = 0; i < COUNT; i++) {
    long double x = truncl(mr_load_real(from, values, i));
    x = isnan(x) ? 0 : fminl(fmaxl(x, mr_is_signed(type) ? -limit : 0), limit - 1);
    assert_int_equal(mr_load_integer(type, results, i), x < 0 ? (uint64_t)(int64_t)x : (uint64_t)x);
  }
}

static void test_floats_saturate_as_integers(mr_arena *arena) {
  for (mr_element_type type = MR_I2; type <= MR_U64; type++) {
    check_saturation(arena, MR_F32, type);
    check_saturation(arena, MR_F64, type);
  }
}

static void test_narrow_arithmetic_rounds_to_its_type(mr_arena *arena) {
  enum { COUNT = 2000 };
  uint64_t seed = 1;
  for (mr_element_type type = MR_BOOL; type < MR_ELEMENT_TYPE_COUNT; type++) {
    if (!is_narrow_float(type)) continue;
    void *x = new_array(arena, type, COUNT);
    void *y = new_array(arena, type, COUNT);
    for (int i = 0; i < COUNT; i++) {
      mr_store_bits(type, x, i, mr_test_random(&seed));
      mr_store_bits(type, y, i, mr_test_random(&seed));
    }
    const void *operands[] = {x, y};
    void *sums = mr_test_apply(arena, (mr_test_op){MR_OP_ADD, type, type, 2}, COUNT, operands);
    for (int i = 0; i < COUNT; i++) {
      double a = mr_load_real(type, x, i);
      double b = mr_load_real(type, y, i);
      expect_float(type, sums, i, a + b);
    }
  }
}

static void test_fma_rounds_once(mr_arena *arena) {
  // 17 * 17 lies on a tie, which an addend far below f64's last place must break.
  uint64_t factor = mr_float_encode(MR_BF16, 17);
  uint64_t addend = mr_float_encode(MR_BF16, 0x1p-100);
  mr_test_op op = {MR_OP_FMA, MR_BF16, MR_BF16, 3};
  expect_float(MR_BF16, mr_test_apply(arena, op, 1, (const void *[]){&factor, &factor, &addend}), 0,
               290);
}

static void test_next_after_steps_one_code(mr_arena *arena) {
  static const struct {
    mr_element_type type;
    double x, target, expected;
  } cases[] = {
      {MR_F32, 1, 2, 1 + 0x1p-23},
      {MR_F32, 0, -1, -0x1p-149},
      {MR_F32, -0x1p-149, 1, -0.0},
      {MR_F32, 0, -0.0, -0.0},
      {MR_F64, -1, 0, -1 + 0x1p-53},
      {MR_F64, 1, NAN, NAN},
      {MR_F16, 65504, INFINITY, INFINITY},
      {MR_F16, -INFINITY, 0, -65504},
      {MR_BF16, 1, 0, 1 - 0x1p-8},
      {MR_F8E4M3FNUZ, -0x1p-10, 1, 0},
      {MR_F8E8M0FNU, 4, 16, 8},
      {MR_F4E2M1FN, -4, -6, -6},
  };
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_element_type type = cases[i].type;
    uint64_t x = mr_float_encode(type, cases[i].x);
    uint64_t target = mr_float_encode(type, cases[i].target);
    mr_test_op op = {MR_OP_NEXT_AFTER, type, type, 2};
    expect_float(type, mr_test_apply(arena, op, 1, (const void *[]){&x, &target}), 0,
                 cases[i].expected);
  }
}

static void test_reduce_precision_acts_as_f16_without_subnormals(mr_arena *arena) {
  enum { COUNT = 4000 };
  const mr_field fields[] = {{"exponent_bits", mr_integer_attribute(arena, MR_I32, 5)},
                             {"mantissa_bits", mr_integer_attribute(arena, MR_I32, 10)}};
  mr_test_op op = {MR_OP_REDUCE_PRECISION, MR_F64, MR_F64, 1,
                   mr_dictionary_attribute(arena, 2, fields)};
  double values[COUNT];
  uint64_t seed = 1;
  for (int i = 0; i < COUNT; i++) {
    values[i] =
        i < MR_TEST_EDGE_COUNT ? mr_test_edge_value(MR_F64, i) : mr_test_random_real(MR_F64, &seed);
  }
  void *results = mr_test_apply(arena, op, COUNT, (const void *[]){values});
  for (int i = 0; i < COUNT; i++) {
    double rounded = mr_float_decode(MR_F16, mr_float_encode(MR_F16, values[i]));
    expect_float(MR_F64, results, i, fabs(rounded) < 0x1p-14 ? copysign(0, rounded) : rounded);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_every_narrow_float_widens_exactly),
      arena_test(test_narrowing_rounds_once),
      arena_test(test_integers_round_once_to_bf16),
      arena_test(test_floats_saturate_as_integers),
      arena_test(test_narrow_arithmetic_rounds_to_its_type),
      arena_test(test_fma_rounds_once),
      arena_test(test_next_after_steps_one_code),
      arena_test(test_reduce_precision_acts_as_f16_without_subnormals),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
