#include <float.h>
#include <math.h>

#include "compiler/passes/sequences/fft_plan.h"
#include "support/sequences.h"

typedef long double complex exact;

// One row or column of a pass's operand or result.
typedef struct sequence {
  mr_element_type type;
  const void *data;
  int64_t first;  // These count elements, real or complex.
  int64_t stride;
  bool is_real;
} sequence;

static exact element(sequence from, int64_t i) {
  int64_t at = from.first + i * from.stride;
  if (from.is_real) return mr_load_real(from.type, from.data, at);
  return __builtin_complex(mr_load_real(from.type, from.data, 2 * at),
                           mr_load_real(from.type, from.data, 2 * at + 1));
}

static exact exact_root(int64_t power, int64_t order, bool is_inverse) {
  return cexpl((is_inverse ? 2 : -2) * M_PIl * I * (long double)(power % order) / order);
}

typedef struct pass_case {
  mr_fft_parameters pass;
  bool is_inverse;
  bool from_reals;
  bool to_reals;
  int64_t order;  // Of the whole transform.
  int64_t source_count;
  int64_t result_count;
} pass_case;

static exact *transform_plainly(mr_arena *arena, const pass_case *test, sequence source,
                                int64_t column) {
  int64_t order = test->order;
  exact *signal = MR_NEW_ARRAY(arena, exact, order);
  exact *roots = MR_NEW_ARRAY(arena, exact, order);
  exact *spectrum = MR_NEW_ARRAY(arena, exact, order);
  for (int64_t i = 0; i < order; i++) {
    signal[i] = i < test->source_count ? element(source, i) : conjl(element(source, order - i));
    roots[i] = exact_root(i, order, test->is_inverse);
  }
  for (int64_t k = 0; k < test->result_count; k++) {
    for (int64_t i = 0; i < order; i++) spectrum[k] += signal[i] * roots[i * k % order];
    spectrum[k] /= test->pass.divisor;
    if (test->to_reals) spectrum[k] = creall(spectrum[k]);
    if (test->pass.form != MR_FFT_FIRST_HALF) continue;
    spectrum[k] *= exact_root(column * k, order * test->pass.inner, test->is_inverse);
  }
  return spectrum;
}

static void expect_close(const pass_case *test, const exact *expected, sequence result) {
  long double largest = 1.0L / test->pass.divisor;  // What one unit of the operand becomes.
  for (int64_t k = 0; k < test->result_count; k++) largest = fmaxl(largest, cabsl(expected[k]));
  long double epsilon = result.type == MR_F32 ? FLT_EPSILON : DBL_EPSILON;
  for (int64_t k = 0; k < test->result_count; k++) {
    if (cabsl(element(result, k) - expected[k]) <= 4 * epsilon * largest) continue;
    fail_msg("form %ld, length %ld, point %ld", test->pass.form, test->pass.length, k);
  }
}

static pass_case make_case(mr_fft_form form, int64_t real_size, int64_t length, int64_t count) {
  bool by_columns = mr_fft_reads_columns(form);
  pass_case test = {
      .pass = {form, real_size, by_columns ? 2 : count, length, by_columns ? count : 1, 3},
      .from_reals = form == MR_FFT_FROM_EVEN_REALS || form == MR_FFT_FROM_ODD_REALS,
      .to_reals = form == MR_FFT_TO_EVEN_REALS || form == MR_FFT_TO_ODD_REALS};
  test.is_inverse = test.to_reals || (!test.from_reals && count % 2);
  test.source_count = mr_fft_row_reals(form, length, false) / (test.from_reals ? 1 : 2);
  test.result_count = mr_fft_row_reals(form, length, true) / (test.to_reals ? 1 : 2);
  test.order = test.from_reals ? test.source_count : test.result_count;
  return test;
}

// Runs each build, and checks a sample of the sequences.
static void check_pass(mr_arena *parent, pass_case test) {
  mr_arena *arena = mr_arena_create_child(parent);
  mr_fft_plan plan = mr_plan_fft(arena, test.pass, test.is_inverse);
  const mr_fft_parameters *pass = &plan.parameters;
  mr_element_type type = pass->real_size == 4 ? MR_F32 : MR_F64;
  int64_t inner = pass->inner;
  int64_t count = pass->outer * inner;
  uint64_t seed = (uint64_t)count;
  void *source = mr_test_integers(arena, type,
                                  count * mr_fft_row_reals(pass->form, pass->length, false), &seed)
                     .data;
  void *results[5] = {0};
  const mr_sequence_functions *build = NULL;
  for (int i = 0; (build = mr_test_sequence_build(i, pass->real_size)); i++) {
    results[i] = mr_test_scratch(
        arena, count * mr_fft_row_reals(pass->form, pass->length, true) * pass->real_size);
    int64_t groups = mr_fft_reads_columns(pass->form)
                         ? pass->outer * mr_divide_up(inner, build->lanes)
                         : mr_divide_up(count, build->lanes);
    void *buffers[] = {source, (void *)plan.roots->data, (void *)plan.slots->data, results[i]};
    build->transform(pass, buffers, 0, groups,
                     mr_test_scratch(arena, mr_fft_scratch_size(pass, build->lanes)));
  }
  for (int64_t i = count - 1; i >= 0; i -= 1 + pass->length / 10) {
    sequence from = {type, source, i / inner * inner * test.source_count + i % inner, inner,
                     test.from_reals};
    sequence to = {type, NULL, i / inner * inner * test.result_count + i % inner, inner,
                   test.to_reals};
    if (pass->form == MR_FFT_FIRST_HALF) to = (sequence){type, NULL, i * pass->length, 1, false};
    const exact *expected = transform_plainly(arena, &test, from, i % inner);
    for (int j = 0; (to.data = results[j]); j++) expect_close(&test, expected, to);
  }
  mr_arena_destroy(arena);
}

static void check_forms(mr_arena *arena, int64_t length, int64_t count) {
  for (mr_fft_form form = 0; form <= MR_FFT_TO_ODD_REALS; form++) {
    if (form >= MR_FFT_FROM_ODD_REALS && length % 2 == 0) continue;
    check_pass(arena, make_case(form, 4, length, count));
    check_pass(arena, make_case(form, 8, length, count));
  }
}

static void test_every_short_length_and_width(mr_arena *arena) {
  for (int64_t length = 1; length <= 40; length++) check_forms(arena, length, 1 + length * 7 % 37);
  for (int64_t count = 1; count <= 35; count++) check_forms(arena, 9, count);
}

static void test_long_lengths(mr_arena *arena) {
  static const int64_t lengths[] = {49, 64, 127, 128, 143, 210, 243, 512};
  for (size_t i = 0; i < MR_COUNT_OF(lengths); i++) check_forms(arena, lengths[i], 17 + (int)i % 2);
}

static void test_threads_and_working_in_place_change_no_bit(mr_arena *arena) {
  enum { ROWS = 120, COLUMNS = 77 };
  mr_fft_parameters request = {MR_FFT_COLUMNS, sizeof(double), 3, ROWS, COLUMNS, 1};
  mr_fft_plan plan = mr_plan_fft(arena, request, false);
  uint64_t seed = 1;
  mr_test_array values = mr_test_integers(arena, MR_F64, 2 * 3 * ROWS * COLUMNS, &seed);
  void *alone = MR_NEW_ARRAY(arena, double, values.count);
  void *buffers[] = {values.data, (void *)plan.roots->data, (void *)plan.slots->data, alone};
  mr_test_run_kernel(NULL, mr_fft_pass, &(mr_kernel_call){&plan.parameters, buffers});
  buffers[3] = values.data;
  mr_test_run_kernel(mr_test_pool(arena, 3), mr_fft_pass,
                     &(mr_kernel_call){&plan.parameters, buffers});
  assert_memory_equal(alone, values.data, values.count * sizeof(double));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_every_short_length_and_width),
      arena_test(test_long_lengths),
      arena_test(test_threads_and_working_in_place_change_no_bit),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
