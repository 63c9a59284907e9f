#include <math.h>

#include "support/sequences.h"

static mr_element_type type_of(mr_scan_kind kind, int64_t size) {
  bool is_real = kind == MR_SCAN_REAL_SUM || kind == MR_SCAN_REAL_PRODUCT;
  return mr_element_type_of(is_real ? MR_KIND_FLOAT : MR_KIND_SIGNED, (int)size * 8);
}

// Real elements are chosen so that any order of combining them is exact.
static uint64_t make_element(mr_scan_kind kind, mr_element_type type, int64_t index,
                             uint64_t *seed) {
  uint64_t random = mr_test_random(seed);
  if (kind == MR_SCAN_REAL_SUM) return mr_float_encode(type, (double)(random % 9) - 4);
  if (kind != MR_SCAN_REAL_PRODUCT) return random | 1;
  return mr_float_encode(type, (index % 2 ? 2 : 0.5) * (random % 2 ? 1 : -1));
}

static void scan_plainly(mr_scan_kind kind, mr_element_type type, const void *source, void *result,
                         int64_t count, int64_t length) {
  for (int64_t i = 0; i < count; i++) {
    uint64_t bits = mr_load_bits(type, source, i);
    if (i % length && mr_is_float(type)) {
      double a = mr_load_real(type, result, i - 1);
      double b = mr_load_real(type, source, i);
      bits = mr_float_encode(type, kind == MR_SCAN_REAL_SUM ? a + b : a * b);
    } else if (i % length) {
      int64_t a = mr_load_integer(type, result, i - 1);
      bits = kind == MR_SCAN_INTEGER_SUM ? bits + (uint64_t)a : bits * (uint64_t)a;
      if (kind == MR_SCAN_SIGNED_MAXIMUM)
        bits = (uint64_t)mr_max(a, mr_load_integer(type, source, i));
    }
    mr_store_bits(type, result, i, bits);
  }
}

static void check_builds(mr_arena *arena, mr_scan_kind kind, int64_t size, int64_t length) {
  mr_element_type type = type_of(kind, size);
  size_t byte_size = (size_t)(2 * length * size);
  void *source = mr_test_scratch(arena, byte_size);
  uint64_t seed = (uint64_t)length;
  for (int64_t i = 0; i < 2 * length; i++) {
    mr_store_bits(type, source, i, make_element(kind, type, i, &seed));
  }
  void *expected = mr_test_scratch(arena, byte_size);
  scan_plainly(kind, type, source, expected, 2 * length, length);
  const mr_sequence_functions *build = NULL;
  for (int i = 0; (build = mr_test_sequence_build(i, size)); i++) {
    void *result = mr_test_scratch(arena, byte_size);
    build->scans[kind].scan(source, result, 2, length, NULL);
    assert_memory_equal(result, expected, byte_size);
  }
}

static void test_every_build_scans_every_length(mr_arena *arena) {
  for (mr_scan_kind kind = 0; kind < MR_SCAN_KIND_COUNT; kind++) {
    for (int64_t size = 4; size <= 8; size += 4) {
      for (int64_t length = 1; length <= 50; length++) check_builds(arena, kind, size, length);
      for (int64_t extra = -1; extra <= 1; extra++) {
        check_builds(arena, kind, size, 3 * MR_SCAN_BLOCK + extra);
      }
    }
  }
}

static void test_long_sums_are_accurate_on_any_pool(mr_arena *arena) {
  enum { LENGTH = 1000003 };
  float *source = MR_NEW_ARRAY(arena, float, LENGTH);
  float *alone = MR_NEW_ARRAY(arena, float, LENGTH);
  float *shared = MR_NEW_ARRAY(arena, float, LENGTH);
  uint64_t seed = 1;
  for (int i = 0; i < LENGTH; i++) source[i] = (float)mr_test_random_between(&seed, 1, 999) / 999;
  mr_scan_parameters parameters = {1, LENGTH, sizeof(float), MR_SCAN_REAL_SUM};
  mr_test_run_kernel(NULL, mr_scan_rows, &(mr_kernel_call){&parameters, (void *[]){source, alone}});
  mr_test_run_kernel(mr_test_pool(arena, 3), mr_scan_rows,
                     &(mr_kernel_call){&parameters, (void *[]){source, shared}});
  assert_memory_equal(alone, shared, LENGTH * sizeof(float));
  double exact = 0;
  for (int i = 0; i < LENGTH; i++) {
    exact += source[i];
    if (!(fabs(alone[i] - exact) <= 1e-6 * exact))
      fail_msg("%d: %.9g, not %.9g", i, alone[i], exact);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_every_build_scans_every_length),
      arena_test(test_long_sums_are_accurate_on_any_pool),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
