// Every release must open the .mrx files of every earlier one. Never write these files again: a new
// version of the format gets a folder of its own, from scripts/store_executables.sh.
#include <string.h>

#include "support/api.h"

typedef struct stored_case {
  const char *name;
  int device_count;
  float arguments[2][4];
  float results[2][4];
} stored_case;

static const stored_case cases[] = {
    {"plain", 1, {{1, 1, 1, 0}}, {{34, 21, 21, 13}, {34, 55}}},
    {"sharded", 2, {{1, 1, 1, 0}, {1, 2, 3, 4}}, {{4, 6, 1, 2}}},
    {"pipelined", 2, {{1, 2, 1, 0}, {1, 2, 3, 4}}, {{2, 32, 10, 0}}},
};

static void check_results(mr_executable *executable, const stored_case *stored) {
  const mr_signature *signature = mr_executable_signature(executable);
  mr_array *arguments[2];
  mr_array *results[2];
  assert_int_equal(mr_executable_device_count(executable), stored->device_count);
  assert_int_equal(mr_executable_plan(executable) != NULL, strcmp(stored->name, "pipelined") == 0);
  for (int i = 0; i < signature->argument_count; i++) {
    assert_ok(mr_array_from_host_sharded(
        mr_executable_client(executable), mr_executable_argument_sharding(executable, i),
        signature->arguments[i]->type, stored->arguments[i], &arguments[i]));
    api_keep_array(arguments[i]);
  }
  assert_ok(mr_execute(executable, arguments, signature->argument_count, results,
                       signature->result_count, NULL));
  for (int i = 0; i < signature->result_count; i++) {
    int count = (int)(mr_array_byte_size(results[i]) / sizeof(float));
    api_expect_vector(api_keep_array(results[i]), stored->results[i], count, __FILE__, __LINE__);
  }
}

static void check_each_file(mr_executable *(*open)(mr_client *client, const char *path)) {
  mr_client *client = api_client((mr_client_options){.backend = "cpu", .device_count = 2});
  for (int version = 1; version <= MR_EXECUTABLE_FORMAT_VERSION; version++) {
    for (const stored_case *stored = cases; stored < cases + MR_COUNT_OF(cases); stored++) {
      const char *path =
          mr_arena_format(api_arena(), "tests/stored/format_%d/%s.mrx", version, stored->name);
      check_results(api_keep_executable(open(client, path)), stored);
    }
  }
}

static mr_executable *load(mr_client *client, const char *path) {
  mr_executable *executable = NULL;
  assert_ok(mr_executable_open(client, path, NULL, &executable));
  return executable;
}

static mr_executable *compile_again(mr_client *client, const char *path) {
  mr_executable *saved = api_keep_executable(load(NULL, path));
  mr_program *program = NULL;
  mr_executable *executable = NULL;
  assert_ok(mr_program_read_file(path, NULL, &program));
  mr_status status = mr_compile(client, program, mr_executable_compile_options(saved), &executable);
  mr_program_destroy(program);
  assert_ok(status);
  return executable;
}

// Their code needs no more than the first x86-64 had.
static void test_stored_files_load_and_run(void) {
#ifndef __x86_64__
  skip();
#endif
  check_each_file(load);
}

static void test_stored_files_run_anywhere_through_their_source(void) {
  check_each_file(compile_again);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_stored_files_load_and_run),
      api_test(test_stored_files_run_anywhere_through_their_source),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
