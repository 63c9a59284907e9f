// The manners of the kernels behind custom calls, on inputs that JAX is no oracle for. Their usual
// values are compared with JAX's in tests/compiler/passes/linear_algebra.
#include <dirent.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/linear_algebra/openblas.h"
#include "support/linear_algebra.h"
#include "support/test.h"

static const mr_element_type precisions[] = {MR_F32, MR_F64, MR_C64, MR_C128};

typedef struct family {
  // Shapes use b for the batch, m and n, p for the lesser of those, and e for n - 1.
  mr_test_matrix_op op;
  bool iterates;
  const char *complex_name;
  const char *complex_results;
} family;

static const family families[] = {
    {{"lapack_?geqrf_ffi", "Tbxmxn", "Tbxmxn Tbxp"}},
    {{"lapack_?geqp3_ffi", "Tbxmxn Ibxn", "Tbxmxn Ibxn Tbxp"}},
    {{"lapack_?orgqr_ffi", "Tbxmxp Tbxp", "Tbxmxp"}, false, "lapack_?ungqr_ffi"},
    {{"lapack_?ormqr_ffi", "Tbxmxp Tbxp Tbxmxn", "Tbxmxn", "left=true transpose=true"},
     false,
     "lapack_?unmqr_ffi"},
    {{"lapack_?ormqr_ffi", "Tbxnxp Tbxp Tbxmxn", "Tbxmxn", "left=false transpose=false"},
     false,
     "lapack_?unmqr_ffi"},
    {{"lapack_?syevd_ffi", "Tbxnxn", "Tbxnxn Rbxn Ib", "mode=V uplo=L"}, true, "lapack_?heevd_ffi"},
    {{"lapack_?syevd_ffi", "Tbxnxn", "Tbxnxn Rbxn Ib", "mode=N uplo=U"}, true, "lapack_?heevd_ffi"},
    {{"lapack_?geev_ffi", "Tbxnxn", "Tbxn Tbxn Cbxnxn Cbxnxn Ib", "compute_left=N compute_right=V"},
     true,
     NULL,
     "Tbxn Tbxnxn Tbxnxn Ib"},
    {{"lapack_?gees_ffi", "Tbxnxn", "Tbxnxn Tbxnxn Tbxn Tbxn Ib Ib", "mode=V sort=N"},
     true,
     NULL,
     "Tbxnxn Tbxnxn Tbxn Ib Ib"},
    {{"lapack_?gesdd_ffi", "Tbxmxn", "Tbxmxn Rbxp Tbxmxm Tbxnxn Ib", "mode=A"}, true},
    {{"lapack_?gesdd_ffi", "Tbxmxn", "Tbxmxn Rbxp Tbxmxm Tbxnxn Ib", "mode=N"}, true},
    {{"lapack_?gesvd_ffi", "Tbxmxn", "Tbxmxn Rbxp Tbxmxp Tbxpxn Ib", "mode=S"}, true},
    {{"lapack_?sytrd_ffi", "Tbxnxn", "Tbxnxn Rbxn Rbxe Tbxe Ib", "uplo=L"},
     false,
     "lapack_?hetrd_ffi"},
    {{"lapack_?gehrd_ffi", "Tbxnxn", "Tbxnxn Tbxe Ib", "low=1 high=%d"}},
    {{"lapack_?gtsv_ffi", "Tbxm Tbxm Tbxm Tbxmxn", "Tbxm Tbxm Tbxm Tbxmxn Ib"}},
    {{"tridiagonal_solve_perturbed_ffi", "Tbxm Tbxm Tbxm Tbxmxn", "Tbxmxn"}},
};

static const char *with_sizes(mr_arena *arena, const char *words, const int *shape) {
  const int64_t sizes[] = {shape[0], shape[1], shape[2], mr_min(shape[1], shape[2]),
                           mr_max(shape[2] - 1, 0)};
  const char *letters = "bmnpe";
  mr_writer writer = {.arena = arena};
  for (; *words; words++) {
    const char *letter = strchr(letters, *words);
    if (letter) mr_write_format(&writer, "%d", (int)sizes[letter - letters]);
    if (!letter) mr_write(&writer, words, 1);
  }
  return mr_writer_text(&writer);
}

static mr_module *family_module(mr_arena *arena, const family *family, mr_element_type element,
                                const int *shape) {
  mr_test_matrix_op op = family->op;
  if (mr_is_complex(element) && family->complex_name) op.name = family->complex_name;
  if (mr_is_complex(element) && family->complex_results) op.results = family->complex_results;
  op.operands = with_sizes(arena, op.operands, shape);
  op.results = with_sizes(arena, op.results, shape);
  if (op.options) op.options = mr_arena_format(arena, op.options, shape[2]);
  return mr_test_matrix_module(arena, op, element);
}

#define FOR_EACH_FAMILY(each, element)                                                 \
  for (const family *each = families; each < families + MR_COUNT_OF(families); each++) \
    for (const mr_element_type *element = precisions; element < precisions + 4; element++)

// LAPACK complains on the standard output.
static void expect_silence(mr_arena *arena, void (*body)(mr_arena *arena)) {
  FILE *capture = tmpfile();
  assert_non_null(capture);
  fflush(stdout);
  int original = dup(STDOUT_FILENO);
  dup2(fileno(capture), STDOUT_FILENO);
  body(arena);
  fflush(stdout);
  dup2(original, STDOUT_FILENO);
  close(original);
  char text[200] = {0};
  ssize_t size = pread(fileno(capture), text, sizeof text - 1, 0);
  fclose(capture);
  if (size != 0) fail_msg("something was printed: %s", text);
}

static int count_threads(void) {
  DIR *tasks = opendir("/proc/self/task");
  assert_non_null(tasks);
  int count = 0;
  while (readdir(tasks)) count++;
  closedir(tasks);
  return count;
}

// Runs first, while the library is still closed.
static void test_opening_names_the_cure_and_starts_no_thread(void **state) {
  (void)state;
  void *function = NULL;
  setenv("MESHRUN_OPENBLAS", "absent-library.so", 1);
  assert_error(mr_openblas_find("dgeqrf", &function), "libopenblas0-pthread");
  setenv("MESHRUN_OPENBLAS", "libm.so.6", 1);
  assert_error(mr_openblas_find("dgeqrf", &function), "another library or build");
  unsetenv("MESHRUN_OPENBLAS");

  cpu_set_t before;
  cpu_set_t after;
  assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
  int thread_count = count_threads();
  assert_ok(mr_openblas_find("dgeqrf", &function));
  assert_non_null(function);
  assert_int_equal(count_threads(), thread_count);
  assert_int_equal(sched_getaffinity(0, sizeof after, &after), 0);
  assert_true(CPU_EQUAL(&before, &after));
  assert_error(mr_openblas_find("dnosuch", &function), "lacks LAPACK's dnosuch");
}

static void run_edge_shapes(mr_arena *arena) {
  static const int shapes[][3] = {{0, 3, 3}, {2, 0, 0}, {2, 0, 3}, {2, 3, 0},
                                  {1, 1, 1}, {2, 2, 9}, {2, 9, 2}};
  FOR_EACH_FAMILY(each, element) {
    for (size_t i = 0; i < MR_COUNT_OF(shapes); i++) {
      mr_module *module = family_module(arena, each, *element, shapes[i]);
      const mr_attribute **results =
          mr_test_run_lowered(module, mr_test_matrix_arguments(arena, module), 1);
      for (int j = 0; results[j]; j++) {
        bool is_info = results[j]->type->shape.count == 1;
        for (int64_t k = 0; k < mr_test_part_count(results[j]); k++) {
          double value = mr_test_part(results[j], k);
          assert_true(is_info ? value == 0 : isfinite(value));
        }
      }
    }
  }
}

static void test_edge_shapes_succeed_and_write_every_result(mr_arena *arena) {
  expect_silence(arena, run_edge_shapes);
}

static void run_bad_numbers(mr_arena *arena) {
  FOR_EACH_FAMILY(each, element) {
    for (int i = 0; i < 2; i++) {
      mr_module *module = family_module(arena, each, *element, (int[]){2, 28, 28});
      const mr_attribute **arguments = mr_test_matrix_arguments(arena, module);
      mr_test_set_part(arguments[0], 0, i ? NAN : INFINITY);
      const mr_attribute **results = mr_test_run_lowered(module, arguments, 1);
      int64_t last_part = mr_test_part_count(results[0]) - 1;
      assert_true(isfinite(mr_test_part(results[0], last_part)));
      if (!each->iterates) continue;
      const mr_attribute *info = results[mr_module_entry(module)->results.count - 1];
      assert_true(mr_test_part(info, 0) != 0);
      assert_true(mr_test_part(info, 1) == 0);
    }
  }
}

static void test_a_bad_number_fails_only_its_own_matrix(mr_arena *arena) {
  expect_silence(arena, run_bad_numbers);
}

static void test_threads_change_no_bit(mr_arena *arena) {
  FOR_EACH_FAMILY(each, element) {
    const mr_attribute **results[2];
    for (int i = 0; i < 2; i++) {
      mr_module *module = family_module(arena, each, *element, (int[]){7, 17, 15});
      results[i] = mr_test_run_lowered(module, mr_test_matrix_arguments(arena, module), i ? 3 : 1);
    }
    for (int j = 0; results[0][j]; j++)
      assert_true(mr_attribute_equal(results[0][j], results[1][j]));
  }
}

static void fill(const mr_attribute *dense, const double *values) {
  for (int64_t i = 0; i < mr_test_part_count(dense); i++) mr_test_set_part(dense, i, values[i]);
}

static void test_a_singular_tridiagonal_system_gives_its_null_vector(mr_arena *arena) {
  mr_test_matrix_op op = {"tridiagonal_solve_perturbed_ffi", "T3 T3 T3 T3x1", "T3x1"};
  mr_module *module = mr_test_matrix_module(arena, op, MR_F64);
  const mr_attribute **arguments = mr_test_matrix_arguments(arena, module);
  fill(arguments[0], (double[]){NAN, 1, 1});
  fill(arguments[1], (double[]){0, 0, 0});
  fill(arguments[2], (double[]){1, 1, NAN});
  const mr_attribute *solution = mr_test_run_lowered(module, arguments, 1)[0];
  double first = mr_test_part(solution, 0);
  assert_true(isfinite(first) && fabs(first) > 1e12);
  assert_true(fabs(mr_test_part(solution, 1) / first) < 1e-12);
  assert_true(fabs(mr_test_part(solution, 2) / first + 1) < 1e-12);
}

static void test_sparse_indices_out_of_range_are_dropped(mr_arena *arena) {
  mr_test_matrix_op op = {"cpu_csr_sparse_dense_ffi", "T5 I5 I5 T3", "T4"};
  mr_module *module = mr_test_matrix_module(arena, op, MR_F32);
  const mr_attribute **arguments = mr_test_matrix_arguments(arena, module);
  fill(arguments[0], (double[]){1, 2, 3, 4, 5});
  fill(arguments[1], (double[]){-7, 2, 4, 900, 3});
  fill(arguments[2], (double[]){0, 3, -1, 2, 1});
  fill(arguments[3], (double[]){1, 10, 100});
  const mr_attribute *product = mr_test_run_lowered(module, arguments, 1)[0];
  assert_memory_equal(product->data, ((float[]){1, 400, 50, 0}), 4 * sizeof(float));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_opening_names_the_cure_and_starts_no_thread),
      arena_test(test_edge_shapes_succeed_and_write_every_result),
      arena_test(test_a_bad_number_fails_only_its_own_matrix),
      arena_test(test_threads_change_no_bit),
      arena_test(test_a_singular_tridiagonal_system_gives_its_null_vector),
      arena_test(test_sparse_indices_out_of_range_are_dropped),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
