// Finding plugins, their options and versions, and what they lack.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backends/pjrt/client.h"
#include "backends/pjrt/options.h"
#include "base/allocator.h"
#include "support/api.h"

static mr_client *open_named(const char *backend) {
  return api_client((mr_client_options){.backend = backend});
}

static mr_status try_named(const char *backend) {
  mr_client *client = NULL;
  mr_status status =
      mr_client_create(&(mr_client_options){sizeof(mr_client_options), backend}, &client);
  mr_client_destroy(client);
  return status;
}

static const char *attribute(const mr_client *client, const char *name) {
  const mr_option *found = NULL;
  for (int i = 0; (found = mr_client_attribute(client, i)); i++) {
    if (strcmp(found->name, name) == 0) return found->text;
  }
  fail_msg("no attribute %s", name);
  return NULL;
}

static void test_the_text_is_the_optimised_hlo(void) {
  mr_client *client = open_named("pjrt:cpu");
  mr_executable *update = api_compile(client, api_update_program, (mr_compile_options){0});
  static const char *const parts[] = {"HloModule ", "\nENTRY %",      "= f32[4]{0} parameter(1)",
                                      " reverse(%", "dimensions={0}", " fusion(%",
                                      ", calls={%", "kind=kLoop",     "  ROOT %"};
  const char *text = mr_executable_text(update);
  for (size_t i = 0; i < MR_COUNT_OF(parts); i++) {
    if (!strstr(text, parts[i])) fail_msg("found no '%s' in\n%s", parts[i], text);
  }
}

static void test_versions_are_reported(void) {
  mr_client *client = open_named("pjrt:cpu");
  assert_string_equal(mr_client_platform_name(client), "cpu");
  assert_string_equal(attribute(client, "api_version"), "0.81");
  assert_string_equal(attribute(client, "stablehlo_current_version"), "1.13.3");
  assert_string_equal(attribute(client, "runtime_version"), mr_client_platform_version(client));
  assert_string_equal(attribute(client, "driver_version"), "none");
}

// Links to the CPU plugin stand for the others.
static void test_plugins_are_found_by_path_variable_and_wheel(void) {
  const char *real = attribute(open_named("pjrt:cpu"), "plugin");
  char text[4096];
  snprintf(text, sizeof text, "pjrt:%s", real);
  api_ok(try_named(text));

  api_error(try_named("pjrt:abacus"), MR_NOT_FOUND, "set MESHRUN_PJRT_ABACUS");
  setenv("MESHRUN_PJRT_ABACUS", real, 1);
  api_ok(try_named("pjrt:abacus"));
  snprintf(text, sizeof text, "loom2:/nowhere,loom:%s", real);
  setenv("PJRT_NAMES_AND_LIBRARY_PATHS", text, 1);
  api_ok(try_named("pjrt:loom"));

  const char *packages = api_directory();
  const char *link = api_path(packages, "jax_plugins/xla_rocm7/xla_rocm_plugin.so");
  assert_int_equal(mkdir(api_path(packages, "jax_plugins"), 0700), 0);
  assert_int_equal(mkdir(api_path(packages, "jax_plugins/xla_rocm7"), 0700), 0);
  assert_int_equal(symlink(real, link), 0);
  unsetenv("MESHRUN_PJRT_ROCM");
  setenv("PYTHONPATH", packages, 1);
  assert_string_equal(attribute(open_named("pjrt:rocm"), "plugin"), link);
}

static void test_what_is_no_plugin_is_named_as_such(void) {
  api_error(try_named("pjrt"), MR_INVALID_ARGUMENT, "name a plugin");
  api_error(try_named("pjrt:/nowhere/plugin.so"), MR_NOT_FOUND, "/nowhere/plugin.so");
  api_error(try_named("pjrt:CMakeLists.txt"), MR_INVALID_ARGUMENT, "is not a PJRT plugin");
  Dl_info library;
  assert_true(dladdr((void *)_cmocka_run_group_tests, &library));
  char text[4096];
  snprintf(text, sizeof text, "pjrt:%s", library.dli_fname);
  api_error(try_named(text), MR_INVALID_ARGUMENT, "a library, but not a PJRT plugin");
}

static void test_options_reach_the_plugin(void) {
  assert_int_equal(mr_client_device_count(open_named("pjrt:cpu")), 1);
  assert_int_equal(mr_client_device_count(open_named("pjrt:cpu,cpu_device_count=3")), 3);
  mr_option seven = {"cpu_device_count", MR_OPTION_INTEGER, .integer = 7};
  mr_client_options options = {.backend = "pjrt:cpu,cpu_device_count=3",
                               .backend_options = &seven,
                               .backend_option_count = 1};
  assert_int_equal(mr_client_device_count(api_client(options)), 7);
  options = (mr_client_options){.backend = "pjrt:cpu", .device_count = 9};
  assert_int_equal(mr_client_device_count(api_client(options)), 9);
  api_error(try_named("pjrt:cpu,visible_devices=first"), MR_INVALID_ARGUMENT, "list of numbers");
}

static void test_options_take_the_types_that_gpu_plugins_want(void) {
  mr_arena *arena = mr_arena_create(NULL);
  mr_option_list options = {0};
  const char *name = NULL;
  api_ok(mr_split_backend_argument(
      arena,
      "a,b/c.so,visible_devices=0,2,memory_fraction=1,preallocate=false,node_id=3,allocator=bfc",
      &(mr_client_options){0}, &name, &options));
  assert_string_equal(name, "a,b/c.so");
  const PJRT_NamedValue *values = NULL;
  size_t count = 0;
  api_ok(mr_pjrt_named_values(arena, options, &values, &count));
  assert_int_equal(count, 5);
  assert_true(values[0].type == PJRT_NamedValue_kInt64List && values[0].value_size == 2);
  assert_int_equal(values[0].int64_array_value[1], 2);
  assert_true(values[1].type == PJRT_NamedValue_kFloat && values[1].float_value == 1);
  assert_true(values[2].type == PJRT_NamedValue_kBool && !values[2].bool_value);
  assert_true(values[3].type == PJRT_NamedValue_kInt64 && values[3].int64_value == 3);
  assert_true(values[4].type == PJRT_NamedValue_kString && values[4].value_size == 3);
  mr_arena_destroy(arena);
}

static void test_overrides_reach_the_compiler(void) {
  const char *dumps = api_directory();
  mr_option overrides[] = {{"xla_dump_to", MR_OPTION_TEXT, .text = dumps},
                           {"xla_dump_hlo_as_text", MR_OPTION_BOOL, .integer = true},
                           {"xla_backend_optimization_level", MR_OPTION_INTEGER, .integer = 1}};
  api_compile(open_named("pjrt:cpu"), api_add_program,
              (mr_compile_options){.overrides = overrides,
                                   .override_count = MR_COUNT_OF(overrides),
                                   .cuda_directory = dumps});
  assert_int_not_equal(rmdir(dumps), 0);
}

static void test_what_the_plugin_lacks_is_a_clear_error(void) {
  mr_client *client = open_named("pjrt:cpu");
  mr_allocator_statistics statistics = {.size = sizeof statistics};
  api_error(mr_memory_get_statistics(mr_client_default_memory(client), &statistics),
            MR_UNIMPLEMENTED, "the plugin has no allocator statistics");

  mr_client *none = NULL;
  mr_topology topology = {sizeof topology, .cpu = "h100"};
  mr_client_options options = {sizeof options, "pjrt:cpu", .topology = &topology};
  api_error(mr_client_create(&options, &none), MR_UNIMPLEMENTED, "the plugin has no topologies");

  mr_executable *executable = NULL;
  api_error(api_try_compile(client,
                            "func.func @main(%a: tensor<2x2xf32>) -> tensor<2x2xf32> {\n"
                            "  %0:2 = stablehlo.custom_call @lapack_spotrf_ffi(%a)\n"
                            "      {mhlo.backend_config = {uplo = 76 : ui8}}\n"
                            "      : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<i32>)\n"
                            "  return %0#0 : tensor<2x2xf32>\n"
                            "}",
                            (mr_compile_options){0}, &executable),
            MR_UNIMPLEMENTED, "no handler for @lapack_spotrf_ffi");
  mr_array *array = NULL;
  api_error(mr_array_create(mr_client_default_memory(client), (mr_array_type){MR_F6E2M3FN}, &array),
            MR_UNIMPLEMENTED, "f6E2M3FN");
}

static void count_compilations(void *count, mr_log_level level, const char *module,
                               const char *message) {
  (void)level;
  (void)module;
  *(int *)count += strstr(message, "compiling again") != NULL;
}

static void test_saved_code_is_reused_only_by_the_plugin_that_made_it(void) {
  mr_topology here = {sizeof here};
  mr_client *compiler = api_client((mr_client_options){.backend = "pjrt:cpu", .topology = &here});
  mr_executable *add = api_compile(compiler, api_add_program, (mr_compile_options){0});
  assert_false(mr_executable_is_loaded(add));
  api_error(mr_client_can_load(open_named("cpu"), add), MR_FAILED_PRECONDITION, "pjrt back end");

  static int count;
  mr_client *client = api_client((mr_client_options){.backend = "pjrt:cpu",
                                                     .device_count = 2,
                                                     .log_levels = "backend=info",
                                                     .log_sink = count_compilations,
                                                     .log_state = &count});
  mr_array *x = api_vector(client, 1, FLOATS(1, 2, 3, 4));
  mr_load_options second = {sizeof second, (int[]){mr_device_id(mr_array_device(x))}, 1};
  for (int round = 0; round < 2; round++) {
    mr_executable *loaded = NULL;
    api_ok(mr_executable_load(client, add, &second, &loaded));
    assert_vector(api_call(api_keep_executable(loaded), (mr_array *[]){x, x}, 2, NULL), 2, 4, 6, 8);
    assert_int_equal(count, round);
    mr_pjrt_state_of(client)->identity++;
  }
}

static void test_aligned_data_is_borrowed_in_place(void) {
  mr_client *client = open_named("pjrt:cpu");
  mr_executable *update = api_compile(client, api_update_program, (mr_compile_options){0});
  static const _Alignas(MR_BUFFER_ALIGNMENT) float values[] = {1, 2, 3, 4};
  static atomic_int releases;
  mr_array *x = NULL;
  void *address = NULL;
  api_ok(mr_array_borrow(mr_client_default_memory(client), VECTOR_TYPE(4), values,
                         api_count_release, &releases, &x));
  api_ok(mr_array_data(api_keep_array(x), &address));
  assert_ptr_equal(address, values);
  assert_int_equal(releases, 0);
  mr_array *y = api_vector(client, 0, FLOATS(0, 0, 0, 1));
  assert_vector(api_call(update, (mr_array *[]){x, y}, 2, NULL), 3, 4, 6, 8);
  assert_int_equal(releases, 1);
}

static void test_a_forked_child_gets_an_error_and_does_not_hang(void) {
  mr_array *x = api_vector(open_named("pjrt:cpu"), 0, FLOATS(1));
  pid_t child = fork();
  float value = 0;
  if (child == 0) _exit(mr_status_get_code(mr_array_to_host(x, &value, sizeof value)));
  int outcome = 0;
  assert_int_equal(waitpid(child, &outcome, 0), child);
  assert_int_equal(WEXITSTATUS(outcome), MR_FAILED_PRECONDITION);
  assert_vector(x, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_the_text_is_the_optimised_hlo),
      api_test(test_versions_are_reported),
      api_test(test_plugins_are_found_by_path_variable_and_wheel),
      api_test(test_what_is_no_plugin_is_named_as_such),
      api_test(test_options_reach_the_plugin),
      api_test(test_options_take_the_types_that_gpu_plugins_want),
      api_test(test_overrides_reach_the_compiler),
      api_test(test_what_the_plugin_lacks_is_a_clear_error),
      api_test(test_saved_code_is_reused_only_by_the_plugin_that_made_it),
      api_test(test_aligned_data_is_borrowed_in_place),
      api_test(test_a_forked_child_gets_an_error_and_does_not_hang),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
