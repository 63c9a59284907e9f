#include "kernels/linear_algebra/blocked.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/element_type.h"
#include "support/test.h"

#define MR_BLOCK_BITS 32
#define MR_VECTOR_SOURCE "kernels/linear_algebra/vector/blocks.inc"
#include "kernels/vector_wide.h"

typedef struct build {
  mr_isa isa;
  mr_element_type element;
  const mr_block_kernels *kernels;
} build;

// A batch of matrices. Buffers have their exact sizes, so that a sanitizer sees any overrun.
typedef struct matrices {
  mr_element_type element;
  int64_t batch, rows, columns;
  void *data;
} matrices;

static int list_builds(build *out_builds) {
  int count = 0;
  out_builds[count++] = (build){MR_ISA_PORTABLE, MR_F32, &mr_block_kernels_f32_wide};
  for (mr_isa isa = MR_ISA_PORTABLE; isa <= mr_detect_isa() && isa <= MR_ISA_AVX512; isa++) {
    if (mr_detect_isa() == MR_ISA_NEON && isa != MR_ISA_PORTABLE) break;
    out_builds[count++] = (build){isa, MR_F32, MR_VECTOR_SELECT(isa, mr_block_kernels_f32)};
    out_builds[count++] = (build){isa, MR_F64, MR_VECTOR_SELECT(isa, mr_block_kernels_f64)};
  }
  return count;
}

#define FOR_EACH_BUILD(each) \
  build builds[8];           \
  for (const build *each = builds, *end = builds + list_builds(builds); each < end; each++)

static int64_t step_of(const matrices *all) {
  return all->rows * all->columns * (int64_t)mr_element_type_size(all->element);
}

static double get(const matrices *all, int64_t item, int64_t row, int64_t column) {
  int64_t index = (item * all->rows + row) * all->columns + column;
  return all->element == MR_F32 ? ((float *)all->data)[index] : ((double *)all->data)[index];
}

static void set(const matrices *all, int64_t item, int64_t row, int64_t column, double value) {
  int64_t index = (item * all->rows + row) * all->columns + column;
  if (all->element == MR_F32) ((float *)all->data)[index] = (float)value;
  if (all->element == MR_F64) ((double *)all->data)[index] = value;
}

#define FOR_EACH_ENTRY(all, item, i, j)              \
  for (int64_t item = 0; item < (all).batch; item++) \
    for (int64_t i = 0; i < (all).rows; i++)         \
      for (int64_t j = 0; j < (all).columns; j++)

// Large matrices are checked at a sample of their entries, which meets every row and column.
static bool is_sampled(const matrices *all, int64_t i, int64_t j) {
  return mr_min(all->rows, all->columns) < 50 || (i + 3 * j) % 13 == 0;
}

static matrices allocate_like(mr_arena *arena, matrices model) {
  model.data = malloc((size_t)(model.batch * step_of(&model)));
  mr_arena_defer(arena, free, model.data);
  return model;
}

static matrices random_matrices(mr_arena *arena, matrices model) {
  uint64_t seed = (uint64_t)(model.rows * 1000 + model.columns);
  matrices all = allocate_like(arena, model);
  FOR_EACH_ENTRY(all, item, i, j) {
    set(&all, item, i, j, (double)(mr_test_random(&seed) >> 11) * 0x1p-52 - 1);
  }
  return all;
}

// Well conditioned and positive definite, with NaN wherever a kernel must not look.
static matrices random_triangles(mr_arena *arena, matrices model, mr_matrix_options options) {
  matrices all = random_matrices(arena, model);
  FOR_EACH_ENTRY(all, item, i, j) {
    double value = get(&all, item, i, j);
    value = i == j ? 3 + value : value / sqrt((double)all.rows);
    bool is_read = i == j ? options.diagonal != 'U' : (i > j) == (options.triangle == 'L');
    set(&all, item, i, j, is_read ? value : NAN);
  }
  return all;
}

typedef struct outcome {
  matrices result;
  int32_t *pivots;
  int32_t *info;
} outcome;

static outcome run_on_threads(mr_arena *arena, const build *build, mr_matrix_problem problem,
                              const matrices *first, const matrices *last, int thread_count) {
  int64_t pivot_count = mr_min(last->rows, last->columns);
  outcome outcome = {allocate_like(arena, *last),
                     MR_NEW_ARRAY(arena, int32_t, last->batch * pivot_count),
                     MR_NEW_ARRAY(arena, int32_t, last->batch)};
  memcpy(outcome.result.data, last->data, (size_t)(last->batch * step_of(last)));
  void *buffers[4] = {first->data, last->data};
  int count = problem.operand_count = first == last ? 1 : 2;
  problem.steps[0] = step_of(first);
  problem.steps[count - 1] = problem.steps[count] = step_of(last);
  buffers[count++] = outcome.result.data;
  if (problem.routine == MR_ROUTINE_GETRF) {
    problem.steps[count] = 4 * pivot_count;
    buffers[count++] = outcome.pivots;
  }
  if (problem.routine != MR_ROUTINE_TRSM) {
    problem.steps[count] = 4;
    buffers[count++] = outcome.info;
  }
  problem.result_count = (int16_t)(count - problem.operand_count);

  mr_thread_pool *pool = NULL;
  mr_context context;
  assert_ok(mr_thread_pool_create(NULL, thread_count, &pool));
  mr_context_initialize(&context, NULL, pool);
  context.isa = build->isa;
  assert_ok(mr_run_blocked(&context, build->kernels, &(mr_kernel_call){&problem, buffers}));
  mr_context_finalize(&context);
  mr_thread_pool_destroy(pool);
  return outcome;
}

// Also checks that the number of threads changes no bit.
static outcome run(mr_arena *arena, const build *build, mr_matrix_routine routine,
                   mr_matrix_options options, const matrices *first, const matrices *last) {
  mr_matrix_problem problem = {routine, build->element,      last->batch,
                               options, (int32_t)last->rows, (int32_t)last->columns};
  outcome alone = run_on_threads(arena, build, problem, first, last, 1);
  if (last->batch * last->rows * last->columns > 10000) {
    for (int threads = 2; threads <= 3; threads++) {
      outcome shared = run_on_threads(arena, build, problem, first, last, threads);
      assert_memory_equal(alone.result.data, shared.result.data, last->batch * step_of(last));
    }
  }
  return alone;
}

// The usual backward error bound: a few roundings, relative to the sizes of the terms summed.
static void expect_sum(const build *build, double sum, double size, double expected) {
  double epsilon = build->element == MR_F32 ? FLT_EPSILON : DBL_EPSILON;
  if (!(fabs(sum - expected) <= 20 * epsilon * size)) {
    fail_msg("%s on %d lanes: %.17g is not %.17g", mr_element_type_name(build->element),
             build->kernels->lanes, sum, expected);
  }
}

static void check_cholesky(mr_arena *arena, const build *build, int64_t batch, int64_t order,
                           char triangle) {
  mr_matrix_options options = {.triangle = triangle};
  matrices input =
      random_triangles(arena, (matrices){build->element, batch, order, order}, options);
  outcome outcome = run(arena, build, MR_ROUTINE_POTRF, options, &input, &input);
  const matrices *factor = &outcome.result;
  FOR_EACH_ENTRY(input, item, i, j) {
    assert_true(outcome.info[item] == 0);
    assert_true(isnan(get(&input, item, i, j)) == isnan(get(factor, item, i, j)));
    if (isnan(get(&input, item, i, j)) || !is_sampled(&input, i, j)) continue;
    double sum = 0;
    double size = 0;
    for (int64_t k = 0; k <= mr_min(i, j); k++) {
      double term = triangle == 'L' ? get(factor, item, i, k) * get(factor, item, j, k)
                                    : get(factor, item, k, i) * get(factor, item, k, j);
      sum += term;
      size += fabs(term);
    }
    expect_sum(build, sum, size, get(&input, item, i, j));
  }
}

static void test_cholesky_reproduces_its_input(mr_arena *arena) {
  static const int64_t shapes[][2] = {{1, 1},  {1, 2},  {1, 9},   {3, 12},  {1, 13},  {2, 25},
                                      {1, 47}, {1, 49}, {1, 144}, {2, 145}, {1, 291}, {4, 1},
                                      {5, 3},  {19, 9}, {33, 32}, {13, 33}};
  FOR_EACH_BUILD(each) {
    for (size_t i = 0; i < MR_COUNT_OF(shapes); i++) {
      check_cholesky(arena, each, shapes[i][0], shapes[i][1], 'L');
      check_cholesky(arena, each, shapes[i][0], shapes[i][1], 'U');
    }
  }
}

static void test_cholesky_names_the_first_bad_pivot_and_spreads_nan(mr_arena *arena) {
  static const int64_t cases[][3] = {{2, 20, 0}, {2, 20, 13}, {2, 200, 150}, {6, 10, 4}};
  mr_matrix_options options = {.triangle = 'L'};
  FOR_EACH_BUILD(each) {
    for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
      int64_t order = cases[i][1];
      int64_t bad = cases[i][2];
      matrices model = {each->element, cases[i][0], order, order};
      matrices input = random_triangles(arena, model, options);
      set(&input, 0, bad, bad, -1);
      set(&input, 0, order - 1, order - 1, -1);
      set(&input, 1, order - 2, bad, NAN);
      outcome outcome = run(arena, each, MR_ROUTINE_POTRF, options, &input, &input);
      assert_int_equal(outcome.info[0], bad + 1);
      assert_int_equal(outcome.info[1], 0);
      assert_true(isfinite(get(&outcome.result, 1, order - 3, order - 3)));
      assert_true(isnan(get(&outcome.result, 1, order - 1, order - 1)));
    }
  }
}

// An entry of the matrix that multiplies the solution.
static double coefficient(const matrices *triangles, mr_matrix_options options, int64_t item,
                          int64_t i, int64_t j) {
  double value = options.transpose == 'N' ? get(triangles, item, i, j) : get(triangles, item, j, i);
  return isnan(value) ? i == j : value;
}

static void check_solve(mr_arena *arena, const build *build, const int64_t *shape,
                        mr_matrix_options options) {
  bool is_left = options.side == 'L';
  int64_t order = shape[1];
  matrices triangles =
      random_triangles(arena, (matrices){build->element, shape[0], order, order}, options);
  matrices sides = random_matrices(
      arena, (matrices){build->element, shape[0], shape[is_left ? 1 : 2], shape[is_left ? 2 : 1]});
  matrices solution = run(arena, build, MR_ROUTINE_TRSM, options, &triangles, &sides).result;
  FOR_EACH_ENTRY(sides, item, i, j) {
    if (!is_sampled(&sides, i, j)) continue;
    double sum = 0;
    double size = 0;
    for (int64_t k = 0; k < order; k++) {
      double term = is_left
                        ? coefficient(&triangles, options, item, i, k) * get(&solution, item, k, j)
                        : get(&solution, item, i, k) * coefficient(&triangles, options, item, k, j);
      sum += term;
      size += fabs(term);
    }
    expect_sum(build, sum, size, get(&sides, item, i, j));
  }
}

static void test_solves_reproduce_their_sides(mr_arena *arena) {
  // The batch, the order and the number of right-hand sides.
  static const int64_t shapes[][3] = {
      {1, 1, 1},   {1, 1, 5},    {1, 9, 1}, {2, 33, 2}, {1, 101, 1}, {1, 13, 3}, {1, 24, 49},
      {3, 50, 13}, {1, 150, 70}, {5, 1, 1}, {19, 9, 1}, {7, 5, 11},  {9, 20, 3}, {1, 146, 330}};
  FOR_EACH_BUILD(each) {
    for (size_t i = 0; i < MR_COUNT_OF(shapes); i++) {
      for (int form = 0; form < 8; form++) {
        char diagonal = "NNU"[(form + i) % 3];
        mr_matrix_options options = {"LR"[form & 1], "LU"[form >> 1 & 1], "NT"[form >> 2],
                                     diagonal};
        check_solve(arena, each, shapes[i], options);
      }
    }
  }
}

static void check_lu(mr_arena *arena, const build *build, matrices input, int expected_info) {
  outcome outcome = run(arena, build, MR_ROUTINE_GETRF, (mr_matrix_options){0}, &input, &input);
  const matrices *factors = &outcome.result;
  int64_t steps = mr_min(input.rows, input.columns);
  FOR_EACH_ENTRY(input, item, i, j) {
    if (i >= steps) continue;
    int64_t other = outcome.pivots[item * steps + i] - 1;
    assert_true(i <= other && other < input.rows);
    double kept = get(&input, item, i, j);
    set(&input, item, i, j, get(&input, item, other, j));
    set(&input, item, other, j, kept);
  }
  FOR_EACH_ENTRY(input, item, i, j) {
    assert_true(outcome.info[item] == expected_info);
    assert_true(i <= j || fabs(get(factors, item, i, j)) <= 1 + FLT_EPSILON);
    if (!is_sampled(&input, i, j)) continue;
    double sum = 0;
    double size = 0;
    for (int64_t k = 0; k <= mr_min(i, j); k++) {
      double term = (k == i ? 1 : get(factors, item, i, k)) * get(factors, item, k, j);
      sum += term;
      size += fabs(term);
    }
    expect_sum(build, sum, size, get(&input, item, i, j));
  }
}

static const int64_t lu_shapes[][3] = {
    {1, 1, 1},   {1, 9, 9},   {2, 24, 24},  {1, 25, 25},  {1, 30, 32},   {1, 3, 100},  {1, 100, 3},
    {1, 70, 33}, {1, 33, 70}, {3, 65, 65},  {1, 1, 40},   {1, 310, 310}, {4, 1, 1},    {19, 9, 9},
    {5, 4, 11},  {6, 11, 4},  {17, 32, 32}, {1, 70, 200}, {1, 128, 170}, {1, 250, 193}};

static void test_lu_reproduces_its_input(mr_arena *arena) {
  FOR_EACH_BUILD(each) {
    for (size_t i = 0; i < MR_COUNT_OF(lu_shapes); i++) {
      matrices model = {each->element, lu_shapes[i][0], lu_shapes[i][1], lu_shapes[i][2]};
      check_lu(arena, each, random_matrices(arena, model), 0);
    }
  }
}

static void test_lu_goes_on_past_a_zero_pivot(mr_arena *arena) {
  FOR_EACH_BUILD(each) {
    for (size_t shape = 0; shape < MR_COUNT_OF(lu_shapes); shape++) {
      matrices model = {each->element, lu_shapes[shape][0], lu_shapes[shape][1],
                        lu_shapes[shape][2]};
      if (model.rows > 300) continue;
      matrices input = random_matrices(arena, model);
      int64_t zero_column = mr_min(input.rows, input.columns) / 2;
      FOR_EACH_ENTRY(input, item, i, j) {
        if (j == zero_column || j == zero_column + 2) set(&input, item, i, j, 0);
      }
      check_lu(arena, each, input, (int)zero_column + 1);
    }
  }
}

static void test_lu_takes_the_first_of_equal_pivots_and_survives_nan(mr_arena *arena) {
  FOR_EACH_BUILD(each) {
    for (int64_t order = 12; order < 50; order += 30) {
      matrices input = random_matrices(arena, (matrices){each->element, 4, order, order});
      set(&input, 0, 5, 0, -2);
      set(&input, 0, 10, 0, 2);
      set(&input, 1, 7, 3, NAN);
      set(&input, 2, 7, 3, INFINITY);
      outcome outcome = run(arena, each, MR_ROUTINE_GETRF, (mr_matrix_options){0}, &input, &input);
      assert_int_equal(outcome.pivots[0], 6);
      for (int64_t i = 0; i < 4 * order; i++)
        assert_in_range(outcome.pivots[i], i % order + 1, order);
      assert_true(isnan(get(&outcome.result, 1, order - 1, order - 1)));
      assert_true(isfinite(get(&outcome.result, 3, order - 1, order - 1)));
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_cholesky_reproduces_its_input),
      arena_test(test_cholesky_names_the_first_bad_pivot_and_spreads_nan),
      arena_test(test_solves_reproduce_their_sides),
      arena_test(test_lu_reproduces_its_input),
      arena_test(test_lu_goes_on_past_a_zero_pivot),
      arena_test(test_lu_takes_the_first_of_equal_pivots_and_survives_nan),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
