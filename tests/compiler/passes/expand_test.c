// Rare ops, spelled in common ones.
#include "compiler/passes/passes.h"
#include "eval/eval.h"
#include "support/passes.h"
#include "support/test.h"

static const mr_pass_case cases[] = {
    {"bitcast 3xf64 to 3x4xi16", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<3xf64>) -> tensor<3x4xi16> {\n"
     "  %r = stablehlo.bitcast_convert %x : (tensor<3xf64>) -> tensor<3x4xi16>\n"
     "  return %r : tensor<3x4xi16>\n"
     "}\n",
     ""},
    {"bitcast 3x4xi8 to 3xf32", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<3x4xi8>) -> tensor<3xf32> {\n"
     "  %r = stablehlo.bitcast_convert %x : (tensor<3x4xi8>) -> tensor<3xf32>\n"
     "  return %r : tensor<3xf32>\n"
     "}\n",
     ""},
    {"bitcast 3xi8 to 3x2xi4", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<3xi8>) -> tensor<3x2xi4> {\n"
     "  %r = stablehlo.bitcast_convert %x : (tensor<3xi8>) -> tensor<3x2xi4>\n"
     "  return %r : tensor<3x2xi4>\n"
     "}\n",
     ""},
    {"bitcast 3xcomplex<f64> to 3x2xcomplex<f32>", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<3xcomplex<f64>>) -> tensor<3x2xcomplex<f32>> {\n"
     "  %r = stablehlo.bitcast_convert %x : (tensor<3xcomplex<f64>>) ->"
     "     tensor<3x2xcomplex<f32>>\n"
     "  return %r : tensor<3x2xcomplex<f32>>\n"
     "}\n",
     ""},
    {"THREE_FRY into 3x5xui32", "canonicalize,expand,optimize",
     "func.func @main(%s: tensor<2xui64>) -> (tensor<2xui64>, tensor<3x5xui32>) {\n"
     "  %r:2 = stablehlo.rng_bit_generator %s, algorithm = THREE_FRY : (tensor<2xui64>) ->"
     "     (tensor<2xui64>, tensor<3x5xui32>)\n"
     "  return %r#0, %r#1 : tensor<2xui64>, tensor<3x5xui32>\n"
     "}\n",
     "rng_bit_generator=0"},
    {"THREE_FRY into 3x4xui8", "canonicalize,expand,optimize",
     "func.func @main(%s: tensor<2xui64>) -> (tensor<2xui64>, tensor<3x4xui8>) {\n"
     "  %r:2 = stablehlo.rng_bit_generator %s, algorithm = THREE_FRY : (tensor<2xui64>) ->"
     "     (tensor<2xui64>, tensor<3x4xui8>)\n"
     "  return %r#0, %r#1 : tensor<2xui64>, tensor<3x4xui8>\n"
     "}\n",
     "rng_bit_generator=0"},
    {"THREE_FRY into 3xui64", "canonicalize,expand,optimize",
     "func.func @main(%s: tensor<2xui64>) -> (tensor<2xui64>, tensor<3xui64>) {\n"
     "  %r:2 = stablehlo.rng_bit_generator %s, algorithm = THREE_FRY : (tensor<2xui64>) ->"
     "     (tensor<2xui64>, tensor<3xui64>)\n"
     "  return %r#0, %r#1 : tensor<2xui64>, tensor<3xui64>\n"
     "}\n",
     "rng_bit_generator=0"},
    {"PHILOX into 3x5xui32", "canonicalize,expand,optimize",
     "func.func @main(%s: tensor<3xui64>) -> (tensor<3xui64>, tensor<3x5xui32>) {\n"
     "  %r:2 = stablehlo.rng_bit_generator %s, algorithm = PHILOX : (tensor<3xui64>) ->"
     "     (tensor<3xui64>, tensor<3x5xui32>)\n"
     "  return %r#0, %r#1 : tensor<3xui64>, tensor<3x5xui32>\n"
     "}\n",
     "rng_bit_generator=0"},
    {"PHILOX into 7xui64", "canonicalize,expand,optimize",
     "func.func @main(%s: tensor<2xui64>) -> (tensor<2xui64>, tensor<7xui64>) {\n"
     "  %r:2 = stablehlo.rng_bit_generator %s, algorithm = PHILOX : (tensor<2xui64>) ->"
     "     (tensor<2xui64>, tensor<7xui64>)\n"
     "  return %r#0, %r#1 : tensor<2xui64>, tensor<7xui64>\n"
     "}\n",
     "rng_bit_generator=0"},
    {"DEFAULT into ui16", "canonicalize,expand,optimize",
     "func.func @main(%s: tensor<2xui64>) -> (tensor<2xui64>, tensor<ui16>) {\n"
     "  %r:2 = stablehlo.rng_bit_generator %s, algorithm = DEFAULT : (tensor<2xui64>) ->"
     "     (tensor<2xui64>, tensor<ui16>)\n"
     "  return %r#0, %r#1 : tensor<2xui64>, tensor<ui16>\n"
     "}\n",
     "rng_bit_generator=0"},
    {"batch norm in training", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<4x3x2xf32>, %s: tensor<3xf32>, %o: tensor<3xf32>) ->"
     "   (tensor<4x3x2xf32>, tensor<3xf32>, tensor<3xf32>) {\n"
     "  %r:3 = \"stablehlo.batch_norm_training\"(%x, %s, %o) {epsilon = 9.0 : f32,"
     "     feature_index = 1 : i64} : (tensor<4x3x2xf32>, tensor<3xf32>, tensor<3xf32>) ->"
     "     (tensor<4x3x2xf32>, tensor<3xf32>, tensor<3xf32>)\n"
     "  return %r#0, %r#1, %r#2 : tensor<4x3x2xf32>, tensor<3xf32>, tensor<3xf32>\n"
     "}\n",
     "batch_norm_training=0", 1e-5},
    {"batch norm in inference", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<4x3xf32>, %s: tensor<3xf32>, %o: tensor<3xf32>, %m:"
     "   tensor<3xf32>, %v: tensor<3xf32>) -> tensor<4x3xf32> {\n"
     "  %r = \"stablehlo.batch_norm_inference\"(%x, %s, %o, %m, %v) {epsilon = 9.0 : f32,"
     "     feature_index = 1 : i64} : (tensor<4x3xf32>, tensor<3xf32>, tensor<3xf32>,"
     "     tensor<3xf32>, tensor<3xf32>) -> tensor<4x3xf32>\n"
     "  return %r : tensor<4x3xf32>\n"
     "}\n",
     "batch_norm_inference=0", 1e-5},
    {"the gradient of batch norm", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<4x3xf32>, %s: tensor<3xf32>, %m: tensor<3xf32>, %v:"
     "   tensor<3xf32>, %g: tensor<4x3xf32>) -> (tensor<4x3xf32>, tensor<3xf32>,"
     "   tensor<3xf32>) {\n"
     "  %r:3 = \"stablehlo.batch_norm_grad\"(%x, %s, %m, %v, %g) {epsilon = 9.0 : f32,"
     "     feature_index = 1 : i64} : (tensor<4x3xf32>, tensor<3xf32>, tensor<3xf32>,"
     "     tensor<3xf32>, tensor<4x3xf32>) -> (tensor<4x3xf32>, tensor<3xf32>,"
     "     tensor<3xf32>)\n"
     "  return %r#0, %r#1, %r#2 : tensor<4x3xf32>, tensor<3xf32>, tensor<3xf32>\n"
     "}\n",
     "batch_norm_grad=0", 1e-5},
    {"a map with a branch and an outer value", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<2x9xi32>, %y: tensor<i32>) -> tensor<2x9xi32> {\n"
     "  %r = \"stablehlo.map\"(%x) ({\n"
     "  ^bb0(%a: tensor<i32>):\n"
     "    %b = \"stablehlo.case\"(%a) ({\n"
     "      stablehlo.return %y : tensor<i32>\n"
     "    }, {\n"
     "      %n = stablehlo.negate %a : tensor<i32>\n"
     "      stablehlo.return %n : tensor<i32>\n"
     "    }) : (tensor<i32>) -> tensor<i32>\n"
     "    stablehlo.return %b : tensor<i32>\n"
     "  }) {dimensions = array<i64: 0, 1>} : (tensor<2x9xi32>) -> tensor<2x9xi32>\n"
     "  return %r : tensor<2x9xi32>\n"
     "}\n",
     "map=0 case=0 while=0"},
    {"a map that looks up a table", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<2x9xi32>, %t: tensor<5xf32>) -> tensor<2x9xf32> {\n"
     "  %r = \"stablehlo.map\"(%x) ({\n"
     "  ^bb0(%a: tensor<i32>):\n"
     "    %e = stablehlo.dynamic_slice %t, %a, sizes = [1] : (tensor<5xf32>, tensor<i32>) ->"
     "       tensor<1xf32>\n"
     "    %b = stablehlo.reshape %e : (tensor<1xf32>) -> tensor<f32>\n"
     "    stablehlo.return %b : tensor<f32>\n"
     "  }) {dimensions = array<i64: 0, 1>} : (tensor<2x9xi32>) -> tensor<2x9xf32>\n"
     "  return %r : tensor<2x9xf32>\n"
     "}\n",
     "map=0 while=1"},
    {"a scan from the end", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<2x20xi32>, %c: tensor<2xi32>) -> (tensor<2x20xi32>,"
     "   tensor<2xi32>) {\n"
     "  %r:2 = \"chlo.scan\"(%x, %c) ({\n"
     "  ^bb0(%a: tensor<2xi32>, %b: tensor<2xi32>):\n"
     "    %s = stablehlo.subtract %a, %b : tensor<2xi32>\n"
     "    stablehlo.return %b, %s : tensor<2xi32>, tensor<2xi32>\n"
     "  }) {dimension = 1 : i64, is_reverse = true, operandSegmentSizes = array<i32: 1, 1>,"
     "     resultSegmentSizes = array<i32: 1, 1>} : (tensor<2x20xi32>, tensor<2xi32>) ->"
     "     (tensor<2x20xi32>, tensor<2xi32>)\n"
     "  return %r#0, %r#1 : tensor<2x20xi32>, tensor<2xi32>\n"
     "}\n",
     "chlo.scan=0 while=1"},
    {"ragged rows", "canonicalize,expand,optimize",
     "func.func @main(%a: tensor<2x7x4xi32>, %b: tensor<3x2x4x5xi32>) -> tensor<2x7x5xi32> {\n"
     "  %g = stablehlo.constant dense<[[2, 0, 4], [1, 3, 3]]> : tensor<2x3xi32>\n"
     "  %r = \"chlo.ragged_dot\"(%a, %b, %g) {ragged_dot_dimension_numbers ="
     "     #chlo.ragged_dot<lhs_batching_dimensions = [0], rhs_batching_dimensions = [1],"
     "     lhs_contracting_dimensions = [2], rhs_contracting_dimensions = [2],"
     "     lhs_ragged_dimensions = [1], rhs_group_dimensions = [0]>} : (tensor<2x7x4xi32>,"
     "     tensor<3x2x4x5xi32>, tensor<2x3xi32>) -> tensor<2x7x5xi32>\n"
     "  return %r : tensor<2x7x5xi32>\n"
     "}\n",
     "ragged_dot=0"},
    {"a ragged contraction", "canonicalize,expand,optimize",
     "func.func @main(%a: tensor<4x7xi32>, %b: tensor<7x5xi32>) -> tensor<3x4x5xi32> {\n"
     "  %g = stablehlo.constant dense<[2, 0, 4]> : tensor<3xi32>\n"
     "  %r = \"chlo.ragged_dot\"(%a, %b, %g) {ragged_dot_dimension_numbers ="
     "     #chlo.ragged_dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions ="
     "     [0], lhs_ragged_dimensions = [1]>} : (tensor<4x7xi32>, tensor<7x5xi32>,"
     "     tensor<3xi32>) -> tensor<3x4x5xi32>\n"
     "  return %r : tensor<3x4x5xi32>\n"
     "}\n",
     "ragged_dot=0"},
    {"an einsum with a diagonal", "canonicalize,expand,optimize",
     "func.func @main(%a: tensor<2x3x3x4xi32>, %b: tensor<5x4x2xi32>) -> tensor<5x2xi32> {\n"
     "  %r = \"stablehlo.einsum\"(%a, %b) {einsum_config = \"biik,jkb->jb\"} :"
     "     (tensor<2x3x3x4xi32>, tensor<5x4x2xi32>) -> tensor<5x2xi32>\n"
     "  return %r : tensor<5x2xi32>\n"
     "}\n",
     "einsum=0 dot_general=1"},
    {"mixed operand types", "canonicalize,expand,optimize",
     "func.func @main(%a: tensor<2x3xbf16>, %b: tensor<3xf32>) -> tensor<2xf32> {\n"
     "  %r = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<2x3xbf16>,"
     "     tensor<3xf32>) -> tensor<2xf32>\n"
     "  return %r : tensor<2xf32>\n"
     "}\n",
     "convert=1", 1e-6},
    {"quantized along an axis", "canonicalize,expand,optimize",
     "func.func @main(%x: tensor<9x2xf32>) -> tensor<9x2xf32> {\n"
     "  %q = stablehlo.uniform_quantize %x : (tensor<9x2xf32>) ->"
     "     tensor<9x2x!quant.uniform<i8:f32:1, {0.02:-3, 0.3:5}>>\n"
     "  %r = stablehlo.uniform_dequantize %q : (tensor<9x2x!quant.uniform<i8:f32:1,"
     "     {0.02:-3, 0.3:5}>>) -> tensor<9x2xf32>\n"
     "  return %r : tensor<9x2xf32>\n"
     "}\n",
     "uniform_quantize=0 uniform_dequantize=0", 1e-6},
};

static void cases_keep_their_values(mr_arena *arena) {
  mr_test_pass_cases(arena, cases, MR_COUNT_OF(cases));
}

static void rng_differs_between_steps_and_has_its_moments(mr_arena *arena) {
  enum { COUNT = 4000 };
  mr_module *module = mr_test_module(
      arena,
      "func.func @main() -> tensor<4000xf32> {\n"
      "  %zero = stablehlo.constant dense<0.0> : tensor<f32>\n"
      "  %one = stablehlo.constant dense<1.0> : tensor<f32>\n"
      "  %four = stablehlo.constant dense<4.0> : tensor<f32>\n"
      "  %shape = stablehlo.constant dense<4000> : tensor<1xi64>\n"
      "  %u = stablehlo.rng %zero, %one, %shape, distribution = UNIFORM : (tensor<f32>,"
      "     tensor<f32>, tensor<1xi64>) -> tensor<4000xf32>\n"
      "  %r:2 = stablehlo.while(%i = %zero, %x = %u) : tensor<f32>, tensor<4000xf32> cond {\n"
      "    %p = stablehlo.compare LT, %i, %four : (tensor<f32>, tensor<f32>) -> tensor<i1>\n"
      "    stablehlo.return %p : tensor<i1>\n"
      "  } do {\n"
      "    %n = stablehlo.rng %one, %one, %shape, distribution = NORMAL : (tensor<f32>,"
      "       tensor<f32>, tensor<1xi64>) -> tensor<4000xf32>\n"
      "    %y = stablehlo.add %x, %n : tensor<4000xf32>\n"
      "    %j = stablehlo.add %i, %one : tensor<f32>\n"
      "    stablehlo.return %j, %y : tensor<f32>, tensor<4000xf32>\n"
      "  }\n"
      "  return %r#1 : tensor<4000xf32>\n"
      "}\n");
  assert_ok(mr_run_passes(module, "expand"));
  const mr_attribute *result = NULL;
  assert_ok(mr_evaluate_function(arena, module, mr_module_entry(module), NULL, &result));
  double mean = 0;
  double mean_square = 0;
  for (int i = 0; i < COUNT; i++) {
    double value = mr_load_real(MR_F32, result->data, i);
    mean += value / COUNT;
    mean_square += value * value / COUNT;
  }
  // Four equal draws would have a variance of 16.
  assert_float_equal(mean, 4.5, 0.15);
  assert_float_equal(mean_square - mean * mean, 4 + 1.0 / 12, 0.4);
}

static void all_gaps_are_listed_at_once(mr_arena *arena) {
  mr_module *module = mr_test_module(
      arena,
      "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n"
      "  %a = \"my.op\"(%x) : (tensor<f32>) -> tensor<f32>"
      "     loc(\"model.py\":7:1)\n"
      "  %b = \"other.op\"(%a) : (tensor<f32>) -> tensor<f32> loc(\"model.py\":9:2)\n"
      "  return %b : tensor<f32>\n"
      "}\n");
  assert_error(mr_lower_for_cpu(module), "my.op, at model.py:7:1\n  other.op, at model.py:9:2");
}

static void a_program_for_several_devices_keeps_its_collectives(mr_arena *arena) {
  mr_module *module = mr_test_module(arena,
                                     "module attributes {mhlo.num_partitions = 2 : i32} {\n"
                                     "  func.func @main() -> tensor<ui32> {\n"
                                     "    %id = stablehlo.partition_id : tensor<ui32>\n"
                                     "    return %id : tensor<ui32>\n"
                                     "  }\n"
                                     "}\n");
  assert_ok(mr_lower_for_cpu(module));
  mr_test_expect_census(module, "partition_id", "meshrun.kernel_call=1");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(cases_keep_their_values),
      arena_test(rng_differs_between_steps_and_has_its_moments),
      arena_test(all_gaps_are_listed_at_once),
      arena_test(a_program_for_several_devices_keeps_its_collectives),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
