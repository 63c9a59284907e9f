// Carries, counters, unrolling and hoisting.
#include "compiler/passes/passes.h"
#include "ir/clone.h"
#include "support/passes.h"
#include "support/test.h"

static const mr_pass_case cases[] = {
    {"a counter from zero is never negative", "canonicalize,optimize",
     "func.func @main(%x0: tensor<40xf32>, %w0: tensor<40xf32>) -> tensor<40xf32> {\n"
     "  %start = stablehlo.constant dense<0> : tensor<i32>\n"
     "  %limit = stablehlo.constant dense<40> : tensor<i32>\n"
     "  %step = stablehlo.constant dense<1> : tensor<i32>\n"
     "  %r:3 = stablehlo.while(%i = %start, %x = %x0, %w = %w0) : tensor<i32>,"
     "     tensor<40xf32>, tensor<40xf32> cond {\n"
     "    %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
     "    stablehlo.return %go : tensor<i1>\n"
     "  } do {\n"
     "    %zero = stablehlo.constant dense<0> : tensor<i32>\n"
     "    %is_negative = stablehlo.compare LT, %i, %zero : (tensor<i32>, tensor<i32>) ->"
     "       tensor<i1>\n"
     "    %wrapped = stablehlo.add %i, %limit : tensor<i32>\n"
     "    %k = stablehlo.select %is_negative, %wrapped, %i : tensor<i1>, tensor<i32>\n"
     "    %e = stablehlo.dynamic_slice %w, %k, sizes = [1] : (tensor<40xf32>, tensor<i32>)"
     "       -> tensor<1xf32>\n"
     "    %y = stablehlo.dynamic_update_slice %x, %e, %k : (tensor<40xf32>, tensor<1xf32>,"
     "       tensor<i32>) -> tensor<40xf32>\n"
     "    %j = stablehlo.add %i, %step : tensor<i32>\n"
     "    stablehlo.return %j, %y, %w : tensor<i32>, tensor<40xf32>, tensor<40xf32>\n"
     "  }\n"
     "  return %r#1 : tensor<40xf32>\n"
     "}\n",
     "while=1 select=0 compare=1"},
    {"a counter from below zero may be", "canonicalize,optimize",
     "func.func @main(%x0: tensor<40xf32>, %w0: tensor<40xf32>) -> tensor<40xf32> {\n"
     "  %start = stablehlo.constant dense<-3> : tensor<i32>\n"
     "  %limit = stablehlo.constant dense<40> : tensor<i32>\n"
     "  %step = stablehlo.constant dense<1> : tensor<i32>\n"
     "  %r:3 = stablehlo.while(%i = %start, %x = %x0, %w = %w0) : tensor<i32>,"
     "     tensor<40xf32>, tensor<40xf32> cond {\n"
     "    %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
     "    stablehlo.return %go : tensor<i1>\n"
     "  } do {\n"
     "    %zero = stablehlo.constant dense<0> : tensor<i32>\n"
     "    %is_negative = stablehlo.compare LT, %i, %zero : (tensor<i32>, tensor<i32>) ->"
     "       tensor<i1>\n"
     "    %wrapped = stablehlo.add %i, %limit : tensor<i32>\n"
     "    %k = stablehlo.select %is_negative, %wrapped, %i : tensor<i1>, tensor<i32>\n"
     "    %e = stablehlo.dynamic_slice %w, %k, sizes = [1] : (tensor<40xf32>, tensor<i32>)"
     "       -> tensor<1xf32>\n"
     "    %y = stablehlo.dynamic_update_slice %x, %e, %k : (tensor<40xf32>, tensor<1xf32>,"
     "       tensor<i32>) -> tensor<40xf32>\n"
     "    %j = stablehlo.add %i, %step : tensor<i32>\n"
     "    stablehlo.return %j, %y, %w : tensor<i32>, tensor<40xf32>, tensor<40xf32>\n"
     "  }\n"
     "  return %r#1 : tensor<40xf32>\n"
     "}\n",
     "while=1 select=1"},
    {"a counter that wraps may be too", "canonicalize,optimize",
     "func.func @main(%x0: tensor<40xf32>, %w0: tensor<40xf32>) -> tensor<40xf32> {\n"
     "  %start = stablehlo.constant dense<1> : tensor<i8>\n"
     "  %limit = stablehlo.constant dense<127> : tensor<i8>\n"
     "  %step = stablehlo.constant dense<5> : tensor<i8>\n"
     "  %r:3 = stablehlo.while(%i = %start, %x = %x0, %w = %w0) : tensor<i8>,"
     "     tensor<40xf32>, tensor<40xf32> cond {\n"
     "    %go = stablehlo.compare LT, %i, %limit : (tensor<i8>, tensor<i8>) -> tensor<i1>\n"
     "    stablehlo.return %go : tensor<i1>\n"
     "  } do {\n"
     "    %zero = stablehlo.constant dense<0> : tensor<i8>\n"
     "    %is_negative = stablehlo.compare LT, %i, %zero : (tensor<i8>, tensor<i8>) ->"
     "       tensor<i1>\n"
     "    %wrapped = stablehlo.add %i, %limit : tensor<i8>\n"
     "    %k = stablehlo.select %is_negative, %wrapped, %i : tensor<i1>, tensor<i8>\n"
     "    %e = stablehlo.dynamic_slice %w, %k, sizes = [1] : (tensor<40xf32>, tensor<i8>) ->"
     "       tensor<1xf32>\n"
     "    %y = stablehlo.dynamic_update_slice %x, %e, %k : (tensor<40xf32>, tensor<1xf32>,"
     "       tensor<i8>) -> tensor<40xf32>\n"
     "    %j = stablehlo.add %i, %step : tensor<i8>\n"
     "    stablehlo.return %j, %y, %w : tensor<i8>, tensor<40xf32>, tensor<40xf32>\n"
     "  }\n"
     "  return %r#1 : tensor<40xf32>\n"
     "}\n",
     "while=1 select=1"},
    {"a short loop down to an inclusive limit", "canonicalize,optimize",
     "func.func @main(%x0: tensor<40xf32>, %w0: tensor<40xf32>) -> tensor<40xf32> {\n"
     "  %start = stablehlo.constant dense<9> : tensor<i32>\n"
     "  %limit = stablehlo.constant dense<0> : tensor<i32>\n"
     "  %step = stablehlo.constant dense<-3> : tensor<i32>\n"
     "  %r:3 = stablehlo.while(%i = %start, %x = %x0, %w = %w0) : tensor<i32>,"
     "     tensor<40xf32>, tensor<40xf32> cond {\n"
     "    %go = stablehlo.compare GE, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
     "    stablehlo.return %go : tensor<i1>\n"
     "  } do {\n"
     "    %y = stablehlo.add %x, %w : tensor<40xf32>\n"
     "    %j = stablehlo.add %i, %step : tensor<i32>\n"
     "    stablehlo.return %j, %y, %w : tensor<i32>, tensor<40xf32>, tensor<40xf32>\n"
     "  }\n"
     "  return %r#1 : tensor<40xf32>\n"
     "}\n",
     "while=0 add=4"},
    {"an input beside the state is projected before the loop", "canonicalize,optimize",
     "func.func @main(%x0: tensor<40xf32>, %w0: tensor<80x40xf32>) -> tensor<40xf32> {\n"
     "  %start = stablehlo.constant dense<0> : tensor<i32>\n"
     "  %limit = stablehlo.constant dense<80> : tensor<i32>\n"
     "  %step = stablehlo.constant dense<1> : tensor<i32>\n"
     "  %r:3 = stablehlo.while(%i = %start, %x = %x0, %w = %w0) : tensor<i32>,"
     "     tensor<40xf32>, tensor<80x40xf32> cond {\n"
     "    %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
     "    stablehlo.return %go : tensor<i1>\n"
     "  } do {\n"
     "    %zero = stablehlo.constant dense<0> : tensor<i32>\n"
     "    %slice = stablehlo.dynamic_slice %w, %i, %zero, sizes = [1, 40] :"
     "       (tensor<80x40xf32>, tensor<i32>, tensor<i32>) -> tensor<1x40xf32>\n"
     "    %row = stablehlo.reshape %slice : (tensor<1x40xf32>) -> tensor<40xf32>\n"
     "    %both = stablehlo.concatenate %x, %row, dim = 0 : (tensor<40xf32>, tensor<40xf32>)"
     "       -> tensor<80xf32>\n"
     "    %p = stablehlo.dot_general %both, %w, contracting_dims = [0] x [0] :"
     "       (tensor<80xf32>, tensor<80x40xf32>) -> tensor<40xf32>\n"
     "    %half = stablehlo.constant dense<0.01> : tensor<40xf32>\n"
     "    %y = stablehlo.multiply %p, %half : tensor<40xf32>\n"
     "    %j = stablehlo.add %i, %step : tensor<i32>\n"
     "    stablehlo.return %j, %y, %w : tensor<i32>, tensor<40xf32>, tensor<80x40xf32>\n"
     "  }\n"
     "  return %r#1 : tensor<40xf32>\n"
     "}\n",
     "dot_general=2 *dot_general=1 concatenate=0", 1e-4},
    {"and so is one to the right of its weights", "canonicalize,optimize",
     "func.func @main(%x0: tensor<40xf32>, %w0: tensor<80x40xf32>) -> tensor<40xf32> {\n"
     "  %start = stablehlo.constant dense<0> : tensor<i32>\n"
     "  %limit = stablehlo.constant dense<80> : tensor<i32>\n"
     "  %step = stablehlo.constant dense<1> : tensor<i32>\n"
     "  %r:3 = stablehlo.while(%i = %start, %x = %x0, %w = %w0) : tensor<i32>,"
     "     tensor<40xf32>, tensor<80x40xf32> cond {\n"
     "    %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
     "    stablehlo.return %go : tensor<i1>\n"
     "  } do {\n"
     "    %zero = stablehlo.constant dense<0> : tensor<i32>\n"
     "    %slice = stablehlo.dynamic_slice %w, %i, %zero, sizes = [1, 40] :"
     "       (tensor<80x40xf32>, tensor<i32>, tensor<i32>) -> tensor<1x40xf32>\n"
     "    %row = stablehlo.reshape %slice : (tensor<1x40xf32>) -> tensor<40xf32>\n"
     "    %wide = stablehlo.dot_general %w, %row, contracting_dims = [1] x [0] :"
     "       (tensor<80x40xf32>, tensor<40xf32>) -> tensor<80xf32>\n"
     "    %q = stablehlo.dot_general %wide, %w, contracting_dims = [0] x [0] :"
     "       (tensor<80xf32>, tensor<80x40xf32>) -> tensor<40xf32>\n"
     "    %p = stablehlo.add %q, %x : tensor<40xf32>\n"
     "    %half = stablehlo.constant dense<0.01> : tensor<40xf32>\n"
     "    %y = stablehlo.multiply %p, %half : tensor<40xf32>\n"
     "    %j = stablehlo.add %i, %step : tensor<i32>\n"
     "    stablehlo.return %j, %y, %w : tensor<i32>, tensor<40xf32>, tensor<80x40xf32>\n"
     "  }\n"
     "  return %r#1 : tensor<40xf32>\n"
     "}\n",
     "dot_general=2 *dot_general=0", 1e-4},
    {"a loop of no steps", "canonicalize,optimize",
     "func.func @main(%x0: tensor<40xf32>, %w0: tensor<40xf32>) -> tensor<40xf32> {\n"
     "  %start = stablehlo.constant dense<5> : tensor<i32>\n"
     "  %limit = stablehlo.constant dense<5> : tensor<i32>\n"
     "  %step = stablehlo.constant dense<1> : tensor<i32>\n"
     "  %r:3 = stablehlo.while(%i = %start, %x = %x0, %w = %w0) : tensor<i32>,"
     "     tensor<40xf32>, tensor<40xf32> cond {\n"
     "    %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
     "    stablehlo.return %go : tensor<i1>\n"
     "  } do {\n"
     "    %y = stablehlo.add %x, %w : tensor<40xf32>\n"
     "    %j = stablehlo.add %i, %step : tensor<i32>\n"
     "    stablehlo.return %j, %y, %w : tensor<i32>, tensor<40xf32>, tensor<40xf32>\n"
     "  }\n"
     "  return %r#1 : tensor<40xf32>\n"
     "}\n",
     "while=0 add=0"},
    {"a short loop on large floats stays", "canonicalize,optimize",
     "func.func @main(%x0: tensor<400xf32>, %w0: tensor<400xf32>) -> tensor<400xf32> {\n"
     "  %start = stablehlo.constant dense<0> : tensor<i32>\n"
     "  %limit = stablehlo.constant dense<5> : tensor<i32>\n"
     "  %step = stablehlo.constant dense<1> : tensor<i32>\n"
     "  %r:3 = stablehlo.while(%i = %start, %x = %x0, %w = %w0) : tensor<i32>,"
     "     tensor<400xf32>, tensor<400xf32> cond {\n"
     "    %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
     "    stablehlo.return %go : tensor<i1>\n"
     "  } do {\n"
     "    %y = stablehlo.add %x, %w : tensor<400xf32>\n"
     "    %j = stablehlo.add %i, %step : tensor<i32>\n"
     "    stablehlo.return %j, %y, %w : tensor<i32>, tensor<400xf32>, tensor<400xf32>\n"
     "  }\n"
     "  return %r#1 : tensor<400xf32>\n"
     "}\n",
     "while=1"},
    {"rounds of integer mixing are unrolled", "canonicalize,optimize",
     "func.func @main(%x0: tensor<400xui32>, %w0: tensor<400xui32>) -> tensor<400xui32> {\n"
     "  %start = stablehlo.constant dense<0> : tensor<i32>\n"
     "  %limit = stablehlo.constant dense<5> : tensor<i32>\n"
     "  %step = stablehlo.constant dense<1> : tensor<i32>\n"
     "  %r:3 = stablehlo.while(%i = %start, %x = %x0, %w = %w0) : tensor<i32>,"
     "     tensor<400xui32>, tensor<400xui32> cond {\n"
     "    %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
     "    stablehlo.return %go : tensor<i1>\n"
     "  } do {\n"
     "    %s = stablehlo.shift_right_logical %x, %w : tensor<400xui32>\n"
     "    %y = stablehlo.xor %x, %s : tensor<400xui32>\n"
     "    %j = stablehlo.add %i, %step : tensor<i32>\n"
     "    stablehlo.return %j, %y, %w : tensor<i32>, tensor<400xui32>, tensor<400xui32>\n"
     "  }\n"
     "  return %r#1 : tensor<400xui32>\n"
     "}\n",
     "while=0 xor=5"},
};

static void cases_keep_their_values(mr_arena *arena) {
  mr_test_pass_cases(arena, cases, MR_COUNT_OF(cases));
}

static const mr_op *find_op(const mr_block *block, mr_opcode opcode) {
  MR_FOR_EACH_OP (op, block) {
    if (op->opcode == opcode) return op;
  }
  return NULL;
}

static void only_what_changes_stays_in_the_loop(mr_arena *arena) {
  mr_module *before = mr_test_module(
      arena,
      "func.func @main(%x0: tensor<40x40xf32>, %w0: tensor<40xf32>) -> tensor<40x40xf32> {\n"
      "  %zero = stablehlo.constant dense<0> : tensor<i32>\n"
      "  %one = stablehlo.constant dense<1> : tensor<i32>\n"
      "  %limit = stablehlo.constant dense<20> : tensor<i32>\n"
      "  %r:5 = stablehlo.while(%i = %zero, %twin = %zero, %x = %x0, %w = %w0, %dead = %w0) :"
      "     tensor<i32>, tensor<i32>, tensor<40x40xf32>, tensor<40xf32>, tensor<40xf32> cond"
      "     {\n"
      "    %p = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
      "    stablehlo.return %p : tensor<i1>\n"
      "  } do {\n"
      "    %s = stablehlo.sine %w : tensor<40xf32>\n"
      "    %rows = stablehlo.broadcast_in_dim %s, dims = [0] : (tensor<40xf32>) ->"
      "       tensor<40x40xf32>\n"
      "    %columns = stablehlo.broadcast_in_dim %s, dims = [1] : (tensor<40xf32>) ->"
      "       tensor<40x40xf32>\n"
      "    %outer = stablehlo.multiply %rows, %columns : tensor<40x40xf32>\n"
      "    %f = stablehlo.convert %twin : (tensor<i32>) -> tensor<f32>\n"
      "    %g = stablehlo.broadcast_in_dim %f, dims = [] : (tensor<f32>) -> tensor<40x40xf32>\n"
      "    %h = stablehlo.subtract %x, %g : tensor<40x40xf32>\n"
      "    %y = stablehlo.add %h, %outer : tensor<40x40xf32>\n"
      "    %d = stablehlo.cosine %dead : tensor<40xf32>\n"
      "    %j = stablehlo.add %i, %one : tensor<i32>\n"
      "    %k = stablehlo.add %one, %twin : tensor<i32>\n"
      "    stablehlo.return %j, %k, %y, %w, %d : tensor<i32>, tensor<i32>, tensor<40x40xf32>,"
      "       tensor<40xf32>, tensor<40xf32>\n"
      "  }\n"
      "  return %r#2 : tensor<40x40xf32>\n"
      "}\n");
  mr_module *after = mr_clone_module(arena, before, false);
  assert_ok(mr_run_passes(after, "canonicalize,optimize"));
  const mr_block *body = mr_module_entry(after)->body;
  const mr_op *loop = find_op(body, MR_OP_WHILE);
  assert_int_equal(loop->operand_count, 2);
  assert_non_null(find_op(body, MR_OP_SINE));
  assert_non_null(find_op(loop->regions[1], MR_OP_MULTIPLY));
  mr_test_expect_census(after, "loop", "sine=1 cosine=0 multiply=1");
  uint64_t seed = 1;
  const mr_attribute **arguments = mr_test_random_arguments(arena, before, true, &seed);
  assert_ok(mr_test_compare_modules(arena, before, after, arguments, 0));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(cases_keep_their_values),
      arena_test(only_what_changes_stays_in_the_loop),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
