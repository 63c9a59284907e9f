// The rarer forms of collectives, and those that go wrong: they must end in an error, and leave the
// client fit for use.
#include <stdio.h>

#include "support/api.h"

#define BIG "tensor<40000xf32>"
#define SUM(value, groups)                                                           \
  "\"stablehlo.all_reduce\"(" value                                                  \
  ") ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):\n"                                   \
  "  %c = stablehlo.add %a, %b : tensor<f32>\n  stablehlo.return %c : tensor<f32>\n" \
  "}) {replica_groups = dense<" groups "} : (" BIG ") -> " BIG "\n"
#define SUM_OF_ALL(value) SUM(value, "[[0, 1, 2]]> : tensor<1x3xi64>")
#define SUM_OF_PAIR(value, pair, other) \
  SUM(value, "[[" pair "], [" other ", -1]]> : tensor<2x2xi64>")
#define PERMUTE(pairs, count)                                                                    \
  "\"stablehlo.collective_permute\"(%x) {source_target_pairs = dense<" pairs "> : tensor<" count \
  "x2xi64>} : (" BIG ") -> " BIG "\n"
#define TRANSFER(channel, pair)                                   \
  "{channel_handle = #stablehlo.channel_handle<handle = " channel \
  ", type = 1>,"                                                  \
  " source_target_pairs = dense<[[" pair "]]> : tensor<1x2xi64>}"
#define SEND(value, channel, pair) \
  "\"stablehlo.send\"(" value      \
  ", %t) " TRANSFER(channel, pair) " : (" BIG ", !stablehlo.token) -> !stablehlo.token\n"
#define RECEIVE(channel, pair)                                                       \
  "\"stablehlo.recv\"(%t) " TRANSFER(channel, pair) " : (!stablehlo.token) -> (" BIG \
                                                    ", !stablehlo.token)\n"
#define NOTHING "%r = stablehlo.negate %x : " BIG "\n"

enum { DEVICE_COUNT = 3, LENGTH = 40000 };

// Device d runs branch d, which makes %r from %x, a vector that is filled with d + 1.
static mr_status compile_branches(mr_client *client, const char *const *branches,
                                  mr_executable **out_executable) {
  static char text[1 << 13];
  snprintf(text, sizeof text,
           "module attributes {mhlo.num_replicas = 3 : i32} {\n"
           "func.func @main(%%x: " BIG ") -> " BIG
           " {\n"
           "%%t = stablehlo.after_all : !stablehlo.token\n"
           "%%id = stablehlo.replica_id : tensor<ui32>\n"
           "%%index = stablehlo.convert %%id : (tensor<ui32>) -> tensor<i32>\n"
           "%%out = \"stablehlo.case\"(%%index) ({\n%s stablehlo.return %%r : " BIG
           "\n}, {\n%s stablehlo.return %%r : " BIG "\n}, {\n%s stablehlo.return %%r : " BIG
           "\n}) : (tensor<i32>) -> " BIG "\nreturn %%out : " BIG "\n}}",
           branches[0], branches[1], branches[2]);
  return api_try_compile(client, text, (mr_compile_options){0}, out_executable);
}

// Gives the last element of each device's result.
static mr_status run_branches(mr_client *client, const char *const *branches, double timeout,
                              float *out_values) {
  static float values[LENGTH];
  mr_executable *executable = NULL;
  MR_TRY(compile_branches(client, branches, &executable));
  mr_array *arrays[DEVICE_COUNT];
  for (int device = 0; device < DEVICE_COUNT; device++) {
    for (int i = 0; i < LENGTH; i++) values[i] = (float)(device + 1);
    arrays[device] = api_vector(client, device, values, LENGTH);
  }
  mr_execution *execution = NULL;
  assert_ok(mr_execute_per_device(api_keep_executable(executable), arrays, DEVICE_COUNT, 1,
                                  EXECUTE_OPTIONS(.timeout_seconds = timeout), &execution));
  MR_TRY(mr_event_await(mr_execution_event(api_keep_execution(execution))));
  assert_ok(mr_execution_take_results(execution, 1, arrays));
  for (int device = 0; device < DEVICE_COUNT; device++) {
    assert_ok(mr_array_to_host(api_keep_array(arrays[device]), values, sizeof values));
    out_values[device] = values[LENGTH - 1];
  }
  return MR_OK;
}

static mr_client *cpu_client(int thread_count) {
  return api_client((mr_client_options){
      .backend = "cpu", .device_count = DEVICE_COUNT, .thread_count = thread_count});
}

static void expect_a_sum(mr_client *client) {
  const char *sum = "%r = " SUM_OF_ALL("%x");
  float values[DEVICE_COUNT];
  assert_ok(run_branches(client, (const char *[]){sum, sum, sum}, 0, values));
  assert_memory_equal(values, ((float[]){6, 6, 6}), sizeof values);
}

static void test_any_number_of_threads_will_do(void) {
  for (int thread_count = 1; thread_count <= 8; thread_count *= 2) {
    expect_a_sum(cpu_client(thread_count));
  }
}

static void test_mismatches_are_errors(void) {
  static const struct {
    const char *branches[DEVICE_COUNT];
    const char *message;
  } cases[] = {
      {{"%r = " SUM_OF_ALL("%x"), "%r = " SUM_OF_ALL("%x"), NOTHING}, "has ended its program"},
      {{"%r = " PERMUTE("[[0, 1]]", "1"), NOTHING, NOTHING}, "has ended its program"},
      {{"%r = " SUM_OF_PAIR("%x", "0, 1", "2"), "%r = " PERMUTE("[[0, 1], [1, 0]]", "2"), NOTHING},
       "an all_reduce of 160000 bytes"},
      {{"%r = " SUM_OF_PAIR("%x", "0, 1", "2"), "%r = " SUM_OF_PAIR("%x", "1, 2", "0"),
        "%r = " SUM_OF_PAIR("%x", "2, 0", "1")},
       "circle"},
      {{"%s = " SEND("%x", "1", "0, 1") NOTHING, "%r, %u = " RECEIVE("2", "0, 1"), NOTHING},
       "has ended its program"},
  };
  for (int thread_count = 1; thread_count <= 4; thread_count += 3) {
    mr_client *client = cpu_client(thread_count);
    for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
      api_error(run_branches(client, cases[i].branches, 0, (float[DEVICE_COUNT]){0}),
                MR_FAILED_PRECONDITION, cases[i].message);
    }
    expect_a_sum(client);
  }
}

static void test_sends_do_not_wait_and_channels_are_apart(void) {
  const char *branches[] = {
      "%n = stablehlo.negate %x : " BIG "\n%s = " SEND("%x", "1", "0, 1") "%s2 = " SEND(
          "%n", "2", "0, 1") "%r, %u = " RECEIVE("3", "1, 0"),
      "%s = " SEND("%x", "3", "1, 0") "%n, %u = " RECEIVE("2", "0, 1") "%p, %u2 = " RECEIVE(
          "1", "0, 1") "%r = stablehlo.subtract %n, %p : " BIG "\n",
      "%r, %u = " RECEIVE("1", "0, 1")};
  float values[DEVICE_COUNT];
  assert_ok(run_branches(cpu_client(0), branches, 0, values));
  assert_memory_equal(values, ((float[]){2, -2, 0}), sizeof values);
}

static void test_a_deadline_ends_those_that_wait(void) {
  const char *endless =
      "%r = stablehlo.while(%v = %x) : " BIG
      "\ncond {\n"
      "%c = stablehlo.compare GE, %id, %id : (tensor<ui32>, tensor<ui32>) -> tensor<i1>\n"
      "stablehlo.return %c : tensor<i1>\n} do {\n%n = stablehlo.negate %v : " BIG
      "\nstablehlo.return %n : " BIG "\n}\n";
  const char *sum = "%r = " SUM_OF_ALL("%x");
  mr_client *client = cpu_client(0);
  api_error(
      run_branches(client, (const char *[]){sum, endless, sum}, 0.05, (float[DEVICE_COUNT]){0}),
      MR_DEADLINE_EXCEEDED, "deadline");
  expect_a_sum(client);
}

static void test_a_failing_device_fails_the_others(void) {
  size_t vector_bytes = LENGTH * sizeof(float);
  mr_client *client = api_client((mr_client_options){
      .backend = "cpu", .device_count = DEVICE_COUNT, .memory_limit = 8 * vector_bytes});
  mr_array *ballast = NULL;
  assert_ok(mr_array_create(mr_device_default_memory(mr_client_device(client, 2)),
                            VECTOR_TYPE(INT64_C(13) * LENGTH / 2), &ballast));
  const char *sum = "%r = " SUM_OF_ALL("%x");
  api_error(run_branches(client, (const char *[]){sum, sum, sum}, 0, (float[DEVICE_COUNT]){0}),
            MR_RESOURCE_EXHAUSTED, "on device 2");
  mr_array_destroy(ballast);
  expect_a_sum(client);
}

static void test_groups_must_fit_the_devices_and_shapes(void) {
  static const char *const cases[][2] = {
      {"%r = " SUM("%x", "[[0, 1]]> : tensor<1x2xi64>"), "leave out replica 2"},
      {"%r = " SUM("%x", "[[0, 1, 2, 3]]> : tensor<1x4xi64>"), "names replica 3"},
      {"%r = " PERMUTE("[[0, 3]]", "1"), "names replica 3"},
      {"%r = \"stablehlo.all_gather\"(%x) {all_gather_dim = 0 : i64, replica_groups = "
       "dense<[[0, 1, 2]]> : tensor<1x3xi64>} : (" BIG ") -> " BIG "\n",
       "a group of 3 devices cannot make"},
  };
  mr_client *client = cpu_client(0);
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    const char *branches[] = {cases[i][0], NOTHING, NOTHING};
    api_error(compile_branches(client, branches, &(mr_executable *){0}), MR_INVALID_ARGUMENT,
              cases[i][1]);
  }
}

static void count_pass(void *state, const char *name, mr_verdict verdict, const char *detail) {
  if (verdict != MR_VERDICT_PASSED) print_error("%s: %s\n", name, detail);
  *(int *)state += verdict == MR_VERDICT_PASSED;
}

static void test_combiners_types_and_groups(void) {
  mr_client *client = api_client((mr_client_options){.backend = "cpu", .device_count = 4});
  int passed = 0;
  assert_ok(mr_check_file(client, "tests/backends/cpu/programs/collectives.mlir", NULL, 0,
                          count_pass, &passed));
  assert_int_equal(passed, 9);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_combiners_types_and_groups),
      api_test(test_any_number_of_threads_will_do),
      api_test(test_mismatches_are_errors),
      api_test(test_sends_do_not_wait_and_channels_are_apart),
      api_test(test_a_deadline_ends_those_that_wait),
      api_test(test_a_failing_device_fails_the_others),
      api_test(test_groups_must_fit_the_devices_and_shapes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
