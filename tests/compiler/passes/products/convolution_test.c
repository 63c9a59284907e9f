#include <math.h>
#include <string.h>

#include "ir/geometry.h"
#include "support/lowered_products.h"

enum { MOST_SPATIAL = 3, MOST_RANK = MOST_SPATIAL + 2 };

// The transforms of Winograd's convolution round, even on small integers.
static const double winograd_tolerance = 1e-5;

typedef struct conv_case {
  mr_element_type type;
  int64_t batch, inputs, outputs;  // In each group.
  int64_t feature_groups, batch_groups;
  int spatial_count;
  int64_t sizes[MOST_SPATIAL];
  mr_window_axis windows[MOST_SPATIAL];
} conv_case;

static void set_list(mr_product_trial *trial, mr_op *op, const char *name, const int64_t *items,
                     int count) {
  mr_op_set_attribute(trial->builder.module, op, name,
                      mr_integers_attribute(trial->arena, (mr_integers){items, count}));
}

static void set_windows(mr_product_trial *trial, mr_op *op, const conv_case *row) {
  int count = row->spatial_count;
  int64_t lists[4][MOST_SPATIAL];
  int64_t *padding = MR_NEW_ARRAY(trial->arena, int64_t, 2 * count);
  for (int i = 0; i < count; i++) {
    lists[0][i] = row->windows[i].stride;
    lists[1][i] = row->windows[i].base_dilation;
    lists[2][i] = row->windows[i].window_dilation;
    lists[3][i] = row->windows[i].is_reversed;
    padding[2 * i] = row->windows[i].low;
    padding[2 * i + 1] = row->windows[i].high;
  }
  static const char *const names[] = {"window_strides", "lhs_dilation", "rhs_dilation",
                                      "window_reversal"};
  for (int i = 0; i < 4; i++) set_list(trial, op, names[i], lists[i], count);
  const mr_type *type = mr_tensor_type(trial->arena, MR_I64, MR_INTEGERS(count, 2));
  mr_module *module = trial->builder.module;
  mr_op_set_attribute(module, op, "padding", mr_dense_attribute(trial->arena, type, padding));
  mr_op_set_attribute(module, op, "feature_group_count",
                      mr_integer_attribute(trial->arena, MR_I64, row->feature_groups));
  mr_op_set_attribute(module, op, "batch_group_count",
                      mr_integer_attribute(trial->arena, MR_I64, row->batch_groups));
}

// With a random layout for each of the three tensors.
static mr_value *build_convolution(mr_product_trial *trial, const conv_case *row) {
  static const char *const names[3][3] = {
      {"input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions"},
      {"kernel_output_feature_dimension", "kernel_input_feature_dimension",
       "kernel_spatial_dimensions"},
      {"output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"}};
  int rank = row->spatial_count + 2;
  int64_t outputs = row->outputs * row->feature_groups * row->batch_groups;
  int64_t sizes[3][MOST_RANK] = {
      {row->batch * row->batch_groups, row->inputs * row->feature_groups},
      {outputs, row->inputs},
      {row->batch, outputs}};
  for (int i = 0; i < row->spatial_count; i++) {
    sizes[0][2 + i] = row->sizes[i];
    sizes[1][2 + i] = row->windows[i].size;
    sizes[2][2 + i] = mr_window_count(&row->windows[i], row->sizes[i]);
  }
  mr_field fields[9];
  const mr_type *types[3];
  for (int tensor = 0; tensor < 3; tensor++) {
    int64_t axes[MOST_RANK] = {0, 1, 2, 3, 4};
    int64_t shape[MOST_RANK];
    if (mr_test_random(trial->seed) % 3) mr_test_shuffle(trial->seed, rank, axes);
    for (int part = 0; part < rank; part++) shape[axes[part]] = sizes[tensor][part];
    types[tensor] = mr_tensor_type(trial->arena, row->type, (mr_integers){shape, rank});
    const mr_attribute *values[] = {
        mr_integer_attribute(trial->arena, MR_I64, axes[0]),
        mr_integer_attribute(trial->arena, MR_I64, axes[1]),
        mr_integers_attribute(trial->arena, (mr_integers){axes + 2, rank - 2})};
    for (int i = 0; i < 3; i++) fields[3 * tensor + i] = (mr_field){names[tensor][i], values[i]};
  }
  mr_value *operands[2];
  for (int i = 0; i < 2; i++)
    operands[i] = mr_product_trial_argument(trial, row->type, types[i]->shape);
  mr_value *result =
      mr_build_value(&trial->builder, MR_OP_CONVOLUTION, 2, operands, types[2], "dimension_numbers",
                     mr_struct_attribute(trial->arena, "stablehlo.conv", 9, fields));
  set_windows(trial, result->producer, row);
  return result;
}

// Mostly `usual`, and now and then up to `greatest`.
static int64_t mostly(uint64_t *seed, int64_t usual, int64_t greatest) {
  return mr_test_random(seed) % 3 ? usual : mr_test_random_between(seed, usual, greatest);
}

static conv_case random_case(uint64_t *seed) {
  static const mr_element_type types[] = {MR_F32, MR_F32, MR_F64, MR_F64, MR_BF16};
  conv_case row = {.type = types[mr_test_random(seed) % MR_COUNT_OF(types)],
                   .batch = mostly(seed, 1, 5),
                   .inputs = mr_test_random_between(seed, 1, 9),
                   .outputs = mr_test_random_between(seed, 1, 20),
                   .feature_groups = 1,
                   .batch_groups = 1,
                   .spatial_count = (int)mr_test_random_between(seed, 1, MOST_SPATIAL)};
  int64_t groups = mostly(seed, 1, 3);
  if (mr_test_random(seed) % 4 == 0) {
    groups = mr_test_random_between(seed, 8, 40);
    row.batch = row.inputs = row.outputs = 1;
  }
  *(mr_test_random(seed) % 3 ? &row.feature_groups : &row.batch_groups) = groups;
  static const int64_t longest[] = {400, 36, 12};
  for (int i = 0; i < row.spatial_count; i++) {
    row.sizes[i] = mr_test_random_between(seed, 5, longest[row.spatial_count - 1]);
    row.windows[i] = (mr_window_axis){.size = mr_test_random_between(seed, 1, 5),
                                      .stride = mostly(seed, 1, 3),
                                      .low = mr_test_random_between(seed, -1, 3),
                                      .high = mr_test_random_between(seed, -1, 3),
                                      .base_dilation = mostly(seed, 1, 3),
                                      .window_dilation = mostly(seed, 1, 2),
                                      .is_reversed = mr_test_random(seed) % 8 == 0};
  }
  return row;
}

static int64_t count_work(const conv_case *row) {
  int64_t work = row->batch * row->inputs * row->outputs * row->feature_groups * row->batch_groups;
  for (int i = 0; i < row->spatial_count; i++)
    work *= row->windows[i].size * mr_window_count(&row->windows[i], row->sizes[i]);
  return work;
}

static void test_random_convolutions_keep_their_values(mr_arena *arena) {
  static const char *const kernels[] = {"mr_contraction_kernel", "mr_depthwise_kernel",
                                        "mr_filter_kernel"};
  int calls[MR_COUNT_OF(kernels)] = {0};
  mr_thread_pool *pool = mr_test_pool(arena, 2);
  uint64_t seed = 1;
  for (int done = 0; done < 200;) {
    conv_case row = random_case(&seed);
    if (count_work(&row) < 33000 || count_work(&row) > 200000) continue;
    mr_product_trial trial = mr_product_trial_begin(arena, &seed);
    mr_product_trial_check(&trial, pool, build_convolution(&trial, &row));
    for (size_t i = 0; i < MR_COUNT_OF(kernels); i++)
      calls[i] += mr_product_trial_count(&trial, MR_OP_KERNEL_CALL, kernels[i]);
    mr_arena_destroy(trial.arena);
    done++;
  }
  for (size_t i = 0; i < MR_COUNT_OF(kernels); i++) assert_true(calls[i] >= 10);
}

#define WINDOW(size, low, high) \
  { size, 1, low, high, 1, 1 }

static void test_each_kind_of_convolution(mr_arena *arena) {
  static const struct {
    const char *kernel;
    conv_case row;
  } cases[] = {
      {"mr_filter_kernel",
       {MR_F64, 1, 1, 1, 1, 1, 2, {20, 75}, {WINDOW(7, 3, 3), WINDOW(7, 3, 3)}}},
      {"mr_filter_kernel",
       {MR_F32, 1, 2, 2, 1, 1, 2, {10, 150}, {WINDOW(2, 0, 1), WINDOW(3, 1, 1)}}},
      {"mr_filter_kernel", {MR_F32, 1, 1, 1, 1, 1, 1, {2500}, {WINDOW(31, 15, 15)}}},
      {"mr_filter_kernel", {MR_F32, 1, 2, 1, 1, 1, 1, {1500}, {WINDOW(141, 70, 70)}}},
      {"mr_filter_kernel", {MR_F64, 2, 1, 1, 1, 1, 1, {400}, {WINDOW(128, 0, 0)}}},
      {"mr_depthwise_kernel",
       {MR_F32, 1, 2, 1, 1, 45, 2, {12, 12}, {WINDOW(12, 1, 1), WINDOW(12, 1, 1)}}},
      {"mr_contraction_kernel",
       {MR_F32, 2, 24, 20, 1, 1, 2, {9, 9}, {WINDOW(1, 0, 0), WINDOW(1, 0, 0)}}},
      {"mr_contraction_kernel",
       {MR_F32, 3, 40, 8, 1, 1, 2, {11, 11}, {WINDOW(11, 1, 1), WINDOW(11, 1, 1)}}},
      {"mr_winograd_kernel",
       {MR_F32, 2, 32, 48, 1, 1, 2, {5, 6}, {WINDOW(3, 1, 1), WINDOW(3, 1, 1)}}},
      {"mr_winograd_kernel",
       {MR_F32, 1, 80, 32, 1, 1, 2, {8, 7}, {WINDOW(3, -1, 0), WINDOW(3, 2, 2)}}},
      {"mr_winograd_kernel",
       {MR_F32, 1, 32, 32, 1, 1, 2, {4, 230}, {WINDOW(3, 1, 1), WINDOW(3, 0, 0)}}},
      {"mr_winograd_kernel",
       {MR_F32, 25, 80, 80, 1, 1, 2, {5, 5}, {WINDOW(3, 1, 1), WINDOW(3, 1, 1)}}},
      {"mr_depthwise_kernel",
       {MR_F64, 2, 3, 1, 1, 1, 2, {20, 21}, {WINDOW(20, 2, 2), WINDOW(21, 1, 3)}}},
  };
  mr_thread_pool *pool = mr_test_pool(arena, 3);
  uint64_t seed = 2;
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_product_trial trial = mr_product_trial_begin(arena, &seed);
    if (strstr(cases[i].kernel, "winograd")) trial.tolerance = winograd_tolerance;
    mr_product_trial_check(&trial, pool, build_convolution(&trial, &cases[i].row));
    assert_int_equal(mr_product_trial_count(&trial, MR_OP_KERNEL_CALL, cases[i].kernel), 1);
    mr_arena_destroy(trial.arena);
  }
}

static const conv_case winograd_case = {
    MR_F32, 1, 32, 32, 1, 1, 2, {9, 7}, {WINDOW(3, 1, 1), WINDOW(3, 1, 1)}};

static void test_winograd_keeps_infinities_and_nans_in_place(mr_arena *arena) {
  uint64_t seed = 3;
  mr_product_trial trial = mr_product_trial_begin(arena, &seed);
  trial.tolerance = winograd_tolerance;
  mr_value *result = build_convolution(&trial, &winograd_case);
  float *input = (float *)trial.arguments.items[0]->data;
  input[100] = INFINITY;
  input[1500] = NAN;
  mr_product_trial_check(&trial, NULL, result);
  assert_int_equal(mr_product_trial_count(&trial, MR_OP_KERNEL_CALL, "mr_winograd_kernel"), 1);
}

static void test_high_precision_rules_out_winograd(mr_arena *arena) {
  uint64_t seed = 4;
  mr_product_trial trial = mr_product_trial_begin(arena, &seed);
  mr_value *result = build_convolution(&trial, &winograd_case);
  const mr_attribute *highest = mr_enum_attribute(arena, "stablehlo.precision", "HIGHEST");
  mr_op_set_attribute(trial.builder.module, result->producer, "precision_config",
                      mr_array_attribute(arena, 2, (const mr_attribute *[]){highest, highest}));
  mr_product_trial_check(&trial, NULL, result);
  assert_int_equal(mr_product_trial_count(&trial, MR_OP_KERNEL_CALL, "mr_contraction_kernel"), 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_random_convolutions_keep_their_values),
      arena_test(test_each_kind_of_convolution),
      arena_test(test_winograd_keeps_infinities_and_nans_in_place),
      arena_test(test_high_precision_rules_out_winograd),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
