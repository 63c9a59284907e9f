// What mr_canonicalize rewrites, and what it must leave alone.
#include "compiler/passes/passes.h"
#include "support/passes.h"
#include "support/test.h"

static const mr_pass_case cases[] = {
    {"calls and composites", "canonicalize",
     "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
     "  %a = call @twice(%x) : (tensor<4xf32>) -> tensor<4xf32>\n"
     "  %b = stablehlo.composite \"my.op\" %a {decomposition = @twice} : (tensor<4xf32>) ->"
     "     tensor<4xf32>\n"
     "  %c = stablehlo.composite \"chlo.erf\" %b {decomposition = @erf} : (tensor<4xf32>) ->"
     "     tensor<4xf32>\n"
     "  return %c : tensor<4xf32>\n"
     "}\n"
     "func.func private @twice(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
     "  %y = stablehlo.add %x, %x : tensor<4xf32>\n"
     "  return %y : tensor<4xf32>\n"
     "}\n"
     "func.func private @erf(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
     "  %y = chlo.erf %x : tensor<4xf32> -> tensor<4xf32>\n"
     "  %z = stablehlo.abs %x : tensor<4xf32>\n"
     "  return %y : tensor<4xf32>\n"
     "}\n",
     "call=0 composite=0 add=2 erf=1"},
    {"a known name with another signature", "canonicalize",
     "func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {\n"
     "  %c = stablehlo.composite \"chlo.erf\" %x {decomposition = @f} : (tensor<4xi32>) ->"
     "     tensor<4xi32>\n"
     "  return %c : tensor<4xi32>\n"
     "}\n"
     "func.func private @f(%x: tensor<4xi32>) -> tensor<4xi32> {\n"
     "  %y = stablehlo.negate %x : tensor<4xi32>\n"
     "  return %y : tensor<4xi32>\n"
     "}\n",
     "erf=0 negate=1"},
    {"tuples through a branch", "canonicalize",
     "func.func @main(%p: tensor<i1>, %x: tensor<2xf32>, %y: tensor<i32>) -> tensor<2xf32> {\n"
     "  %t = \"stablehlo.if\"(%p) ({\n"
     "    %a = stablehlo.tuple %x, %y : tuple<tensor<2xf32>, tensor<i32>>\n"
     "    stablehlo.return %a : tuple<tensor<2xf32>, tensor<i32>>\n"
     "  }, {\n"
     "    %n = stablehlo.negate %x : tensor<2xf32>\n"
     "    %b = stablehlo.tuple %n, %y : tuple<tensor<2xf32>, tensor<i32>>\n"
     "    stablehlo.return %b : tuple<tensor<2xf32>, tensor<i32>>\n"
     "  }) : (tensor<i1>) -> tuple<tensor<2xf32>, tensor<i32>>\n"
     "  %r = stablehlo.get_tuple_element %t[0] : (tuple<tensor<2xf32>, tensor<i32>>) ->"
     "     tensor<2xf32>\n"
     "  return %r : tensor<2xf32>\n"
     "}\n",
     "tuple=0 get_tuple_element=0 if=0 case=1"},
    {"a constant branch out of range", "canonicalize",
     "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n"
     "  %i = stablehlo.constant dense<-3> : tensor<i32>\n"
     "  %r = \"stablehlo.case\"(%i) ({\n"
     "    stablehlo.return %x : tensor<f32>\n"
     "  }, {\n"
     "    %n = stablehlo.negate %x : tensor<f32>\n"
     "    stablehlo.return %n : tensor<f32>\n"
     "  }) : (tensor<i32>) -> tensor<f32>\n"
     "  return %r : tensor<f32>\n"
     "}\n",
     "case=0 negate=1"},
    {"no reuse from a sibling region", "canonicalize",
     "func.func @main(%i: tensor<i32>, %x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {\n"
     "  %s = stablehlo.add %x, %y : tensor<f32>\n"
     "  %r = \"stablehlo.case\"(%i) ({\n"
     "    %t = stablehlo.add %y, %x : tensor<f32>\n"
     "    %a = stablehlo.abs %t : tensor<f32>\n"
     "    stablehlo.return %a : tensor<f32>\n"
     "  }, {\n"
     "    %a = stablehlo.abs %s : tensor<f32>\n"
     "    %n = stablehlo.negate %a : tensor<f32>\n"
     "    stablehlo.return %n : tensor<f32>\n"
     "  }) : (tensor<i32>) -> tensor<f32>\n"
     "  return %r : tensor<f32>\n"
     "}\n",
     "add=1 abs=2"},
    {"identities that fail for NaN or -0", "canonicalize",
     "func.func @main(%x: tensor<32xf32>) -> (tensor<32xf32>, tensor<32xf32>,"
     "   tensor<32xf32>, tensor<32xf32>) {\n"
     "  %zero = stablehlo.constant dense<0.0> : tensor<32xf32>\n"
     "  %a = stablehlo.multiply %x, %zero : tensor<32xf32>\n"
     "  %b = stablehlo.add %x, %zero : tensor<32xf32>\n"
     "  %c = stablehlo.divide %x, %x : tensor<32xf32>\n"
     "  %d = stablehlo.subtract %x, %x : tensor<32xf32>\n"
     "  return %a, %b, %c, %d : tensor<32xf32>, tensor<32xf32>, tensor<32xf32>,"
     "     tensor<32xf32>\n"
     "}\n",
     "multiply=1 add=1 divide=1 subtract=1"},
    {"powers and parts", "canonicalize",
     "func.func @main(%x: tensor<32xf32>, %y: tensor<32xf32>) -> tensor<32xf32> {\n"
     "  %three = stablehlo.constant dense<3.0> : tensor<32xf32>\n"
     "  %z = stablehlo.complex %x, %y : tensor<32xcomplex<f32>>\n"
     "  %i = stablehlo.imag %z : (tensor<32xcomplex<f32>>) -> tensor<32xf32>\n"
     "  %p = stablehlo.power %i, %three : tensor<32xf32>\n"
     "  return %p : tensor<32xf32>\n"
     "}\n",
     "power=0 multiply=2 complex=0"},
    {"only small iotas become data", "canonicalize",
     "func.func @main() -> (tensor<4xi32>, tensor<4000xi32>) {\n"
     "  %a = stablehlo.iota dim = 0 : tensor<4xi32>\n"
     "  %b = stablehlo.iota dim = 0 : tensor<4000xi32>\n"
     "  %c = stablehlo.multiply %a, %a : tensor<4xi32>\n"
     "  %d = stablehlo.multiply %b, %b : tensor<4000xi32>\n"
     "  return %c, %d : tensor<4xi32>, tensor<4000xi32>\n"
     "}\n",
     "iota=1 multiply=1 constant=1"},
    {"transposes around a product", "canonicalize",
     "func.func @main(%a: tensor<3x2xi32>, %b: tensor<3x4xi32>) -> tensor<4x2xi32> {\n"
     "  %t = stablehlo.transpose %a, dims = [1, 0] : (tensor<3x2xi32>) -> tensor<2x3xi32>\n"
     "  %p = stablehlo.dot %t, %b : (tensor<2x3xi32>, tensor<3x4xi32>) -> tensor<2x4xi32>\n"
     "  %r = stablehlo.transpose %p, dims = [1, 0] : (tensor<2x4xi32>) -> tensor<4x2xi32>\n"
     "  return %r : tensor<4x2xi32>\n"
     "}\n",
     "transpose=0 dot_general=1"},
    {"work before the broadcast", "canonicalize",
     "func.func @main(%a: tensor<3xf32>) -> tensor<3x5xf32> {\n"
     "  %u = stablehlo.broadcast_in_dim %a, dims = [0] : (tensor<3xf32>) -> tensor<3x1xf32>\n"
     "  %b = stablehlo.broadcast_in_dim %u, dims = [0, 1] : (tensor<3x1xf32>) ->"
     "     tensor<3x5xf32>\n"
     "  %two = stablehlo.constant dense<2.0> : tensor<3x5xf32>\n"
     "  %r = stablehlo.add %b, %two : tensor<3x5xf32>\n"
     "  return %r : tensor<3x5xf32>\n"
     "}\n",
     "broadcast_in_dim=1 reshape=0"},
    {"index select", "canonicalize",
     "func.func @main(%a: tensor<2x5x3xf32>, %i: tensor<2x4xi32>) -> tensor<2x4x3xf32> {\n"
     "  %r = \"stablehlo.torch_index_select\"(%a, %i) {dim = 1 : i64, batch_dims = 1 : i64} :"
     "     (tensor<2x5x3xf32>, tensor<2x4xi32>) -> tensor<2x4x3xf32>\n"
     "  return %r : tensor<2x4x3xf32>\n"
     "}\n",
     "gather=1"},
};

static void cases_keep_their_values(mr_arena *arena) {
  mr_test_pass_cases(arena, cases, MR_COUNT_OF(cases));
}

static void shardings_and_collectives_stay(mr_arena *arena) {
  mr_module *module = mr_test_module(
      arena,
      "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
      "  %a = stablehlo.reshape %x {mhlo.sharding = \"{devices=[2,1]<=[2]}\"} : (tensor<4xf32>)"
      "     -> tensor<2x2xf32>\n"
      "  %b = stablehlo.reshape %a : (tensor<2x2xf32>) -> tensor<4xf32>\n"
      "  %c = stablehlo.custom_call @Sharding(%b) {mhlo.sharding = \"{replicated}\"} :"
      "     (tensor<4xf32>) -> tensor<4xf32>\n"
      "  %d = \"stablehlo.collective_permute\"(%c) {source_target_pairs = dense<[[0, 0]]> :"
      "     tensor<1x2xi64>} : (tensor<4xf32>) -> tensor<4xf32>\n"
      "  return %d : tensor<4xf32>\n"
      "}\n");
  assert_ok(mr_canonicalize(module));
  mr_test_expect_census(module, "canonical", "reshape=2 custom_call=1 collective_permute=1");
  assert_ok(mr_lower_for_cpu(module));
  mr_test_expect_census(module, "lowered", "reshape=0 custom_call=0 collective_permute=0");
}

static void tuples_leave_the_signature(mr_arena *arena) {
  mr_module *module = mr_test_module(
      arena,
      "func.func @main(%t: tuple<tensor<f32>, tuple<tensor<i32>, tensor<i8>>>) ->"
      "   tuple<tensor<i32>, tensor<i8>> {\n"
      "  %r = stablehlo.get_tuple_element %t[1] : (tuple<tensor<f32>, tuple<tensor<i32>,"
      "     tensor<i8>>>) -> tuple<tensor<i32>, tensor<i8>>\n"
      "  return %r : tuple<tensor<i32>, tensor<i8>>\n"
      "}\n");
  assert_ok(mr_canonicalize(module));
  const mr_function *entry = mr_module_entry(module);
  assert_int_equal(entry->argument_attributes.count, 3);
  assert_int_equal(entry->results.count, 2);
  assert_ptr_equal(entry->body->last->operands[1], entry->body->arguments.items[2]);
}

static void recursion_is_refused(mr_arena *arena) {
  mr_module *module = mr_test_module(arena,
                                     "func.func @main() {\n"
                                     "  call @main() : () -> ()\n"
                                     "  return\n"
                                     "}\n");
  assert_error(mr_canonicalize(module), "@main is recursive");
}

// Each function calls the next `fan_out` times.
static mr_module *call_tree(mr_arena *arena, int depth, int fan_out) {
  mr_writer text = {.arena = arena};
  for (int level = 0; level <= depth; level++) {
    mr_write_format(&text, "func.func %s @f%d() {\n", level ? "private" : "", level);
    for (int i = 0; i < fan_out && level < depth; i++) {
      mr_write_format(&text, "call @f%d() : () -> ()\n", level + 1);
    }
    mr_write_text(&text, "return\n}\n");
  }
  return mr_test_module(arena, mr_writer_text(&text));
}

static void runaway_inlining_is_refused(mr_arena *arena) {
  assert_ok(mr_canonicalize(call_tree(arena, 10, 2)));
  assert_error(mr_canonicalize(call_tree(arena, 100, 2)), "with its calls inlined");
  assert_error(mr_canonicalize(call_tree(arena, 5000, 1)), "nest more than");
}

static void unknown_passes_are_named(mr_arena *arena) {
  assert_error(mr_run_passes(call_tree(arena, 1, 1), "cse, polish"), "unknown pass 'polish'");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(cases_keep_their_values),     arena_test(shardings_and_collectives_stay),
      arena_test(tuples_leave_the_signature),  arena_test(recursion_is_refused),
      arena_test(runaway_inlining_is_refused), arena_test(unknown_passes_are_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
