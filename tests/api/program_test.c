#include <stdio.h>
#include <string.h>

#include "support/api.h"

static const char two_functions[] =
    "func.func @twice(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {\n"
    "  %0 = stablehlo.add %x, %x : tensor<2x3xf32>\n"
    "  return %0 : tensor<2x3xf32>\n"
    "}\n"
    "func.func @gram(%x: tensor<2x3xf32>, %spare: tensor<i1>) -> tensor<2x2xf32> {\n"
    "  %0 = call @twice(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32>\n"
    "  %1 = stablehlo.dot_general %0, %x, contracting_dims = [1] x [1]\n"
    "      : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x2xf32>\n"
    "  return %1 : tensor<2x2xf32>\n"
    "}";

static void test_the_entry_can_be_named(void) {
  const mr_signature *signature = NULL;
  assert_error(mr_program_get_signature(api_program(two_functions), &signature), "name the entry");
  mr_program *program = NULL;
  mr_program_options options = {.size = sizeof options, .name = "two.mlir", .entry = "grab"};
  assert_error(mr_program_read(two_functions, strlen(two_functions), &options, &program),
               "two.mlir: there is no function 'grab'");
  options.entry = "gram";
  api_ok(mr_program_read(two_functions, strlen(two_functions), &options, &program));
  api_ok(mr_program_get_signature(program, &signature));
  assert_memory_equal(signature->arguments[0]->layout, ((int64_t[]){1, 0}), 2 * sizeof(int64_t));
  assert_true(signature->arguments[0]->is_used);
  assert_false(signature->arguments[1]->is_used);
  const mr_cost *cost = NULL;
  api_ok(mr_program_get_cost(program, &cost));
  assert_true(cost->flops == 6 + 2 * 2 * 2 * 3);

  mr_program *inlined = NULL;
  mr_blob text = {0};
  assert_error(mr_program_run_passes(program, "polish", &inlined), "unknown pass 'polish'");
  api_ok(mr_program_run_passes(program, "inline", &inlined));
  mr_program_destroy(program);
  api_ok(mr_program_print(inlined, false, &text));
  assert_non_null(strstr(text.data, "dot_general"));
  assert_null(strstr(text.data, "call"));
  mr_blob_destroy(&text);
  mr_program_destroy(inlined);
}

static void test_names_show_through_the_wrapper_of_an_export(void) {
  const mr_signature *signature = NULL;
  api_ok(mr_program_get_signature(
      api_program("func.func public @main(%x: tensor<f32>) -> tensor<f32> {\n"
                  "  %n = stablehlo.constant dense<1> : tensor<i32>\n"
                  "  %0 = call @_wrapped_jax_export_main(%n, %x)\n"
                  "      : (tensor<i32>, tensor<f32>) -> tensor<f32>\n"
                  "  return %0 : tensor<f32>\n"
                  "}\n"
                  "func.func private @_wrapped_jax_export_main(%n: tensor<i32>,\n"
                  "    %x: tensor<f32> loc(\"rate\")) -> tensor<f32> {\n"
                  "  return %x : tensor<f32>\n"
                  "}"),
      &signature));
  assert_string_equal(signature->arguments[0]->name, "rate");
}

static void test_tuples_are_flattened(void) {
  mr_client *client = api_client((mr_client_options){0});
  mr_executable *second =
      api_compile(client,
                  "func.func @main(%t: tuple<tensor<i32>, tensor<2xf32>>) -> tensor<2xf32> {\n"
                  "  %0 = stablehlo.get_tuple_element %t[1]\n"
                  "      : (tuple<tensor<i32>, tensor<2xf32>>) -> tensor<2xf32>\n"
                  "  return %0 : tensor<2xf32>\n"
                  "}",
                  (mr_compile_options){0});
  mr_array *arguments[] = {api_integer(client, 1), api_vector(client, 0, FLOATS(5, 6))};
  assert_vector(api_call(second, arguments, 2, NULL), 5, 6);
}

static const char *negate_program(const char *dimension) {
  static char text[512];
  snprintf(
      text, sizeof text,
      "func.func @main(%%x: tensor<?xf32> {jax.symbolic_shape = [\"%s\"]}) -> tensor<?xf32> {\n"
      "  %%0 = stablehlo.negate %%x : tensor<?xf32>\n"
      "  return %%0 : tensor<?xf32>\n"
      "}",
      dimension);
  return text;
}

static mr_executable *specialize(mr_executable *generic, int64_t length) {
  mr_executable *special = NULL;
  api_ok(mr_executable_specialize(generic, &VECTOR_TYPE(length), 1, &special));
  return api_keep_executable(special);
}

static void test_symbolic_shapes_specialise_at_each_call(void) {
  mr_client *client = api_client((mr_client_options){0});
  mr_blob bytes = api_serialize(api_compile(client, negate_program("b"), (mr_compile_options){0}));
  mr_executable *negate = NULL;
  api_ok(mr_executable_deserialize(client, bytes.data, bytes.size, NULL, &negate));
  assert_true(mr_executable_signature(api_keep_executable(negate))->is_symbolic);
  assert_null(mr_executable_memory(negate));
  mr_array *two = api_vector(client, 0, FLOATS(1, 2));
  mr_array *three = api_vector(client, 0, FLOATS(1, 2, 3));
  assert_vector(api_call(negate, &two, 1, NULL), -1, -2);
  assert_vector(api_call(negate, &three, 1, NULL), -1, -2, -3);
  assert_ptr_equal(specialize(negate, 2), specialize(negate, 2));

  mr_array *wrong = api_integer(client, 1);
  assert_error(mr_execute(negate, &wrong, 1, &two, 1, NULL), "expected f32[b], got i32[]");
  assert_error(mr_execute_into(negate, &two, 1, &three, 1, NULL), "expected f32[2], got f32[3]");
  assert_error(mr_execute_on_host(negate, NULL, NULL), "symbolic");
}

static void test_the_least_recent_shape_is_dropped(void) {
  mr_executable *negate =
      api_compile(api_client((mr_client_options){0}), negate_program("b"), (mr_compile_options){0});
  mr_executable *busy = specialize(negate, 1);
  mr_executable *idle = specialize(negate, 2);
  for (int length = 3; length <= 65; length++) {
    specialize(negate, length);
    assert_ptr_equal(specialize(negate, 1), busy);
  }
  assert_ptr_not_equal(specialize(negate, 2), idle);
}

static void test_shapes_are_bound_ahead_of_time(void) {
  mr_client *client = api_client((mr_client_options){0});
  const struct {
    const char *dimension;
    const char *shapes;
    const char *outcome;
  } cases[] = {
      {"2*n + 1", "n=3", "f32[7]"},
      {"- a + b^2*a", "a=2, b=3", "f32[16]"},
      {"max(floordiv(- b, 2), mod(- b, 4)) + min(b, 9)", "b=5", "f32[8]"},
      {"a + b", "a=1", "no size for 'b'"},
      {"b - 4", "b=1", "is not a size"},
      {"b^9", "b=1000000", "out of range"},
      {"b", "b=1,b=2", "twice"},
      {"b", "b:1", "as in b=8,n=3"},
  };
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_executable *bound = NULL;
    mr_status status = api_try_compile(client, negate_program(cases[i].dimension),
                                       (mr_compile_options){.shapes = cases[i].shapes}, &bound);
    if (status) {
      assert_error(status, cases[i].outcome);
    } else {
      const mr_signature *signature = mr_executable_signature(api_keep_executable(bound));
      assert_string_equal(signature->results[0]->type_text, cases[i].outcome);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_the_entry_can_be_named),
      api_test(test_names_show_through_the_wrapper_of_an_export),
      api_test(test_tuples_are_flattened),
      api_test(test_symbolic_shapes_specialise_at_each_call),
      api_test(test_the_least_recent_shape_is_dropped),
      api_test(test_shapes_are_bound_ahead_of_time),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
