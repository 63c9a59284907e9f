#include "ir/cost.h"

#include <string.h>

#include "formats/text.h"
#include "ir/verify.h"
#include "support/test.h"

static mr_cost cost_of(mr_arena *arena, const char *text) {
  mr_module *module = NULL;
  assert_ok(mr_parse_text(arena, (mr_bytes){text, strlen(text)}, "test", &module));
  assert_ok(mr_verify_module(module));
  return mr_function_cost(arena, module, mr_module_entry(module), (mr_machine_rates){2, 1, 100});
}

// The counts are those of jax.jit(f).lower(...).cost_analysis().
static void test_products_count_as_in_xla(mr_arena *arena) {
  static const struct {
    const char *op;
    const char *shapes[3];
    int flops;
    int bytes;
  } rows[] = {
      {"dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [2] x [1]",
       {"2x3x4", "2x4x5", "2x3x5"},
       240,
       376},
      {"convolution(%a, %b) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = "
       "{stride = [2, 1], pad = [[1, 1], [2, 0]], lhs_dilate = [1, 2], rhs_dilate = [2, 1]} "
       "{batch_group_count = 1 : i64, feature_group_count = 2 : i64}",
       {"2x4x9x7", "6x2x3x3", "2x6x4x13"},
       9120,
       4944},
      {"convolution(%a, %b) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = "
       "{stride = [2], pad = [[-1, 4]], lhs_dilate = [3]} "
       "{batch_group_count = 2 : i64, feature_group_count = 1 : i64}",
       {"4x3x10", "6x3x4", "2x6x14"},
       1296,
       1440},
  };
  for (size_t i = 0; i < MR_COUNT_OF(rows); i++) {
    const char *const *shapes = rows[i].shapes;
    mr_cost cost = cost_of(
        arena,
        mr_arena_format(
            arena,
            "func.func @main(%%a: tensor<%sxf32>, %%b: tensor<%sxf32>) {\n"
            "%%0 = stablehlo.%s : (tensor<%sxf32>, tensor<%sxf32>) -> tensor<%sxf32>\nreturn\n}",
            shapes[0], shapes[1], rows[i].op, shapes[0], shapes[1], shapes[2]));
    assert_int_equal(cost.flops, rows[i].flops);
    assert_int_equal(cost.bytes_accessed, rows[i].bytes);
  }
}

static void test_reads_are_followed_through_calls(mr_arena *arena) {
  mr_cost cost =
      cost_of(arena,
              "func.func @main(%a: tensor<8xf32>, %b: tensor<8xf32>) -> tensor<2xf32> {\n"
              "  %0 = call @raise(%a) : (tensor<8xf32>) -> tensor<8xf32>\n"
              "  %1 = call @raise(%a) : (tensor<8xf32>) -> tensor<8xf32>\n"
              "  %kept = stablehlo.optimization_barrier %b : tensor<8xf32>\n"
              "  %2 = stablehlo.slice %kept [0:2] : (tensor<8xf32>) -> tensor<2xf32>\n"
              "  return %2 : tensor<2xf32>\n"
              "}\n"
              "func.func private @raise(%x: tensor<8xf32>) -> tensor<8xf32> {\n"
              "  %0 = stablehlo.exponential %x : tensor<8xf32>\n"
              "  return %0 : tensor<8xf32>\n"
              "}\n");
  assert_int_equal(cost.flops, 0);
  assert_int_equal(cost.transcendentals, 16);
  assert_int_equal(cost.bytes_accessed, 144);
  assert_int_equal(cost.argument_bytes[0], 64);
  assert_float_equal(cost.argument_utilization[0], 2, 0);
  assert_float_equal(cost.argument_utilization[1], 0.25, 0);
  assert_int_equal(cost.result_bytes[0], 8);
  assert_float_equal(cost.optimal_seconds, 16.16, 1e-5);
}

int main(void) {
  const struct CMUnitTest tests[] = {arena_test(test_products_count_as_in_xla),
                                     arena_test(test_reads_are_followed_through_calls)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
