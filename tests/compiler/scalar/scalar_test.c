// Comparisons, extrema, the fusing of products, and the functions that are calls.
#include "compiler/scalar/scalar.h"

#include <math.h>

#include "ir/builder.h"
#include "support/elementwise.h"
#include "support/test.h"
#include "support/ulp.h"

static const float ascending[] = {-NAN, -INFINITY, -1, -0.0F, 0, 2, INFINITY, NAN};
enum { VALUE_COUNT = MR_COUNT_OF(ascending) };

static void fill(float *array, float value) {
  for (int i = 0; i < VALUE_COUNT; i++) array[i] = value;
}

static void test_extrema_keep_nan_and_order_zeros(mr_arena *arena) {
  for (int trial = 0; trial < 4 * VALUE_COUNT; trial++) {
    int k = trial / 4;
    bool is_maximum = trial & 1;
    float other[VALUE_COUNT];
    fill(other, ascending[k]);
    mr_test_op op = {is_maximum ? MR_OP_MAXIMUM : MR_OP_MINIMUM, MR_F32, MR_F32, 2};
    op.last_constant = trial & 2 ? other : NULL;
    const float *results =
        mr_test_apply(arena, op, VALUE_COUNT, (const void *[]){ascending, other});
    for (int i = 0; i < VALUE_COUNT; i++) {
      if (isnan(ascending[i]) || isnan(ascending[k])) {
        assert_true(isnan(results[i]));
      } else {
        assert_memory_equal(&results[i], &ascending[(i > k) == is_maximum ? i : k], sizeof(float));
      }
    }
  }
}

static const uint8_t *compare(mr_arena *arena, const char *direction, const char *order, int k) {
  const mr_field fields[] = {
      {"compare_type", mr_enum_attribute(arena, "stablehlo.comparison_type", order)},
      {"comparison_direction",
       mr_enum_attribute(arena, "stablehlo.comparison_direction", direction)}};
  mr_test_op op = {MR_OP_COMPARE, MR_F32, MR_BOOL, 2, mr_dictionary_attribute(arena, 2, fields)};
  float other[VALUE_COUNT];
  fill(other, ascending[k]);
  return mr_test_apply(arena, op, VALUE_COUNT, (const void *[]){ascending, other});
}

static void test_comparisons(mr_arena *arena) {
  for (int k = 0; k < VALUE_COUNT; k++) {
    const uint8_t *precedes = compare(arena, "LT", "TOTALORDER", k);
    const uint8_t *is_at_least = compare(arena, "GE", "FLOAT", k);
    const uint8_t *differs = compare(arena, "NE", "FLOAT", k);
    for (int i = 0; i < VALUE_COUNT; i++) {
      assert_int_equal(precedes[i], i < k);
      assert_int_equal(is_at_least[i], ascending[i] >= ascending[k]);
      assert_int_equal(differs[i], ascending[i] != ascending[k]);
    }
  }
}

// The node for a value that elementwise ops compute from a block's arguments.
static mr_scalar express(mr_graph *graph, const mr_value *value) {
  if (!value->producer) {
    mr_node argument = {MR_NODE_PARAMETER, MR_F32, .bits = (uint64_t)value->index};
    return (mr_scalar){MR_F32, {mr_node_intern(graph, &argument)}};
  }
  const mr_op *op = value->producer;
  mr_scalar operands[] = {express(graph, op->operands[0]), express(graph, op->operands[1])};
  return mr_scalar_apply(graph, op, operands);
}

static bool is_fused(const mr_builder *builder, mr_opcode opcode, mr_value *left, mr_value *right) {
  mr_value *result = mr_build_binary(builder, opcode, left, right);
  return express(mr_graph_create(builder->module->arena), result).parts[0]->kind ==
         MR_NODE_MULTIPLY_ADD;
}

static mr_value *times(const mr_builder *builder, mr_value *left, mr_value *right) {
  return mr_build_binary(builder, MR_OP_MULTIPLY, left, right);
}

static void test_products_fuse_unless_they_might_cancel(mr_arena *arena) {
  mr_module *module = mr_module_create_in(arena);
  const mr_builder *builder = &(mr_builder){module, mr_block_create(module)};
  const mr_type *type = mr_tensor_type(arena, MR_F32, (mr_integers){0});
  mr_value *a = mr_block_add_argument(module, builder->block, type);
  mr_value *b = mr_block_add_argument(module, builder->block, type);
  assert_true(is_fused(builder, MR_OP_ADD, times(builder, a, b), a));
  assert_true(is_fused(builder, MR_OP_SUBTRACT, a, times(builder, a, b)));
  assert_true(is_fused(builder, MR_OP_ADD, times(builder, a, a), times(builder, b, b)));
  assert_false(is_fused(builder, MR_OP_SUBTRACT, times(builder, a, b), times(builder, b, a)));
  assert_false(is_fused(builder, MR_OP_SUBTRACT, times(builder, a, a), times(builder, b, b)));
  mr_value *shared = times(builder, a, b);
  times(builder, shared, a);
  assert_false(is_fused(builder, MR_OP_ADD, shared, a));
}

static void test_zeta_and_polygamma(mr_arena *arena) {
  const long double pi_squared = M_PIl * M_PIl;
  const long double apery = 1.2020569031595942854L;
  const struct {
    mr_opcode opcode;
    double x, y;
    long double expected;
  } cases[] = {
      {MR_OP_ZETA, 2, 1, pi_squared / 6},
      {MR_OP_ZETA, 3, 0.5, 7 * apery},
      {MR_OP_ZETA, 3, -0.5, 7 * apery - 8},
      {MR_OP_ZETA, 4, 1, pi_squared * pi_squared / 90},
      {MR_OP_ZETA, 1.5, 1, 2.6123753486854883433L},
      {MR_OP_ZETA, 1e18, 1, 1},
      {MR_OP_ZETA, 2, INFINITY, 0},
      {MR_OP_ZETA, 1, 3, INFINITY},
      {MR_OP_ZETA, 2, -3, INFINITY},
      {MR_OP_ZETA, 0.5, 3, NAN},
      {MR_OP_ZETA, 2.5, -0.5, NAN},
      {MR_OP_POLYGAMMA, 0, 1, -0.57721566490153286061L},
      {MR_OP_POLYGAMMA, 1, 0.5, pi_squared / 2},
      {MR_OP_POLYGAMMA, 2, 1, -2 * apery},
      {MR_OP_POLYGAMMA, 3, 1, pi_squared * pi_squared / 15},
      {MR_OP_POLYGAMMA, 1.5, 1, NAN},
  };
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_test_op op = {cases[i].opcode, MR_F64, MR_F64, 2};
    const double *actual = mr_test_apply(arena, op, 1, (const void *[]){&cases[i].x, &cases[i].y});
    if (mr_test_ulp_error(MR_F64, *actual, cases[i].expected, 1) <= 8) continue;
    fail_msg("case %zu gave %.17g", i, *actual);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_extrema_keep_nan_and_order_zeros),
      arena_test(test_comparisons),
      arena_test(test_products_fuse_unless_they_might_cancel),
      arena_test(test_zeta_and_polygamma),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
