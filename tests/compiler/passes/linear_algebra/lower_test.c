// What the pass makes of each op, against LAPACK and the evaluator, and what it refuses.
#include "compiler/passes/linear_algebra/lower.h"

#include <math.h>
#include <string.h>

#include "compiler/passes/linear_algebra/custom_calls.h"
#include "eval/eval.h"
#include "kernels/linear_algebra/lapack.h"
#include "support/linear_algebra.h"
#include "support/test.h"

static const mr_element_type precisions[] = {MR_F32, MR_F64, MR_C64, MR_C128};

#define FOR_EACH_PRECISION(element) \
  for (const mr_element_type *element = precisions; element < precisions + 4; element++)

static void set_entry(const mr_attribute *matrices, int64_t index, double value) {
  int parts = mr_is_complex(matrices->type->element) ? 2 : 1;
  for (int i = 0; i < parts; i++) mr_test_set_part(matrices, index * parts + i, i ? 0 : value);
}

static void strengthen_diagonals(const mr_attribute *matrices) {
  int64_t order = matrices->type->shape.items[matrices->type->shape.count - 1];
  for (int64_t row = 0; row * order < mr_type_element_count(matrices->type); row++) {
    set_entry(matrices, row * order + row % order, (double)(order + 1 + row % 3));
  }
}

static void expect_close(const char *name, const mr_attribute *actual,
                         const mr_attribute *expected) {
  assert_true(mr_type_equal(actual->type, expected->type));
  int bits = mr_traits(mr_real_type(actual->type->element))->mantissa_bits;
  double tolerance = bits ? ldexp(bits > 10 ? 200 : 4, -bits) : 0;
  for (int64_t i = 0; i < mr_test_part_count(actual); i++) {
    double value = mr_test_part(actual, i);
    double wanted = mr_test_part(expected, i);
    if (!(fabs(value - wanted) <= tolerance * (1 + fabs(wanted)))) {
      fail_msg("%s: number %d is %.17g, not %.17g", name, (int)i, value, wanted);
    }
  }
}

// Copies a batch of matrices to column-major order, or back.
static void *relaid(mr_arena *arena, const mr_type *type, const void *data, bool is_back) {
  char *copy = mr_arena_copy(arena, data, (size_t)mr_type_byte_size(type));
  if (type->shape.count != 3) return copy;
  int64_t rows = type->shape.items[is_back ? 2 : 1];
  int64_t columns = type->shape.items[is_back ? 1 : 2];
  size_t size = mr_element_type_size(type->element);
  for (int64_t i = 0; i < mr_type_element_count(type); i++) {
    int64_t target = (i / (rows * columns) * columns + i % columns) * rows + i / columns % rows;
    memcpy(copy + target * size, (const char *)data + i * size, size);
  }
  return copy;
}

// For a module whose call has one batch axis.
static void expect_as_lapack(mr_module *module, const mr_attribute *const *arguments) {
  mr_arena *arena = module->arena;
  const mr_op *op = mr_module_entry(module)->body->first;
  mr_matrix_call call;
  assert_ok(mr_read_matrix_call(arena, op, &call));
  void *buffers[MR_MATRIX_MAX_BUFFERS] = {0};
  void **results = buffers + op->operand_count;
  for (int i = 0; i < op->operand_count; i++) {
    buffers[i] = relaid(arena, arguments[i]->type, arguments[i]->data, false);
    call.problem.steps[i] = mr_type_byte_size(arguments[i]->type) / call.problem.batch;
  }
  for (int i = 0; i < op->result_count; i++) {
    int64_t size = mr_type_byte_size(call.result_types[i]);
    results[i] = call.overwritten[i] >= 0 ? buffers[call.overwritten[i]]
                                          : mr_arena_allocate(arena, 1, (size_t)size);
    call.problem.steps[op->operand_count + i] = size / call.problem.batch;
  }
  mr_context context;
  mr_context_initialize(&context, NULL, NULL);
  assert_ok(mr_lapack_kernel(&context, &(mr_kernel_call){&call.problem, buffers}));
  mr_context_finalize(&context);

  const char *name = mr_get_text(op->attributes, "call_target_name", "");
  const mr_attribute **actual = mr_test_run_lowered(module, arguments, 1);
  for (int i = 0; i < call.problem.result_count; i++) {
    const mr_type *type = call.result_types[i];
    expect_close(name, actual[i],
                 mr_dense_attribute(arena, type, relaid(arena, type, results[i], true)));
  }
}

// Larger matrices are unrolled only where there is one.
static int batch_for(int order) {
  return order <= 4 ? 2 : 1;
}

static mr_module *cholesky_module(mr_arena *arena, int order, char triangle,
                                  mr_element_type element) {
  int batch = batch_for(order);
  const char *matrix = mr_arena_format(arena, "T%dx%dx%d", batch, order, order);
  mr_test_matrix_op op = {"lapack_?potrf_ffi", matrix,
                          mr_arena_format(arena, "%s I%d", matrix, batch),
                          triangle == 'L' ? "uplo=L" : "uplo=U"};
  return mr_test_matrix_module(arena, op, element);
}

static void test_cholesky_agrees_with_lapack(mr_arena *arena) {
  FOR_EACH_PRECISION(element) {
    for (int i = 2; i < 20; i++) {
      mr_module *module = cholesky_module(arena, i / 2, "LU"[i % 2], *element);
      const mr_attribute **arguments = mr_test_matrix_arguments(arena, module);
      strengthen_diagonals(arguments[0]);
      expect_as_lapack(module, arguments);
    }
  }
}

static void test_unrolled_cholesky_fails_on_a_bad_pivot_but_not_on_nan(mr_arena *arena) {
  FOR_EACH_PRECISION(element) {
    mr_module *module = cholesky_module(arena, 3, 'L', *element);
    const mr_attribute **arguments = mr_test_matrix_arguments(arena, module);
    strengthen_diagonals(arguments[0]);
    set_entry(arguments[0], 4, 0);
    set_entry(arguments[0], 8, -1);
    set_entry(arguments[0], 9 + 7, NAN);
    const mr_attribute **results = mr_test_run_lowered(module, arguments, 1);
    assert_int_equal(mr_test_part(results[1], 0), 2);
    assert_int_equal(mr_test_part(results[1], 1), 0);
    assert_true(isnan(mr_test_part(results[0], mr_test_part_count(results[0]) / 18 * 17)));
  }
}

static void test_lu_agrees_with_lapack(mr_arena *arena) {
  static const int shapes[][2] = {{1, 1}, {2, 2}, {3, 3}, {4, 4}, {1, 3}, {3, 1},
                                  {2, 4}, {4, 3}, {6, 6}, {8, 8}, {7, 9}};
  FOR_EACH_PRECISION(element) {
    for (size_t i = 0; i < MR_COUNT_OF(shapes); i++) {
      int m = shapes[i][0];
      int n = shapes[i][1];
      int batch = batch_for(m);
      const char *matrix = mr_arena_format(arena, "T%dx%dx%d", batch, m, n);
      const char *results =
          mr_arena_format(arena, "%s I%dx%d I%d", matrix, batch, (int)mr_min(m, n), batch);
      mr_test_matrix_op op = {"lapack_?getrf_ffi", matrix, results};
      mr_module *module = mr_test_matrix_module(arena, op, *element);
      const mr_attribute **arguments = mr_test_matrix_arguments(arena, module);
      // The last matrix has a tie for its first pivot, and is singular.
      for (int row = 0; row < m; row++) {
        set_entry(arguments[0], ((batch - 1) * m + row) * n, row % 2 ? -2 : 1);
        set_entry(arguments[0], ((batch - 1) * m + row) * n + n / 2, 0);
      }
      expect_as_lapack(module, arguments);
    }
  }
}

static void test_solves_agree_with_lapack(mr_arena *arena) {
  FOR_EACH_PRECISION(element) {
    for (int form = 0; form < 48; form++) {
      int order = form < 24 ? 4 - form % 5 % 4 : 5 + form % 5;
      bool is_left = form % 2;
      int batch = batch_for(order);
      const char *sides = mr_arena_format(arena, is_left ? "T%dx%dx3" : "T%dx3x%d", batch, order);
      mr_test_matrix_op op = {
          "lapack_?trsm_ffi", mr_arena_format(arena, "T%dx%dx%d %s", batch, order, order, sides),
          sides,
          mr_arena_format(arena, "side=%c uplo=%c diag=%c trans_x=%c", "RL"[is_left],
                          "LU"[form / 2 % 2], "NU"[form / 4 % 2], "NTC"[form / 8 % 3])};
      mr_module *module = mr_test_matrix_module(arena, op, *element);
      const mr_attribute **arguments = mr_test_matrix_arguments(arena, module);
      strengthen_diagonals(arguments[0]);
      expect_as_lapack(module, arguments);
    }
  }
}

static void test_small_qr_agrees_with_lapack(mr_arena *arena) {
  static const mr_test_matrix_op ops[] = {
      {"lapack_?geqrf_ffi", "T4x1x1", "T4x1x1 T4x1"},
      {"lapack_?geqrf_ffi", "T19x5x5", "T19x5x5 T19x5"},
      {"lapack_?geqrf_ffi", "T4x20x7", "T4x20x7 T4x7"},
      {"lapack_?geqrf_ffi", "T5x3x8", "T5x3x8 T5x3"},
      {"lapack_?orgqr_ffi", "T19x5x5 T19x5", "T19x5x5"},
      {"lapack_?orgqr_ffi", "T4x9x6 T4x2", "T4x9x6"},
      {"lapack_?orgqr_ffi", "T4x3x2 T4x0", "T4x3x2"},
  };
  for (size_t i = 0; i < 2 * MR_COUNT_OF(ops); i++) {
    mr_module *module = mr_test_matrix_module(arena, ops[i / 2], precisions[i % 2]);
    const mr_attribute **arguments = mr_test_matrix_arguments(arena, module);
    // In the first three matrices, column 0 is zero, zero but for its head, and too small to
    // square.
    int64_t rows = arguments[0]->type->shape.items[1];
    int64_t columns = arguments[0]->type->shape.items[2];
    for (int64_t row = 0; row < 3 * rows; row++) {
      double value = row < 2 * rows ? -(row == rows) : ldexp((double)row, i % 2 ? -700 : -100);
      set_entry(arguments[0], row * columns, value);
    }
    expect_as_lapack(module, arguments);
  }
}

static void test_tridiagonal_solves_agree_with_lapack(mr_arena *arena) {
  static const int shapes[][3] = {{1, 1, 1}, {1, 2, 1},   {2, 9, 3}, {5, 7, 19},
                                  {4, 1, 2}, {19, 12, 1}, {6, 3, 5}};
  for (size_t i = 0; i < 2 * MR_COUNT_OF(shapes); i++) {
    const int *shape = shapes[i / 2];
    const char *band = mr_arena_format(arena, "T%dx%d", shape[0], shape[1]);
    const char *operands =
        mr_arena_format(arena, "%s %s %s %sx%d", band, band, band, band, shape[2]);
    mr_test_matrix_op op = {"lapack_?gtsv_ffi", operands,
                            mr_arena_format(arena, "%s I%d", operands, shape[0])};
    mr_module *module = mr_test_matrix_module(arena, op, precisions[i % 2]);
    const mr_attribute **arguments = mr_test_matrix_arguments(arena, module);
    expect_as_lapack(module, arguments);

    module = mr_test_matrix_module(arena, op, precisions[i % 2]);
    int column = shape[1] / 2;
    set_entry(arguments[1], column, 0);
    if (column > 0) set_entry(arguments[2], column - 1, 0);
    if (column + 1 < shape[1]) set_entry(arguments[0], column + 1, 0);
    const mr_attribute *info = mr_test_run_lowered(module, arguments, 1)[4];
    for (int item = 0; item < shape[0]; item++)
      assert_int_equal(mr_test_part(info, item), item ? 0 : column + 1);
  }
}

static void test_stablehlo_ops_agree_with_the_evaluator(mr_arena *arena) {
  static const mr_test_matrix_op ops[] = {
      {"stablehlo.cholesky", "T3x3", "T3x3", "lower=true"},
      {"stablehlo.cholesky", "T2x1x4x4", "T2x1x4x4"},
      {"stablehlo.cholesky", "T5x10x10", "T5x10x10", "lower=true"},
      {"stablehlo.cholesky", "T10x10", "T10x10", "lower=false"},
      {"stablehlo.cholesky", "T0x3x3", "T0x3x3"},
      {"stablehlo.cholesky", "T2x0x0", "T2x0x0"},
      {"stablehlo.triangular_solve", "T3x3 T3x2", "T3x2",
       "left_side=true lower=true unit_diagonal=false transpose_a=NO_TRANSPOSE"},
      {"stablehlo.triangular_solve", "T2x3x3 T2x1x3", "T2x1x3",
       "left_side=false lower=true unit_diagonal=true transpose_a=ADJOINT"},
      {"stablehlo.triangular_solve", "T10x10 T4x10", "T4x10",
       "left_side=false lower=false unit_diagonal=false transpose_a=TRANSPOSE"},
      {"stablehlo.triangular_solve", "T3x3 T3x0", "T3x0",
       "left_side=true lower=true unit_diagonal=false transpose_a=ADJOINT"},
  };
  static const mr_element_type elements[] = {MR_F16, MR_BF16, MR_F32, MR_F64, MR_C64, MR_C128};
  for (size_t i = 0; i < MR_COUNT_OF(ops); i++) {
    for (size_t j = 0; j < MR_COUNT_OF(elements); j++) {
      mr_module *module = mr_test_matrix_module(arena, ops[i], elements[j]);
      const mr_attribute **arguments = mr_test_matrix_arguments(arena, module);
      strengthen_diagonals(arguments[0]);
      const mr_attribute *expected = NULL;
      assert_ok(mr_evaluate_function(arena, module, mr_module_entry(module), arguments, &expected));
      expect_close(ops[i].name, mr_test_run_lowered(module, arguments, 1)[0], expected);
    }
  }
}

static void test_cholesky_op_gives_nan_for_an_indefinite_matrix(mr_arena *arena) {
  mr_test_matrix_op op = {"stablehlo.cholesky", "T2x2x2", "T2x2x2", "lower=true"};
  mr_module *module = mr_test_matrix_module(arena, op, MR_F32);
  const mr_attribute **arguments = mr_test_matrix_arguments(arena, module);
  strengthen_diagonals(arguments[0]);
  set_entry(arguments[0], 3, -1);
  const mr_attribute *factor = mr_test_run_lowered(module, arguments, 1)[0];
  for (int i = 0; i < 8; i++) assert_int_equal(!!isnan(mr_test_part(factor, i)), i < 4 && i != 1);
}

static void test_bad_calls_are_refused(mr_arena *arena) {
  static const struct {
    mr_test_matrix_op op;
    const char *message;
  } cases[] = {
      {{"lapack_dpotrf_ffi", "", "T3x3 I", "uplo=L"}, "takes 1 operands and gives 2 results"},
      {{"lapack_dpotrf_ffi", "T3x3", "T3x3 I"}, "needs the integer option 'uplo'"},
      {{"lapack_dpotrf_ffi", "T3x3", "T3x3 I", "uplo=X"}, "one of the letters LU, not X"},
      {{"lapack_dpotrf_ffi", "T3x3", "T3x3 I", "uplo=0"}, "'uplo' from 65 to 90"},
      {{"lapack_dpotrf_ffi", "T3", "T3 I", "uplo=L"}, "needs rank 2 for operand 0"},
      {{"lapack_dpotrf_ffi", "T4x3", "T4x3 I", "uplo=L"}, "tensor<3x3xf64> for operand 0"},
      {{"lapack_spotrf_ffi", "T3x3", "T3x3 I", "uplo=L"}, "tensor<3x3xf32> for operand 0"},
      {{"lapack_dgetrf_ffi", "T2x4x3", "T2x4x3 I2x2 I2"}, "tensor<2x3xi32> for result 1"},
      {{"lapack_dgetrf_ffi", "T2x4x3", "T2x4x3 I2x3 I"}, "tensor<2xi32> for result 2"},
      {{"lapack_dgeqrf_ffi", "T3000000000x1", "T3000000000x1 T1"}, "at most 2^31 - 1"},
      {{"lapack_dtrsm_ffi", "T3x3 T3x4", "T3x4", "side=R uplo=L diag=N trans_x=N"},
       "tensor<4x4xf64> for operand 0"},
      {{"lapack_dtrsm_ffi", "T2x3x3 T1x3x4", "T2x3x4", "side=L uplo=L diag=N trans_x=N"},
       "tensor<2x3x4xf64> for operand 1"},
      {{"lapack_dorgqr_ffi", "T3x4 T3", "T3x4"}, "rows >= columns >= reflectors"},
      {{"lapack_dormqr_ffi", "T4x2 T3 T4x5", "T4x5", "left=true transpose=false"},
       "fewer reflectors"},
      {{"lapack_dgehrd_ffi", "T4x4", "T4x4 T3 I", "low=1 high=5"}, "'high' from 1 to 4, not 5"},
      {{"lapack_dgees_ffi", "T3x3", "T3x3 T3x3 T3 T3 I I", "mode=V sort=S"}, "letters N, not S"},
      {{"lapack_dgesdd_ffi", "T4x3", "T4x3 T3 T4x3 T3x3 I", "mode=A"},
       "tensor<4x4xf64> for result 2"},
      {{"lapack_dsyevd_ffi", "T40000x40000", "T40000x40000 T40000 I", "mode=V uplo=L"},
       "up to order"},
      {{"tridiagonal_solve_perturbed_ffi", "T3 T2 T3 T3x1", "T3x1"}, "tensor<3xf64> for operand 1"},
      {{"cpu_csr_sparse_dense_ffi", "T5 I4 L5 T6", "T3"}, "both i32 or both i64"},
      {{"cpu_csr_sparse_dense_ffi", "T5 I4 I4 T6", "T3"}, "a column for each"},
      {{"cpu_csr_sparse_dense_ffi", "T5 I3 I5 T6", "T3"}, "one more row start"},
      {{"cpu_csr_sparse_dense_ffi", "T5 I4 I5 T6x2", "T3x3"}, "as many columns"},
      {{"cpu_csr_sparse_dense_ffi", "T5 I4 I5 I6", "T3"}, "of one type"},
  };
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_module *module = mr_test_matrix_module(arena, cases[i].op, MR_F64);
    assert_error(mr_lower_linear_algebra(module), cases[i].message);
  }
  mr_module *module = cholesky_module(arena, 3, 'L', MR_F64);
  mr_op_set_attribute(module, mr_module_entry(module)->body->first, "operand_layouts", NULL);
  assert_error(mr_lower_linear_algebra(module), "column-major layout for operand 0");
}

static void test_other_calls_are_left_alone(mr_arena *arena) {
  mr_test_matrix_op op = {"lapack_dungqr_ffi", "T3x3 T3", "T3x3"};
  mr_module *module = mr_test_matrix_module(arena, op, MR_F64);
  assert_ok(mr_lower_linear_algebra(module));
  assert_int_equal(mr_module_entry(module)->body->first->opcode, MR_OP_CUSTOM_CALL);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_cholesky_agrees_with_lapack),
      arena_test(test_unrolled_cholesky_fails_on_a_bad_pivot_but_not_on_nan),
      arena_test(test_lu_agrees_with_lapack),
      arena_test(test_solves_agree_with_lapack),
      arena_test(test_small_qr_agrees_with_lapack),
      arena_test(test_tridiagonal_solves_agree_with_lapack),
      arena_test(test_stablehlo_ops_agree_with_the_evaluator),
      arena_test(test_cholesky_op_gives_nan_for_an_indefinite_matrix),
      arena_test(test_bad_calls_are_refused),
      arena_test(test_other_calls_are_left_alone),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
