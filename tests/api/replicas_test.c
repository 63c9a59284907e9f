// Collectives among replicas, each with a vector of its own.
#include <stdio.h>

#include "support/api.h"

enum { REPLICAS = 4 };

// Replica i starts with {i + 1, 10 * (i + 1)}. `body` makes %0 of %x.
static void check_replicas(const char *body, const float *first_elements) {
  char text[1024];
  snprintf(text, sizeof text,
           "func.func @main(%%x: tensor<2xf32>) -> tensor<2xf32> {\n%s\n"
           "  return %%0 : tensor<2xf32>\n}",
           body);
  mr_client *client = api_client((mr_client_options){.device_count = REPLICAS});
  mr_executable *executable =
      api_compile(client, text, (mr_compile_options){.replica_count = REPLICAS});
  mr_array *arrays[REPLICAS];
  for (int i = 0; i < REPLICAS; i++) arrays[i] = api_vector(client, i, FLOATS(i + 1, 10 * (i + 1)));
  mr_execution *execution = NULL;
  api_ok(mr_execute_per_device(executable, arrays, REPLICAS, 1, NULL, &execution));
  api_ok(mr_execution_take_results(api_keep_execution(execution), 1, arrays));
  for (int i = 0; i < REPLICAS; i++) {
    assert_vector(api_keep_array(arrays[i]), first_elements[i], 10 * first_elements[i]);
  }
}

static void test_a_broadcast_reaches_its_group_alone(void) {
  check_replicas(
      "%0 = \"stablehlo.collective_broadcast\"(%x)\n"
      "    {replica_groups = dense<[[2, 0, 3]]> : tensor<1x3xi64>}\n"
      "    : (tensor<2xf32>) -> tensor<2xf32>",
      (float[]){3, 0, 3, 3});
}

static void test_a_root_may_be_chosen_at_run_time(void) {
  check_replicas(
      "%root = stablehlo.constant dense<[2]> : tensor<1xi32>\n"
      "%0 = \"stablehlo.collective_broadcast\"(%x, %root)\n"
      "    {replica_groups = dense<[[2, 0, 3]]> : tensor<1x3xi64>, has_dynamic_root}\n"
      "    : (tensor<2xf32>, tensor<1xi32>) -> tensor<2xf32>",
      (float[]){4, 0, 4, 4});
}

static void test_a_rooted_sum_reaches_the_root_alone(void) {
  check_replicas(
      "%0 = \"stablehlo.collective_reduce\"(%x) ({\n"
      "  ^bb0(%a: tensor<f32>, %b: tensor<f32>):\n"
      "    %1 = stablehlo.add %a, %b : tensor<f32>\n"
      "    stablehlo.return %1 : tensor<f32>\n"
      "}) {replica_groups = dense<[[1, 3, 0]]> : tensor<1x3xi64>}\n"
      "    : (tensor<2xf32>) -> tensor<2xf32>",
      (float[]){0, 7, 0, 0});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_a_broadcast_reaches_its_group_alone),
      api_test(test_a_root_may_be_chosen_at_run_time),
      api_test(test_a_rooted_sum_reaches_the_root_alone),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
