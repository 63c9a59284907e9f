#include "kernels/products/contraction.h"
#include "support/lowered_products.h"

enum { MOST_AXES = 6 };

static int64_t between(mr_product_trial *trial, int64_t least, int64_t greatest) {
  return mr_test_random_between(trial->seed, least, greatest);
}

// A value of this shape at the end of a random chain of ops that only move elements.
static mr_value *build_chain(mr_product_trial *trial, mr_element_type type, mr_integers shape,
                             int length) {
  if (length == 0) return mr_product_trial_argument(trial, type, shape);
  const mr_builder *builder = &trial->builder;
  int64_t sizes[MR_MAX_RANK];
  int64_t order[MR_MAX_RANK];
  int64_t starts[MR_MAX_RANK] = {0};
  for (int i = 0; i < shape.count; i++) sizes[i] = shape.items[i];
  mr_integers source = {sizes, shape.count};
  int axis = (int)between(trial, 0, shape.count - 1);
  switch (between(trial, 0, 4)) {
    case 0:
      mr_test_shuffle(trial->seed, shape.count, order);
      for (int i = 0; i < shape.count; i++) sizes[order[i]] = shape.items[i];
      return mr_build_transpose(builder, build_chain(trial, type, source, length - 1),
                                (mr_integers){order, shape.count});
    case 1:
      mr_test_shuffle(trial->seed, shape.count, order);
      for (int i = 0; i < shape.count; i++) sizes[i] = shape.items[order[i]];
      return mr_build_reshape(builder, build_chain(trial, type, source, length - 1), shape);
    case 2:
      for (int i = 0; i < shape.count; i++) order[i] = i == axis ? between(trial, 1, 2) : 1;
      starts[axis] = between(trial, 0, 2);
      sizes[axis] = starts[axis] + sizes[axis] * order[axis];
      return mr_build_slice(builder, build_chain(trial, type, source, length - 1), starts, sizes,
                            order);
    case 3: {
      mr_value *indices[MR_MAX_RANK];
      mr_element_type index_type = between(trial, 0, 1) ? MR_I32 : MR_U64;
      for (int i = 0; i < shape.count; i++)
        indices[i] = mr_product_trial_argument(trial, index_type, MR_NO_INTEGERS);
      sizes[axis] += 2;
      return mr_build_dynamic_slice(builder, build_chain(trial, type, source, length - 1), indices,
                                    shape.items);
    }
    default:
      for (int i = 0; i < shape.count; i++) order[i] = i;
      sizes[axis] = 1;
      return mr_build_broadcast(builder, build_chain(trial, type, source, length - 1), shape,
                                (mr_integers){order, shape.count});
  }
}

// `sizes` lists the batch, contracting and free axes, and `out_places` says where each went.
static mr_value *build_operand(mr_product_trial *trial, mr_element_type type, const int64_t *sizes,
                               int rank, int64_t *out_places) {
  mr_test_shuffle(trial->seed, rank, out_places);
  int64_t shape[MOST_AXES];
  for (int i = 0; i < rank; i++) shape[out_places[i]] = sizes[i];
  return build_chain(trial, type, (mr_integers){shape, rank}, (int)between(trial, 0, 3));
}

static mr_value *build_random_dot(mr_product_trial *trial) {
  // The stored type, the operands' and the result's.
  static const mr_element_type types[][3] = {
      {MR_F32, MR_F32, MR_F32},   {MR_F32, MR_F32, MR_F32}, {MR_F64, MR_F64, MR_F64},
      {MR_BF16, MR_BF16, MR_F32}, {MR_F16, MR_F32, MR_F32}, {MR_I8, MR_BF16, MR_BF16},
      {MR_F32, MR_F32, MR_F64},   {MR_C64, MR_C64, MR_C64}, {MR_C128, MR_C128, MR_C128},
      {MR_I8, MR_I8, MR_I32},     {MR_I8, MR_I8, MR_I8},    {MR_I16, MR_I16, MR_I32}};
  const mr_element_type *type = types[between(trial, 0, MR_COUNT_OF(types) - 1)];
  int batch = (int)between(trial, 0, 2);
  int depth = (int)between(trial, 1, 2);
  int64_t sizes[MOST_AXES];
  for (int i = 0; i < batch; i++) sizes[i] = between(trial, 1, 2);
  for (int i = 0; i < depth; i++)
    sizes[batch + i] = depth == 1 ? between(trial, 8, 30) : between(trial, 3, 6);
  mr_value *operands[2];
  int64_t places[2][MOST_AXES];
  for (int side = 0; side < 2; side++) {
    int rank = batch + depth;
    sizes[rank++] = between(trial, 0, 3) ? between(trial, 2, 24) : 16 * between(trial, 1, 4);
    if (between(trial, 0, 1)) sizes[rank++] = between(trial, 1, 3);
    mr_value *stored = build_operand(trial, type[0], sizes, rank, places[side]);
    operands[side] = mr_build_convert(&trial->builder, stored, type[1]);
  }
  mr_dot_axes axes = {{places[0], batch},
                      {places[1], batch},
                      {places[0] + batch, depth},
                      {places[1] + batch, depth}};
  mr_value *dot = mr_build_dot(&trial->builder, operands[0], operands[1], axes, type[2]);
  if (between(trial, 0, 1)) return dot;
  mr_test_shuffle(trial->seed, mr_rank(dot), sizes);
  return mr_build_transpose(&trial->builder, dot, (mr_integers){sizes, mr_rank(dot)});
}

static void test_random_products_keep_their_values(mr_arena *arena) {
  enum { TRIALS = 400 };
  mr_thread_pool *pool = mr_test_pool(arena, 2);
  uint64_t seed = 1;
  int lowered = 0;
  for (int i = 0; i < TRIALS; i++) {
    mr_product_trial trial = mr_product_trial_begin(arena, &seed);
    mr_product_trial_check(&trial, pool, build_random_dot(&trial));
    lowered += mr_product_trial_count(&trial, MR_OP_KERNEL_CALL, NULL);
    mr_arena_destroy(trial.arena);
  }
  assert_true(lowered > TRIALS / 2);
}

static void assert_only_a_call(const mr_product_trial *trial) {
  const mr_block *body = trial->function->body;
  assert_int_equal(body->first->opcode, MR_OP_KERNEL_CALL);
  assert_ptr_equal(body->first->next, body->last);
}

static void test_attention_needs_no_copies(mr_arena *arena) {
  uint64_t seed = 2;
  mr_product_trial trial = mr_product_trial_begin(arena, &seed);
  const mr_builder *builder = &trial.builder;
  mr_value *weights = mr_product_trial_argument(&trial, MR_F32, MR_INTEGERS(3, 20, 24));
  mr_value *projected = mr_product_trial_argument(&trial, MR_F32, MR_INTEGERS(24, 144));
  mr_value *values = mr_build_reshape(builder, mr_build_slice_axis(builder, projected, 1, 96, 144),
                                      MR_INTEGERS(24, 3, 16));
  mr_dot_axes axes = {MR_INTEGERS(1), MR_INTEGERS(0), MR_INTEGERS(0), MR_INTEGERS(2)};
  mr_value *mixed = mr_build_dot(builder, values, weights, axes, MR_F32);
  mr_product_trial_check(&trial, NULL, mr_build_transpose(builder, mixed, MR_INTEGERS(2, 0, 1)));
  assert_only_a_call(&trial);
}

static const mr_dot_axes matrix_axes = {.left_contracting = {(const int64_t[]){1}, 1},
                                        .right_contracting = {(const int64_t[]){0}, 1}};

static void test_narrow_weights_are_read_in_place(mr_arena *arena) {
  uint64_t seed = 3;
  mr_product_trial trial = mr_product_trial_begin(arena, &seed);
  mr_value *weights = mr_product_trial_argument(&trial, MR_BF16, MR_INTEGERS(300, 250));
  mr_value *vector = mr_product_trial_argument(&trial, MR_F32, MR_INTEGERS(250));
  weights = mr_build_convert(&trial.builder, weights, MR_F32);
  mr_product_trial_check(&trial, NULL,
                         mr_build_dot(&trial.builder, weights, vector, matrix_axes, MR_F32));
  assert_only_a_call(&trial);
}

static void test_sizes_choose_the_lowering(mr_arena *arena) {
  static const struct {
    int64_t m, n, k;
    int calls, reductions;
  } cases[] = {{6, 6, 6, 0, 0},     {1, 384, 128, 0, 0}, {200, 1, 16, 0, 0},  {100, 100, 1, 0, 0},
               {1, 1, 90000, 0, 0}, {16, 16, 16, 1, 0},  {1, 300, 300, 1, 0}, {5, 9, 6000, 1, 1}};
  uint64_t seed = 4;
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_product_trial trial = mr_product_trial_begin(arena, &seed);
    mr_value *a = mr_product_trial_argument(&trial, MR_F32, MR_INTEGERS(cases[i].m, cases[i].k));
    mr_value *b = mr_product_trial_argument(&trial, MR_F32, MR_INTEGERS(cases[i].k, cases[i].n));
    mr_product_trial_check(&trial, NULL, mr_build_dot(&trial.builder, a, b, matrix_axes, MR_F32));
    assert_int_equal(mr_product_trial_count(&trial, MR_OP_KERNEL_CALL, NULL), cases[i].calls);
    assert_int_equal(mr_product_trial_count(&trial, MR_OP_REDUCE, NULL), cases[i].reductions);
  }
}

// The parameters of the only kernel call.
static const mr_contraction *find_contraction(const mr_product_trial *trial) {
  assert_int_equal(mr_product_trial_count(trial, MR_OP_KERNEL_CALL, NULL), 1);
  const mr_op *op = trial->function->body->first;
  while (op->opcode != MR_OP_KERNEL_CALL) op = op->next;
  const mr_attribute *parameters = mr_get(op->attributes, "parameters");
  return mr_arena_copy(trial->arena, parameters->data, parameters->size);
}

static mr_value *build_matrix(mr_product_trial *trial, mr_element_type type, int64_t rows,
                              int64_t columns, bool is_transposed) {
  if (!is_transposed) return mr_product_trial_argument(trial, type, MR_INTEGERS(rows, columns));
  mr_value *stored = mr_product_trial_argument(trial, type, MR_INTEGERS(columns, rows));
  return mr_build_transpose(&trial->builder, stored, MR_INTEGERS(1, 0));
}

static void test_two_narrow_operands_stay_narrow(mr_arena *arena) {
  static const struct {
    mr_element_type type, result;
    int64_t m, n, k;
  } cases[] = {{MR_BF16, MR_F32, 29, 131, 68},
               {MR_BF16, MR_BF16, 24, 128, 1036},
               {MR_I8, MR_I32, 31, 150, 76},
               {MR_I8, MR_I32, 24, 129, 1040}};
  mr_thread_pool *pool = mr_test_pool(arena, 3);
  uint64_t seed = 5;
  for (size_t i = 0; i < 2 * MR_COUNT_OF(cases); i++) {
    mr_product_trial trial = mr_product_trial_begin(arena, &seed);
    mr_element_type type = cases[i / 2].type;
    mr_value *a = build_matrix(&trial, type, cases[i / 2].m, cases[i / 2].k, i % 3 == 0);
    mr_value *b = build_matrix(&trial, type, cases[i / 2].k, cases[i / 2].n, i % 2);
    for (int side = 0; side < 2 && type == MR_I8; side++) {
      const mr_attribute *stored = trial.arguments.items[side];
      for (int64_t j = 0; j < mr_type_element_count(stored->type); j += 1 + side)
        ((int8_t *)stored->data)[j] = (int8_t)(j % 5 ? INT8_MIN : between(&trial, -128, 127));
    }
    mr_product_trial_check(&trial, pool,
                           mr_build_dot(&trial.builder, a, b, matrix_axes, cases[i / 2].result));
    assert_true(find_contraction(&trial)->has_narrow_a);
    mr_arena_destroy(trial.arena);
  }
}

static void test_a_matrix_times_its_transpose_is_mirrored(mr_arena *arena) {
  mr_thread_pool *pool = mr_test_pool(arena, 3);
  uint64_t seed = 6;
  for (int is_transposed = 0; is_transposed < 2; is_transposed++) {
    mr_product_trial trial = mr_product_trial_begin(arena, &seed);
    mr_value *a = build_matrix(&trial, is_transposed ? MR_F64 : MR_F32, 197, 128, is_transposed);
    mr_dot_axes axes = {.left_contracting = MR_INTEGERS(1), .right_contracting = MR_INTEGERS(1)};
    mr_product_trial_check(&trial, pool,
                           mr_build_dot(&trial.builder, a, a, axes, a->type->element));
    assert_true(find_contraction(&trial)->needs_only_lower);
    mr_arena_destroy(trial.arena);
  }
}

static void test_a_masked_triangle_is_left_out(mr_arena *arena) {
  static const struct {
    const char *direction;
    int left_axis;
    bool keeps_if_true, needs_only_lower;
  } cases[] = {{"GE", 0, true, true},  {"LE", 1, true, true},   {"GT", 0, true, true},
               {"LT", 0, false, true}, {"GE", 1, false, true},  {"GE", 1, true, false},
               {"NE", 0, true, false}, {"GE", 0, false, false}, {"EQ", 0, false, false}};
  mr_thread_pool *pool = mr_test_pool(arena, 3);
  uint64_t seed = 9;
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_product_trial trial = mr_product_trial_begin(arena, &seed);
    const mr_builder *builder = &trial.builder;
    mr_value *a = build_matrix(&trial, MR_F64, i % 2 ? 70 : 150, 40, false);
    mr_value *b = build_matrix(&trial, MR_F64, 40, 130, false);
    mr_value *kept =
        mr_build_unary(builder, MR_OP_ABS, mr_build_dot(builder, a, b, matrix_axes, MR_F64));
    mr_value *left = mr_build_iota(builder, MR_I32, mr_shape(kept), cases[i].left_axis);
    mr_value *right = mr_build_iota(builder, MR_I32, mr_shape(kept), 1 - cases[i].left_axis);
    mr_value *mask = mr_build_compare(builder, cases[i].direction, left, right);
    mr_value *other = mr_build_like(builder, kept, -1);
    mr_product_trial_check(&trial, pool,
                           cases[i].keeps_if_true ? mr_build_select(builder, mask, kept, other)
                                                  : mr_build_select(builder, mask, other, kept));
    assert_int_equal(find_contraction(&trial)->needs_only_lower, cases[i].needs_only_lower);
    mr_arena_destroy(trial.arena);
  }
}

static void test_only_the_scales_of_outputs_follow_the_product(mr_arena *arena) {
  uint64_t seed = 7;
  for (int i = 0; i < 8; i++) {
    mr_product_trial trial = mr_product_trial_begin(arena, &seed);
    const mr_builder *builder = &trial.builder;
    int scaled_axis = i & 1;  // The outputs, or the depth.
    mr_value *weights =
        mr_build_convert(builder, build_matrix(&trial, MR_I8, 40, 30, false), MR_F32);
    mr_value *scales =
        mr_product_trial_argument(&trial, MR_F32, MR_INTEGERS(mr_dimension(weights, scaled_axis)));
    scales = mr_build_broadcast(builder, scales, mr_shape(weights), MR_INTEGERS(scaled_axis));
    weights = i & 2 ? mr_build_binary(builder, MR_OP_MULTIPLY, weights, scales)
                    : mr_build_binary(builder, MR_OP_MULTIPLY, scales, weights);
    mr_value *left = i & 4 ? weights : build_matrix(&trial, MR_F32, 9, 30, false);
    mr_value *right = i & 4 ? build_matrix(&trial, MR_F32, 30, 9, false)
                            : mr_build_transpose(builder, weights, MR_INTEGERS(1, 0));
    mr_product_trial_check(&trial, NULL, mr_build_dot(builder, left, right, matrix_axes, MR_F32));
    assert_int_equal(find_contraction(&trial)->b_type, scaled_axis == 0 ? MR_I8 : MR_F32);
    mr_arena_destroy(trial.arena);
  }
}

static void test_scaling_in_integers_still_wraps(mr_arena *arena) {
  uint64_t seed = 10;
  mr_product_trial trial = mr_product_trial_begin(arena, &seed);
  const mr_builder *builder = &trial.builder;
  mr_value *weights = build_matrix(&trial, MR_I8, 30, 40, false);
  mr_value *scale = mr_build_integer(builder, MR_I8, MR_NO_INTEGERS, 100);
  scale = mr_build_broadcast(builder, scale, mr_shape(weights), MR_NO_INTEGERS);
  weights = mr_build_binary(builder, MR_OP_MULTIPLY, scale, weights);
  mr_value *rows = build_matrix(&trial, MR_I8, 9, 30, false);
  mr_product_trial_check(&trial, NULL, mr_build_dot(builder, rows, weights, matrix_axes, MR_F32));
}

static void test_a_matrix_made_for_one_row_is_not_stored(mr_arena *arena) {
  uint64_t seed = 8;
  mr_product_trial trial = mr_product_trial_begin(arena, &seed);
  mr_value *row = build_matrix(&trial, MR_F32, 1, 300, false);
  mr_value *matrix =
      mr_build_unary(&trial.builder, MR_OP_ABS, build_matrix(&trial, MR_F32, 300, 300, false));
  mr_product_trial_check(&trial, NULL,
                         mr_build_dot(&trial.builder, row, matrix, matrix_axes, MR_F32));
  assert_int_equal(mr_product_trial_count(&trial, MR_OP_KERNEL_CALL, NULL), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_random_products_keep_their_values),
      arena_test(test_attention_needs_no_copies),
      arena_test(test_narrow_weights_are_read_in_place),
      arena_test(test_sizes_choose_the_lowering),
      arena_test(test_two_narrow_operands_stay_narrow),
      arena_test(test_a_matrix_times_its_transpose_is_mirrored),
      arena_test(test_a_masked_triangle_is_left_out),
      arena_test(test_only_the_scales_of_outputs_follow_the_product),
      arena_test(test_scaling_in_integers_still_wraps),
      arena_test(test_a_matrix_made_for_one_row_is_not_stored),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
