#include "formats/text.h"

#include <string.h>

#include "formats/program.h"
#include "support/formats.h"
#include "support/test.h"

static const char *in_function(mr_arena *arena, const char *body) {
  return mr_arena_format(
      arena, "func.func @main(%%a: tensor<2xf32>, %%s: tensor<f32>) {\n%s\nreturn }", body);
}

static mr_module *read_body(mr_arena *arena, const char *body) {
  return mr_sample_read(arena, mr_sample_text(in_function(arena, body)), "t");
}

static mr_status try_text(mr_arena *arena, const char *text) {
  mr_module *module = NULL;
  return mr_read_program(arena, mr_sample_text(text), (mr_read_options){"t"}, &module);
}

#define V "tensor<2xf32>"

static void test_pretty_forms_equal_generic_ones(mr_arena *arena) {
  static const char *const pairs[][2] = {
      {"stablehlo.reverse %a, dims = [0] : " V,
       "\"stablehlo.reverse\"(%a) {dimensions = dense<0> : tensor<1xi64>} : (" V ") -> " V},
      {"chlo.zeta %a, %a : " V ", " V " -> " V, "\"chlo.zeta\"(%a, %a) : (" V ", " V ") -> " V},
      {"chlo.top_k(%a, k = 2) : " V " -> (" V ", tensor<2xi32>)",
       "\"chlo.top_k\"(%a) <{k = 2}> : (" V ") -> (" V ", tensor<2xi32>)"},
      {"stablehlo.optimization_barrier %a, %s : " V ", tensor<f32>",
       "\"stablehlo.optimization_barrier\"(%a, %s) : (" V ", tensor<f32>) -> (" V ", tensor<f32>)"},
      {"check.expect_close %a, %a, max_ulp_difference = 3 : " V ", " V,
       "\"check.expect_close\"(%a, %a) {max_ulp_difference = 3 : ui64} : (" V ", " V ") -> ()"},
      {"sdy.reshard %a < @m,[ {\"x\"} ] > : " V,
       "\"sdy.reshard\"(%a) {sharding = #sdy.sharding<@m, [{\"x\"}]>} : (" V ") -> " V},
      {"mpmd.fragment<mesh=\"m\", origin=[\"f\"(1)], stage=2> () {call_counter = 1 : ui32} () {"
       " mpmd.return } : () -> ()",
       "\"mpmd.fragment\"() <{mesh_name = \"m\", origin = [#mpmd.user_origin<\"f\"(1)>], stage_id "
       "= 2}>"
       " ({ \"mpmd.return\"() : () -> () }) {call_counter = 1 : ui32} : () -> ()"},
      {"stablehlo.constant dense<[1.0, -2.0]> : " V,
       "stablehlo.constant dense<\"0x0000803F000000C0\"> : " V},
      {"stablehlo.constant dense<[true, false, true]> : tensor<3xi1>",
       "stablehlo.constant dense<\"0x05\"> : tensor<3xi1>"},
      {"stablehlo.constant dense<[-1, 2]> : tensor<2xi4>",
       "stablehlo.constant dense<\"0xFF02\"> : tensor<2xi4>"},
  };
  for (size_t i = 0; i < MR_COUNT_OF(pairs); i++) {
    mr_assert_same_module(read_body(arena, pairs[i][0]), read_body(arena, pairs[i][1]));
  }
}

static void test_printed_text_reads_back(mr_arena *arena) {
  mr_module *module =
      mr_sample_read(arena, mr_sample_file(arena, MR_FORMAT_SAMPLES "forms.mlir"), "t");
  const char *text = mr_sample_print(arena, module, true);
  mr_module *again = mr_sample_read(arena, mr_sample_text(text), "again");
  mr_assert_same_module(module, again);
  assert_string_equal(text, mr_sample_print(arena, again, true));
}

static void test_files_as_people_have_them(mr_arena *arena) {
  const char *text =
      "\xEF\xBB\xBF// A comment.\r\nfunc.func @step(%x: tensor<f32> loc(\"x\")) -> " V
      " {\r\n"
      "  %0 = stablehlo.constant dense_resource<weights> : " V
      " loc(#late) // Another.\r\n"
      "  return %0 : " V
      "\r\n}\r\n#late = loc(\"m.py\":4:2 to :9)\r\n"
      "{-# dialect_resources: { builtin: { weights: \"0x040000000000803F000000C0\" } } #-}";
  const mr_function *entry = mr_module_entry(mr_sample_read(arena, mr_sample_text(text), "t"));
  const mr_op *constant = entry->body->first;
  assert_string_equal(entry->name, "step");
  assert_string_equal(mr_argument_name(entry, 0), "x");
  assert_memory_equal(mr_value_constant(constant->results[0])->data, ((float[]){1, -2}), 8);
  assert_string_equal(mr_location_text(arena, constant->location), "m.py:4:2");
  assert_int_equal(constant->location->end_column, 9);
  assert_string_equal(mr_location_text(arena, constant->next->location), "t:4:3");
}

static void test_bad_ops_are_refused_with_their_place(mr_arena *arena) {
  static const char *const cases[][2] = {
      {"stablehlo.frobnicate %a", "t:2:1: unknown op 'stablehlo.frobnicate'"},
      {"stablehlo.abs %b : " V, "t:2:15: %b is not defined"},
      {"stablehlo.abs %a#1 : " V, "%a has only 1 values"},
      {"%a = stablehlo.abs %a : " V, "%a is defined twice"},
      {"%x:2 = stablehlo.abs %a : " V, "has 1 results, not 2"},
      {"stablehlo.abs %s : " V, "is a tensor<f32>, but is used as a " V},
      {"stablehlo.abs %a " V, "t:2:18: expected ':', but found 'tensor'"},
      {"stablehlo.abs %a {k, k} : " V, "'k' is given twice"},
      {"stablehlo.sort %a", "only the generic form"},
      {"stablehlo.iota dim = 0 : tensor<-2xf32>", "expected a dimension"},
      {"stablehlo.iota dim = 0 : tensor<2xf33>", "t:2:35: unknown type 'f33'"},
      {"stablehlo.iota dim = 0 : tensor<4294967296x4294967296x0xf32>", "at most 2^56 bytes"},
      {"stablehlo.iota dim = 0 : tensor<99999999999999999999xf32>", "too large"},
      {"stablehlo.constant dense<[1.0]> : " V, "expected 2 items"},
      {"stablehlo.constant dense<[1.0, 2.0, 3.0]> : " V, "expected 2 items"},
      {"stablehlo.constant dense<[1]> : tensor<99999999999xi8>", "expected 99999999999 values"},
      {"stablehlo.constant dense<256> : tensor<ui8>", "256 is not a value of type ui8"},
      {"stablehlo.constant dense<1.5> : tensor<i32>", "1.5 is not a value of type i32"},
      {"stablehlo.constant dense<\"0x0000\"> : " V, "expected 8 bytes"},
      {"stablehlo.constant dense<1.0> : tensor<?xf32>", "static shape"},
      {"stablehlo.constant dense_resource<__elided__> : " V, "without eliding"},
      {"stablehlo.abs %a : " V " loc(#nowhere)", "#nowhere is not defined"},
      {"\"a.b\"() {k = #stablehlo.dot<sideways = [0]>} : () -> ()", "a field of #stablehlo.dot"},
      {"\"a.b\"() {k = \"open} : () -> ()", "no closing quote"},
  };
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    assert_error(try_text(arena, in_function(arena, cases[i][0])), cases[i][1]);
  }
}

static void test_other_files_are_named(mr_arena *arena) {
  static const char *const cases[][2] = {
      {"", "empty"},
      {"\nHloModule jit_f, entry_computation_layout={}", "this is HLO text"},
      {"version https://git-lfs.github.com/spec/v1", "git lfs pull"},
      {"\x80\x04\x95", "pickle"},
      {"\x93NUMPY\x01", "NumPy array"},
      {"\x01\x02\x03\x04", "not StableHLO text, StableHLO bytecode or a JAX export"},
      {"module { func.func @f() {", "expected an op or '}', but the file ends"},
      {"func.func private @f()\nfunc.func private @f()", "@f is defined twice"},
  };
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++)
    assert_error(try_text(arena, cases[i][0]), cases[i][1]);
}

static const char *repeated(mr_arena *arena, const char *start, const char *part, int count,
                            const char *end) {
  mr_writer writer = {.arena = arena};
  mr_write_text(&writer, start);
  for (int i = 0; i < count; i++) mr_write_text(&writer, part);
  mr_write_text(&writer, end);
  return writer.data;
}

static void test_limits(mr_arena *arena) {
  assert_ok(try_text(arena, repeated(arena, "!t = tensor<", "1x", MR_MAX_RANK, "f32>")));
  assert_error(try_text(arena, repeated(arena, "!t = tensor<", "1x", MR_MAX_RANK + 1, "f32>")),
               "at most 32 dimensions");
  static const char *const nests[][2] = {
      {"!t = ", "tuple<"}, {"#a = ", "["},          {"#a = #x.y", "<"},
      {"", "module {"},    {"#a = loc(", "\"n\"("},
  };
  for (size_t i = 0; i < MR_COUNT_OF(nests); i++) {
    assert_error(try_text(arena, repeated(arena, nests[i][0], nests[i][1], 100000, "")),
                 "levels deep");
  }
  assert_error(try_text(arena, "#a = [#a]"), "levels deep");
  assert_error(try_text(arena, "#a = loc(#a)"), "levels deep");

  mr_writer doubling = {.arena = arena};
  mr_write_text(&doubling, "!t0 = f32\n");
  for (int i = 0; i < 60; i++)
    mr_write_format(&doubling, "!t%d = tuple<!t%d, !t%d>\n", i + 1, i, i);
  assert_error(try_text(arena, doubling.data), "aliases expand");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_pretty_forms_equal_generic_ones),
      arena_test(test_printed_text_reads_back),
      arena_test(test_files_as_people_have_them),
      arena_test(test_bad_ops_are_refused_with_their_place),
      arena_test(test_other_files_are_named),
      arena_test(test_limits),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
