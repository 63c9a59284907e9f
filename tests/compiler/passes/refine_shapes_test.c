// Dynamic ops and symbolic shapes become static, and shapes that do not fit are refused.
#include "compiler/passes/refine_shapes.h"
#include "ir/verify.h"
#include "support/passes.h"
#include "support/test.h"

static const mr_pass_case cases[] = {
    {"dynamic ops on constant sizes", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<2x3xf32>, %v: tensor<f32>) -> tensor<9xf32> {\n"
     "  %shape = stablehlo.constant dense<6> : tensor<1xi64>\n"
     "  %one = stablehlo.constant dense<1> : tensor<1xi64>\n"
     "  %zero = stablehlo.subtract %one, %one : tensor<1xi64>\n"
     "  %two = stablehlo.add %one, %one : tensor<1xi64>\n"
     "  %flat = stablehlo.dynamic_reshape %x, %shape : (tensor<2x3xf32>, tensor<1xi64>) ->"
     "     tensor<6xf32>\n"
     "  %r = stablehlo.dynamic_pad %flat, %v, %one, %two, %zero : (tensor<6xf32>,"
     "     tensor<f32>, tensor<1xi64>, tensor<1xi64>, tensor<1xi64>) -> tensor<9xf32>\n"
     "  return %r : tensor<9xf32>\n"
     "}\n",
     "dynamic_pad=0 dynamic_reshape=0 pad=1"},
};

static void cases_keep_their_values(mr_arena *arena) {
  mr_test_pass_cases(arena, cases, MR_COUNT_OF(cases));
}

static const char *const program =
    "func.func @main(%x: tensor<?x3xf32>, %y: tensor<?x3xf32>) -> tensor<?xf32> {\n"
    "  %rows = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x3xf32>) -> tensor<i32>\n"
    "  %three = stablehlo.constant dense<3> : tensor<i32>\n"
    "  %holds = stablehlo.compare NE, %rows, %three : (tensor<i32>, tensor<i32>) ->"
    "     tensor<i1>\n"
    "  stablehlo.custom_call @shape_assertion(%holds, %rows) {error_message = \"b={0},{7}\","
    "     has_side_effect = true} : (tensor<i1>, tensor<i32>) -> ()\n"
    "  %sum = stablehlo.add %x, %y : tensor<?x3xf32>\n"
    "  %count = stablehlo.multiply %rows, %three : tensor<i32>\n"
    "  %r = call @flatten(%sum, %count) : (tensor<?x3xf32>, tensor<i32>) -> tensor<?xf32>\n"
    "  return %r : tensor<?xf32>\n"
    "}\n"
    "func.func private @flatten(%x: tensor<?x3xf32>, %count: tensor<i32>) -> tensor<?xf32>"
    "   {\n"
    "  %shape = stablehlo.reshape %count : (tensor<i32>) -> tensor<1xi32>\n"
    "  %r = stablehlo.dynamic_reshape %x, %shape : (tensor<?x3xf32>, tensor<1xi32>) ->"
    "     tensor<?xf32>\n"
    "  return %r : tensor<?xf32>\n"
    "}\n";

static mr_status refine(mr_module *module, mr_integers first, mr_integers second) {
  return mr_refine_shapes(module, 2, (mr_integers[]){first, second});
}

static void shapes_flow_through_calls(mr_arena *arena) {
  mr_module *module = mr_test_module(arena, program);
  assert_ok(refine(module, MR_INTEGERS(5, 3), MR_INTEGERS(5, 3)));
  assert_ok(mr_verify_module(module));
  const mr_type *result = mr_module_entry(module)->results.items[0].type;
  assert_string_equal(mr_type_text(arena, result), "tensor<15xf32>");
  mr_test_expect_census(module, "refined", "reshape=1 custom_call=0 constant=0");
}

static void bad_shapes_are_refused(mr_arena *arena) {
  const struct {
    mr_integers first;
    mr_integers second;
    const char *message;
  } rows[] = {
      {MR_INTEGERS(3, 3), MR_INTEGERS(3, 3), "b=3,{7}"},
      {MR_INTEGERS(5, 3), MR_INTEGERS(5, 4), "argument 1: expected tensor<?x3xf32>"},
      {MR_INTEGERS(5), MR_INTEGERS(5, 3), "but got tensor<5xf32>"},
      {MR_INTEGERS(5, 3), MR_INTEGERS(6, 3), "stablehlo.add"},
      {MR_INTEGERS(1 << 30, 3), MR_INTEGERS(1 << 30, 3), "stablehlo.dynamic_reshape"},
      {MR_INTEGERS(INT64_MAX, 3), MR_INTEGERS(5, 3), "too many elements"},
  };
  for (size_t i = 0; i < MR_COUNT_OF(rows); i++) {
    mr_module *module = mr_test_module(arena, program);
    assert_error(refine(module, rows[i].first, rows[i].second), rows[i].message);
  }
}

static void a_shape_made_from_data_is_refused(mr_arena *arena) {
  mr_module *module = mr_test_module(
      arena,
      "func.func @main(%shape: tensor<1xi32>) -> tensor<?xf32> {\n"
      "  %r = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>\n"
      "  return %r : tensor<?xf32>\n"
      "}\n");
  assert_error(mr_refine_shapes(module, 1, &MR_INTEGERS(1)), "does not follow from");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(cases_keep_their_values),
      arena_test(shapes_flow_through_calls),
      arena_test(bad_shapes_are_refused),
      arena_test(a_shape_made_from_data_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
