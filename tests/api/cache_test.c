#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/api.h"

// A letter for each thing that the cache reported: hit, miss, or warning.
static char history[32];

static void note(void *state, mr_log_level level, const char *module, const char *message) {
  (void)state;
  (void)module;
  history[strlen(history) % (sizeof history - 1)] = level == MR_LOG_WARNING ? 'w' : message[0];
}

static mr_client *open_cached(const char *directory, size_t limit) {
  memset(history, 0, sizeof history);
  return api_client((mr_client_options){.cache_directory = directory,
                                        .cache_limit = limit,
                                        .log_levels = "off,cache=info",
                                        .log_sink = note});
}

static mr_executable *compile_and_run(mr_client *client, mr_compile_options options) {
  mr_executable *add = api_compile(client, api_add_program, options);
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  assert_vector(api_call(add, (mr_array *[]){x, x}, 2, NULL), 2, 4, 6, 8);
  return add;
}

static void test_a_second_client_finds_the_program(void) {
  const char *directory = api_path(api_directory(), "not/yet");
  compile_and_run(open_cached(directory, 0), (mr_compile_options){.origin = "first"});
  assert_string_equal(history, "m");
  mr_client *client = open_cached(directory, 0);
  assert_string_equal(mr_executable_origin(compile_and_run(client, (mr_compile_options){0})),
                      "program");
  compile_and_run(client, (mr_compile_options){.skips_cache = true});
  compile_and_run(client, (mr_compile_options){.is_portable = true});
  assert_string_equal(history, "hm");
}

static void test_a_corrupt_entry_is_compiled_again(void) {
  const char *directory = api_directory();
  mr_client *client = open_cached(directory, 0);
  compile_and_run(client, (mr_compile_options){0});
  glob_t entries;
  assert_int_equal(glob(api_path(directory, "*.mrx"), 0, NULL, &entries), 0);
  assert_int_equal(truncate(entries.gl_pathv[0], 100), 0);
  globfree(&entries);
  compile_and_run(client, (mr_compile_options){0});
  compile_and_run(client, (mr_compile_options){0});
  assert_string_equal(history, "mwmh");
}

static void test_the_cache_is_bounded_and_spares_other_files(void) {
  const char *directory = api_directory();
  mr_executable *add = compile_and_run(open_cached(NULL, 0), (mr_compile_options){0});
  const char *stranger = api_path(directory, "mine.mrx");
  api_ok(mr_executable_save(add, stranger));
  mr_client *client = open_cached(directory, api_serialize(add).size * 3 / 2);
  compile_and_run(client, (mr_compile_options){0});
  compile_and_run(client, (mr_compile_options){.is_portable = true});
  glob_t entries;
  assert_int_equal(glob(api_path(directory, "*"), 0, NULL, &entries), 0);
  assert_int_equal(entries.gl_pathc, 2);
  globfree(&entries);
  assert_int_equal(access(stranger, F_OK), 0);
}

static void test_a_directory_that_anyone_can_write_is_not_used(void) {
  const char *directory = api_directory();
  mr_client *client = open_cached(directory, 0);
  compile_and_run(client, (mr_compile_options){0});
  assert_int_equal(chmod(directory, 0777), 0);
  compile_and_run(client, (mr_compile_options){0});
  assert_string_equal(history, "mwmw");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_a_second_client_finds_the_program),
      api_test(test_a_corrupt_entry_is_compiled_again),
      api_test(test_the_cache_is_bounded_and_spares_other_files),
      api_test(test_a_directory_that_anyone_can_write_is_not_used),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
