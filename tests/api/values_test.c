// Every kind of value goes into a program and comes out again.
#include <stdio.h>

#include "base/element_type.h"
#include "support/api.h"

static mr_array *upload(mr_client *client, mr_array_type type, const void *data) {
  mr_array *array = NULL;
  api_ok(mr_array_from_host(mr_client_default_memory(client), type, data, &array));
  return api_keep_array(array);
}

static void check_transposition(mr_client *client, mr_element_type element) {
  const char *name = mr_element_type_name(element);
  char text[512];
  snprintf(text, sizeof text,
           "func.func @main(%%x: tensor<2x3x%s>) -> tensor<3x2x%s> {\n"
           "  %%0 = stablehlo.transpose %%x, dims = [1, 0] : (tensor<2x3x%s>) -> tensor<3x2x%s>\n"
           "  return %%0 : tensor<3x2x%s>\n"
           "}",
           name, name, name, name, name);
  size_t size = mr_element_type_size(element);
  int bits = mr_traits(element)->bits;
  uint8_t given[6 * 16];
  uint8_t taken[6 * 16];
  // Within a byte the patterns reach the sign bit, and none is a NaN or a subnormal number.
  unsigned mask = bits < 8 ? (1U << bits) - 1 : 0xff;
  for (size_t i = 0; i < 6 * size; i++) given[i] = (uint8_t)((0x22 + 7 * (i % 11)) & mask);
  mr_array *x = upload(client, (mr_array_type){element, 2, (int64_t[]){2, 3}}, given);
  mr_array *result = api_call(api_compile(client, text, (mr_compile_options){0}), &x, 1, NULL);
  api_ok(mr_array_to_host(result, taken, 6 * size));
  for (size_t i = 0; i < 6; i++) {
    assert_memory_equal(taken + (i % 3 * 2 + i / 3) * size, given + i * size, size);
  }
}

static void test_every_element_type_makes_the_trip(void) {
  mr_client *client = api_client((mr_client_options){0});
  for (mr_element_type element = MR_BOOL; element < MR_TOKEN; element++) {
    if (mr_traits(element)->bits != 6) check_transposition(client, element);
  }
}

static void test_six_bit_floats_make_the_trip(void) {
  mr_client *client = api_client((mr_client_options){0});
  check_transposition(client, MR_F6E2M3FN);
  check_transposition(client, MR_F6E3M2FN);
}

static void test_tokens_empty_arrays_and_repeats_are_returned(void) {
  mr_client *client = api_client((mr_client_options){0});
  mr_executable *executable = api_compile(
      client,
      "func.func @pass(%t: !stablehlo.token, %e: tensor<0xf32>, %x: tensor<1xf32>)\n"
      "    -> (!stablehlo.token, tensor<0xf32>, tensor<1xf32>, tensor<1xf32>) {\n"
      "  %0 = stablehlo.after_all %t, %t : !stablehlo.token\n"
      "  return %0, %e, %x, %x : !stablehlo.token, tensor<0xf32>, tensor<1xf32>, tensor<1xf32>\n"
      "}",
      (mr_compile_options){0});
  mr_array *arguments[] = {upload(client, (mr_array_type){MR_TOKEN}, NULL),
                           upload(client, VECTOR_TYPE(0), NULL), api_vector(client, 0, FLOATS(7))};
  mr_array *results[4];
  api_ok(mr_execute(executable, arguments, 3, results, 4, NULL));
  for (int i = 0; i < 4; i++) api_keep_array(results[i]);
  assert_int_equal(mr_array_get_type(results[0]).element, MR_TOKEN);
  api_ok(mr_array_to_host(results[0], NULL, 0));
  api_ok(mr_array_to_host(results[1], NULL, 0));
  mr_array_delete(arguments[2]);
  assert_vector(results[2], 7);
  mr_array_delete(results[2]);
  assert_vector(results[3], 7);
}

static void test_a_program_may_have_no_results(void) {
  mr_client *client = api_client((mr_client_options){0});
  mr_executable *idle =
      api_compile(client, "func.func @main() { return }", (mr_compile_options){0});
  api_ok(mr_execute(idle, NULL, 0, NULL, 0, NULL));
}

static void test_an_argument_may_lie_in_host_memory(void) {
  mr_client *client = api_client((mr_client_options){0});
  mr_executable *update = api_compile(client, api_update_program, (mr_compile_options){0});
  mr_memory *host = NULL;
  mr_array *x = NULL;
  api_ok(mr_device_find_memory(mr_client_device(client, 0), "pinned_host", &host));
  api_ok(mr_array_from_host(host, VECTOR_TYPE(4), (float[]){1, 2, 3, 4}, &x));
  mr_array *arguments[] = {api_keep_array(x), api_vector(client, 0, FLOATS(0, 0, 0, 1))};
  assert_vector(api_call(update, arguments, 2, NULL), 3, 4, 6, 8);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_every_element_type_makes_the_trip),
      api_test(test_six_bit_floats_make_the_trip),
      api_test(test_tokens_empty_arrays_and_repeats_are_returned),
      api_test(test_a_program_may_have_no_results),
      api_test(test_an_argument_may_lie_in_host_memory),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
