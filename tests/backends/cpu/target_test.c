#include <string.h>

#include "backends/cpu/host.h"
#include "runtime/executable.h"
#include "support/api.h"

static mr_client *open_cpu(const mr_topology *topology) {
  return api_client((mr_client_options){.backend = "cpu", .topology = topology});
}

static void test_a_compile_only_client_says_why_it_cannot_run(void) {
  mr_client *client = open_cpu(&(mr_topology){sizeof(mr_topology), "arm64-linux-gnu", NULL, 8, 2});
  assert_true(mr_client_is_compile_only(client));
  assert_int_equal(mr_client_device_count(client), 8);
  assert_int_equal(mr_client_addressable_device_count(client), 0);
  assert_int_equal(mr_device_process_index(mr_client_device(client, 4)), 1);
  mr_executable *add =
      api_compile(client, api_add_program, (mr_compile_options){.replica_count = 8});
  assert_false(mr_executable_is_loaded(add));
  assert_string_equal(mr_executable_topology(add)->triple, MR_AARCH64_TRIPLE);
  assert_true(mr_executable_memory(add)->code_bytes > 0);

  mr_array *array = NULL;
  mr_stream *stream = NULL;
  assert_error(mr_array_create(mr_client_default_memory(client), VECTOR_TYPE(4), &array),
               "compile-only");
  assert_error(mr_stream_create(client, &stream), "compile-only");
  assert_error(mr_execute(add, NULL, 2, &array, 1, NULL), "compile-only");
  assert_error(mr_client_can_load(client, add), "compile-only");
  assert_error(
      api_try_compile(client, api_add_program, (mr_compile_options){.replica_count = 9}, &add),
      "the topology has 8");
}

static void test_unknown_targets_are_refused(void) {
  const struct {
    mr_topology topology;
    const char *message;
  } cases[] = {
      {{sizeof(mr_topology), "riscv64-linux-gnu"}, "cannot compile for the target"},
      {{sizeof(mr_topology), "x86_64-pc-windows-msvc"}, "cannot compile for the target"},
      {{sizeof(mr_topology), "aarch64", "x86-64-v3"}, "there are generic"},
      {{sizeof(mr_topology), .device_count = 3, .process_count = 2}, "do not divide"},
  };
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_client *client = NULL;
    mr_client_options options = {.size = sizeof options, .topology = &cases[i].topology};
    assert_error(mr_client_create(&options, &client), cases[i].message);
  }
}

// Standard levels up to this machine's load and run; the others are refused.
static void test_code_loads_only_where_it_can_run(void) {
  static const char *const targets[][2] = {{"x86_64", "x86-64"},
                                           {"x86_64", "x86-64-v2"},
                                           {"x86_64", "x86-64-v3"},
                                           {"x86_64", "x86-64-v4"},
                                           {"aarch64", "generic"}};
  mr_client *host = open_cpu(NULL);
  const mr_topology *own = mr_client_topology(host);
  for (size_t i = 0; i < MR_COUNT_OF(targets); i++) {
    mr_client *compiler =
        open_cpu(&(mr_topology){sizeof(mr_topology), targets[i][0], targets[i][1]});
    mr_blob bytes = api_serialize(api_compile(compiler, api_add_program, (mr_compile_options){0}));
    mr_executable *add = NULL;
    mr_status status = mr_executable_deserialize(host, bytes.data, bytes.size, NULL, &add);
    if (!strstr(own->triple, targets[i][0])) {
      assert_error(status, "but this machine is");
    } else if (strcmp(targets[i][1], own->cpu) > 0) {
      assert_error(status, "this one lacks");
    } else {
      assert_ok(status);
      mr_array *x = api_vector(host, 0, FLOATS(1, 2, 3, 4));
      assert_vector(api_call(api_keep_executable(add), (mr_array *[]){x, x}, 2, NULL), 2, 4, 6, 8);
    }
  }
}

static void test_code_of_another_convention_is_compiled_again(void) {
  mr_client *client = open_cpu(NULL);
  mr_executable *old = api_compile(client, api_add_program, (mr_compile_options){0});
  old->image->code_version--;
  old->image->plan.programs[0].code = (mr_bytes){"obsolete", 8};
  mr_blob bytes = api_serialize(old);
  mr_executable *add = NULL;
  assert_ok(mr_executable_deserialize(client, bytes.data, bytes.size, NULL, &add));
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  assert_vector(api_call(api_keep_executable(add), (mr_array *[]){x, x}, 2, NULL), 2, 4, 6, 8);

  client->compiler = (mr_client_compiler){0};
  assert_error(mr_client_can_load(client, old), "pass the file through `meshrun compile`");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_a_compile_only_client_says_why_it_cannot_run),
      api_test(test_unknown_targets_are_refused),
      api_test(test_code_loads_only_where_it_can_run),
      api_test(test_code_of_another_convention_is_compiled_again),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
