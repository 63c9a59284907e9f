// Sweeps the edges of tiles and blocks for every build that this CPU runs, against plain loops.
#include "kernels/products/product.h"

#include <math.h>
#include <string.h>

#include "kernels/products/gemm.h"
#include "kernels/products/kernels.h"
#include "support/products.h"

typedef struct product_case {
  int64_t batch, m, n, k;
  bool transposes_a, transposes_b;
  int64_t gap;  // Between the rows of each matrix.
  mr_element_type type, b_type;
  double alpha, beta;
} product_case;

static mr_axes axis(int64_t size, int64_t stride) {
  return (mr_axes){1, {size}, {stride}};
}

static mr_contraction describe(const product_case *row) {
  int64_t a_stride = (row->transposes_a ? row->m : row->k) + row->gap;
  int64_t b_stride = (row->transposes_b ? row->k : row->n) + row->gap;
  return (mr_contraction){
      .type = row->type,
      .b_type = row->b_type,
      .a_batch = axis(row->batch, a_stride * (row->transposes_a ? row->k : row->m)),
      .b_batch = axis(row->batch, b_stride * (row->transposes_b ? row->n : row->k)),
      .c_batch = axis(row->batch, row->m * row->n),
      .a_rows = axis(row->m, row->transposes_a ? 1 : a_stride),
      .a_depth = axis(row->k, row->transposes_a ? a_stride : 1),
      .columns = row->n,
      .b_depth_stride = row->transposes_b ? 1 : b_stride,
      .b_column_stride = row->transposes_b ? b_stride : 1,
      .c_row_stride = row->n};
}

static double *reference(mr_arena *arena, const product_case *row, const mr_contraction *shape,
                         mr_test_array a, mr_test_array b, mr_test_array c) {
  double *expected = MR_NEW_ARRAY(arena, double, c.count);
  for (int64_t index = 0; index < c.count; index++) {
    int64_t batch = index / (row->m * row->n);
    const double *left = a.values + batch * shape->a_batch.strides[0] +
                         index / row->n % row->m * shape->a_rows.strides[0];
    const double *right =
        b.values + batch * shape->b_batch.strides[0] + index % row->n * shape->b_column_stride;
    double sum = 0;
    for (int64_t k = 0; k < row->k; k++)
      sum += left[k * shape->a_depth.strides[0]] * right[k * shape->b_depth_stride];
    expected[index] = row->alpha * sum + row->beta * c.values[index];
  }
  return expected;
}

// The elements are small integers, so every order of summation gives the same, exact result.
static void check(mr_arena *parent, mr_thread_pool *pool, void *scratch, const product_case *row) {
  mr_arena *arena = mr_arena_create_child(parent);
  mr_contraction shape = describe(row);
  uint64_t seed = row->m * 1000003 + row->n * 1009 + row->k;
  int64_t a_count = row->batch * shape.a_batch.strides[0] - row->gap;
  int64_t b_count = row->batch * shape.b_batch.strides[0] - row->gap;
  mr_test_array a = mr_test_integers(arena, row->type, a_count, &seed);
  mr_test_array b = mr_test_integers(arena, row->b_type, b_count, &seed);
  mr_test_array c = mr_test_integers(arena, row->type, row->batch * row->m * row->n, &seed);
  double *expected = reference(arena, row, &shape, a, b, c);
  size_t c_bytes = c.count * mr_element_type_size(row->type);
  const void *initial = mr_arena_copy(arena, c.data, c_bytes);
  const mr_product_routines *routines;
  for (int build = 0; (routines = mr_test_product_build(build, row->type)); build++) {
    memcpy(c.data, initial, c_bytes);
    if (row->beta == 0) memset(c.data, 0xFF, c_bytes);
    void *negation[] = {&(mr_test_matrix){row->type, c.data, row->n}};
    mr_product product = {routines, &shape,     a.data,    b.data,
                          c.data,   row->alpha, row->beta, mr_test_negate_tile,
                          negation};
    mr_product_run(&product, pool, scratch);
    for (int64_t i = 0; i < c.count; i++) {
      if (mr_load_real(row->type, c.data, i) == -expected[i]) continue;
      fail_msg("build %d, %s, %d by %d by %d, transposes %d %d: element %d is wrong", build,
               mr_element_type_name(row->b_type), (int)row->m, (int)row->n, (int)row->k,
               row->transposes_a, row->transposes_b, (int)i);
    }
  }
  mr_arena_destroy(arena);
}

static void check_shape(mr_arena *arena, mr_thread_pool *pool, void *scratch, product_case row,
                        uint64_t *seed) {
  static const mr_element_type types[] = {MR_F32, MR_F64, MR_F32, MR_F64, MR_BF16, MR_F16, MR_I8};
  for (int layout = 0; layout < 4; layout++) {
    row.transposes_a = layout & 1;
    row.transposes_b = layout & 2;
    row.gap = mr_test_random_between(seed, 0, 1) * 3;
    row.b_type = types[mr_test_random(seed) % MR_COUNT_OF(types)];
    row.type = row.b_type == MR_F64 ? MR_F64 : MR_F32;
    bool is_plain = mr_test_random(seed) % 2;  // Small products have their own way for that.
    row.alpha = is_plain || mr_test_random(seed) % 2 ? 1 : -2;
    row.beta = is_plain ? 0 : (double)mr_test_random_between(seed, 0, 2);
    check(arena, pool, scratch, &row);
  }
}

static void test_tile_edges(mr_arena *arena) {
  static const int columns[] = {1, 2, 3, 4, 7, 8, 9, 12, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65};
  static const int depths[] = {1, 2, 7, 8, 9, 16, 19, 33};
  void *scratch = mr_test_scratch(arena, MR_GEMM_SCRATCH_BYTES);
  uint64_t seed = 1;
  for (int m = 1; m <= 17; m++) {
    for (size_t j = 0; j < MR_COUNT_OF(columns); j++) {
      int k = depths[mr_test_random(&seed) % MR_COUNT_OF(depths)];
      check_shape(arena, NULL, scratch, (product_case){1 + m % 2, m, columns[j], k}, &seed);
    }
  }
}

static void test_block_edges_on_threads(mr_arena *arena) {
  static const product_case shapes[] = {
      {1, 49, 40, 530},   {1, 7, 1030, 70},   {1, 1600, 9, 20},  {5, 20, 32, 64},
      {1, 13, 270, 400},  {1, 1, 4200, 40},   {1, 3, 37, 4200},  {7, 1, 64, 300},
      {1, 4, 300, 520},   {1, 103, 64, 100},  {1, 9, 1024, 150}, {1, 2, 48, 2100},
      {1, 53, 16, 21000}, {1, 16, 2100, 259}, {1, 7, 700, 771},  {1, 130, 61, 120},
      {2, 250, 40, 90},   {40, 17, 20, 33},
  };
  mr_thread_pool *pool = mr_test_pool(arena, 3);
  void *scratch = mr_test_scratch(arena, 3 * MR_GEMM_SCRATCH_BYTES);
  uint64_t seed = 2;
  for (size_t i = 0; i < MR_COUNT_OF(shapes); i++)
    check_shape(arena, pool, scratch, shapes[i], &seed);
}

// Each B just fits its share of the scratch, but not once its last panel is padded.
static void test_packed_operands_stay_apart(mr_arena *arena) {
  void *scratch = mr_test_scratch(arena, MR_GEMM_SCRATCH_BYTES);
  check(arena, NULL, scratch,
        &(product_case){1, 24, 327, 400, true, .type = MR_F32, .b_type = MR_F32, .alpha = 1});
  check(arena, NULL, scratch,
        &(product_case){1, 24, 327, 200, true, .type = MR_F64, .b_type = MR_F64, .alpha = 1});
}

static void test_bits_do_not_depend_on_threads(mr_arena *arena) {
  static const int shapes[][3] = {{70, 83, 700}, {1, 333, 700},  {3, 333, 700},
                                  {333, 1, 700}, {11, 333, 700}, {250, 60, 120}};
  enum { COUNT = 333 * 700 };
  float *data = MR_NEW_ARRAY(arena, float, COUNT);
  uint64_t seed = 3;
  for (int i = 0; i < COUNT; i++) data[i] = (float)mr_test_random_between(&seed, -999, 999) / 77;
  void *scratch = mr_test_scratch(arena, 5 * MR_GEMM_SCRATCH_BYTES);
  mr_context context;
  mr_context_initialize(&context, NULL, mr_test_pool(arena, 5));
  for (size_t i = 0; i < 2 * MR_COUNT_OF(shapes); i++) {
    int m = shapes[i / 2][0];
    int n = shapes[i / 2][1];
    int k = shapes[i / 2][2];
    float *serial = MR_NEW_ARRAY(arena, float, m *n);
    float *parallel = MR_NEW_ARRAY(arena, float, m *n);
    mr_matrix b = i % 2 ? (mr_matrix){data, 1, k} : (mr_matrix){data, n, 1};
    mr_gemm gemm = {MR_F32, m, n, k, 0.3, 0, {data, k, 1}, b, {serial, n, 1}};
    mr_gemm_serial(context.isa, &gemm, scratch);
    gemm.c.data = parallel;
    mr_gemm_parallel(&context, &gemm, scratch);
    assert_memory_equal(serial, parallel, sizeof(float) * m * n);
  }
}

static void test_column_major_and_empty_products(mr_arena *arena) {
  void *scratch = mr_test_scratch(arena, MR_GEMM_SCRATCH_BYTES);
  const double a[] = {1, 2, 3, 4};
  const double b[] = {5, 6, 7, 8, 9, 10};
  double c[] = {1, 1, -1, 1, 1, -1, 1, 1};
  mr_gemm gemm = {MR_F64, 2, 3, 2, 1, 1, {a, 2, 1}, {b, 3, 1}, {c, 1, 3}};
  mr_gemm_serial(mr_detect_isa(), &gemm, scratch);
  assert_memory_equal(c, ((double[]){22, 48, -1, 25, 55, -1, 28, 62}), sizeof(c));
  gemm.k = 0;
  gemm.beta = 2;
  mr_gemm_serial(mr_detect_isa(), &gemm, scratch);
  assert_memory_equal(c, ((double[]){44, 96, -1, 50, 110, -1, 56, 124}), sizeof(c));
}

static void test_every_half_precision_value_widens(mr_arena *arena) {
  enum { COUNT = 1 << 16 };
  uint16_t *halves = MR_NEW_ARRAY(arena, uint16_t, COUNT);
  for (int i = 0; i < COUNT; i++) halves[i] = (uint16_t)i;
  float *widened = MR_NEW_ARRAY(arena, float, COUNT);
  const mr_product_routines *routines;
  for (int build = 0; (routines = mr_test_product_build(build, MR_F32)); build++) {
    routines->pack_b(&(mr_panel_source){halves, MR_F16, 1, COUNT, COUNT, 1}, widened);
    for (int i = 0; i < COUNT; i++) {
      double expected = mr_float_decode(MR_F16, i);
      assert_true(isnan(expected) ? isnan(widened[i]) : widened[i] == expected);
    }
  }
}

static void test_a_cancelled_product_stops(mr_arena *arena) {
  mr_contraction shape = describe(&(product_case){1, 8, 8, 8, .type = MR_F32, .b_type = MR_F32});
  uint64_t seed = 4;
  void *operand = mr_test_integers(arena, MR_F32, 64, &seed).data;
  float *c = mr_test_scratch(arena, 64 * sizeof(float));
  mr_context context;
  mr_context_initialize(&context, NULL, NULL);
  atomic_int cancelled = 1;
  context.cancelled = &cancelled;
  mr_kernel_call call = {&shape, (void *[]){operand, operand, c}};
  assert_error(mr_contraction_kernel(&context, &call), "cancelled");
  assert_true(isnan(c[0]));
  mr_context_finalize(&context);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_tile_edges),
      arena_test(test_block_edges_on_threads),
      arena_test(test_packed_operands_stay_apart),
      arena_test(test_bits_do_not_depend_on_threads),
      arena_test(test_column_major_and_empty_products),
      arena_test(test_a_cancelled_product_stops),
      arena_test(test_every_half_precision_value_widens),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
