#include <string.h>

#include "support/api.h"

static void test_an_executable_describes_itself(void) {
  mr_client *client = api_client((mr_client_options){0});
  char origin[] = "train.py:12";
  mr_executable *add = api_compile(client, api_add_program,
                                   (mr_compile_options){.donated_arguments = (int[]){1},
                                                        .donated_argument_count = 1,
                                                        .partitioner = MR_PARTITIONER_GSPMD,
                                                        .origin = origin});
  origin[0] = 0;
  assert_string_equal(mr_executable_name(add), "add");
  assert_string_equal(mr_executable_origin(add), "train.py:12");
  assert_string_equal(mr_executable_release(add), mr_version());
  assert_string_equal(mr_executable_platform_name(add), mr_client_platform_name(client));
  assert_ptr_equal(mr_executable_client(add), client);
  assert_int_equal(mr_executable_device_count(add), 1);
  assert_ptr_equal(mr_executable_device(add, 0), mr_client_device(client, 0));
  assert_int_equal(mr_executable_compile_options(add)->partitioner, MR_PARTITIONER_GSPMD);
  assert_int_equal(mr_executable_compile_options(add)->donated_arguments[0], 1);
  assert_non_null(strstr(mr_executable_text(add), "add"));

  const mr_signature *signature = mr_executable_signature(add);
  assert_int_equal(signature->replica_count * signature->partition_count, 1);
  assert_string_equal(signature->arguments[1]->name, "y");
  assert_string_equal(signature->arguments[1]->type_text, "f32[4]");
  assert_int_equal(signature->arguments[0]->alias, -1);
  assert_int_equal(signature->arguments[1]->alias, 0);
  assert_int_equal(signature->results[0]->alias, 1);
  assert_string_equal(signature->results[0]->name, "sum");

  const mr_memory_statistics *memory = mr_executable_memory(add);
  assert_int_equal(memory->argument_bytes, 32);
  assert_int_equal(memory->aliased_bytes, 16);
  assert_int_equal(memory->peak_bytes, 32 + memory->temporary_bytes);
  assert_true(memory->code_bytes > 0);
  assert_true(mr_executable_cost(add)->flops == 4);
}

static void test_results_go_to_their_memory_kind(void) {
  mr_client *client = api_client((mr_client_options){0});
  mr_executable *offload =
      api_compile(client,
                  "func.func @main(%x: tensor<4xf32>)\n"
                  "    -> (tensor<4xf32> {mhlo.memory_kind = \"pinned_host\"}) {\n"
                  "  %0 = stablehlo.negate %x : tensor<4xf32>\n"
                  "  return %0 : tensor<4xf32>\n"
                  "}",
                  (mr_compile_options){0});
  assert_string_equal(mr_executable_signature(offload)->results[0]->memory_kind, "pinned_host");
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  mr_array *result = api_call(offload, &x, 1, NULL);
  assert_string_equal(mr_memory_kind(mr_array_memory(result)), "pinned_host");
  assert_vector(result, -1, -2, -3, -4);
}

static void test_bad_compile_options_are_refused(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 2});
  int id = mr_device_id(mr_client_device(client, 1));
  const struct {
    mr_compile_options options;
    const char *message;
  } cases[] = {
      {{.replica_count = 3}, "needs 3 devices, but the client has 2"},
      {{.replica_count = -1}, "-1 replicas"},
      {{.device_ids = (int[]){99}, .device_count = 1}, "has the id 99"},
      {{.device_ids = (int[]){id, id}, .device_count = 2}, "needs 1 devices, but 2 are listed"},
      {{.device_ids = (int[]){id, id}, .device_count = 2, .replica_count = 2}, "listed twice"},
      {{.device_count = 1}, "device_ids is not a list"},
      {{.is_portable = true, .replica_count = 2}, "portable"},
      {{.donated_arguments = (int[]){2}, .donated_argument_count = 1}, "cannot donate argument 2"},
      {{.propagate_to_results = (bool[]){1, 1}, .propagate_to_result_count = 2}, "has 2 flags"},
      {{.overrides = &(mr_option){"go_faster", MR_OPTION_BOOL}, .override_count = 1}, "go_faster"},
      {{.shapes = "b=2"}, "no argument has a dimension called 'b'"},
  };
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_executable *executable = NULL;
    assert_error(api_try_compile(client, api_add_program, cases[i].options, &executable),
                 cases[i].message);
  }
}

static void test_fingerprints_follow_the_program_and_options(void) {
  mr_client *client = api_client((mr_client_options){0});
  mr_executable *add = api_compile(client, api_add_program, (mr_compile_options){0});
  mr_executable *again = api_compile(api_client((mr_client_options){.thread_count = 1}),
                                     api_add_program, (mr_compile_options){0});
  mr_executable *portable =
      api_compile(client, api_add_program, (mr_compile_options){.is_portable = true});
  mr_executable *update = api_compile(client, api_update_program, (mr_compile_options){0});
  assert_string_equal(mr_executable_fingerprint(add), mr_executable_fingerprint(again));
  assert_string_not_equal(mr_executable_fingerprint(add), mr_executable_fingerprint(portable));
  assert_string_not_equal(mr_executable_fingerprint(add), mr_executable_fingerprint(update));
  if (!api_is_cpu()) return;
  mr_blob first = api_serialize(add);
  mr_blob second = api_serialize(again);
  assert_int_equal(first.size, second.size);
  assert_memory_equal(first.data, second.data, first.size);
}

static void assert_updates(mr_executable *update, int device) {
  mr_client *client = mr_executable_client(update);
  mr_array *x = api_vector(client, device, FLOATS(1, 2, 3, 4));
  mr_array *y = api_vector(client, device, FLOATS(0, 0, 0, 1));
  assert_vector(api_call(update, (mr_array *[]){x, y}, 2, NULL), 3, 4, 6, 8);
  assert_true(mr_array_is_deleted(x));
}

static void test_executables_come_back_from_memory_and_files(void) {
  mr_executable *original =
      api_compile(api_client((mr_client_options){0}), api_update_program, (mr_compile_options){0});
  mr_blob bytes = api_serialize(original);
  assert_int_equal(mr_executable_format_version(bytes.data, 64), MR_EXECUTABLE_FORMAT_VERSION);
  mr_client *client = api_client((mr_client_options){0});
  mr_executable *loaded = NULL;
  api_ok(mr_executable_deserialize(client, bytes.data, bytes.size, NULL, &loaded));
  mr_blob again = api_serialize(api_keep_executable(loaded));
  assert_int_equal(again.size, bytes.size);
  assert_memory_equal(again.data, bytes.data, bytes.size);
  memset(bytes.data, 0, bytes.size);
  assert_updates(loaded, 0);

  const char *path = api_path(api_directory(), "update.mrx");
  api_ok(mr_executable_save(original, path));
  api_ok(mr_executable_open(client, path, NULL, &loaded));
  assert_updates(api_keep_executable(loaded), 0);
  api_ok(mr_compile_file(client, path, NULL, &loaded));
  assert_updates(api_keep_executable(loaded), 0);
}

static void test_an_unloaded_executable_is_inspected_and_loaded(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 2});
  mr_blob bytes = api_serialize(api_compile(client, api_update_program, (mr_compile_options){0}));
  mr_executable *unloaded = NULL;
  api_ok(mr_executable_deserialize(NULL, bytes.data, bytes.size, NULL, &unloaded));
  assert_false(mr_executable_is_loaded(api_keep_executable(unloaded)));
  assert_null(mr_executable_device(unloaded, 0));
  assert_int_equal(mr_executable_signature(unloaded)->argument_count, 2);
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  mr_array *result = NULL;
  api_error(mr_execute(unloaded, (mr_array *[]){x, x}, 2, &result, 1, NULL), MR_FAILED_PRECONDITION,
            "not loaded");

  api_ok(mr_client_can_load(client, unloaded));
  mr_load_options options = {sizeof options, (int[]){mr_device_id(mr_client_device(client, 1))}, 1};
  mr_executable *loaded = NULL;
  api_ok(mr_executable_load(client, unloaded, &options, &loaded));
  assert_updates(api_keep_executable(loaded), 1);

  mr_executable *pair =
      api_compile(client, api_add_program, (mr_compile_options){.replica_count = 2});
  api_error(mr_client_can_load(api_client((mr_client_options){.device_count = 1}), pair),
            MR_FAILED_PRECONDITION, "needs 2 devices");
}

static void test_damaged_files_are_refused_with_the_cause(void) {
  mr_client *client = api_client((mr_client_options){0});
  mr_blob bytes = api_serialize(api_compile(client, api_add_program, (mr_compile_options){0}));
  mr_executable *none = NULL;
  for (size_t size = 8; size < bytes.size; size += 1 + size / 8) {
    api_error(mr_executable_deserialize(client, bytes.data, size, NULL, &none), MR_DATA_LOSS,
              "truncated");
  }
  api_error(mr_executable_deserialize(client, bytes.data, bytes.size + 1, NULL, &none),
            MR_DATA_LOSS, "corrupt");
  for (size_t place = 24; place < bytes.size; place += 1 + place / 32) {
    bytes.data[place] ^= 0x10;
    api_error(mr_executable_deserialize(client, bytes.data, bytes.size, NULL, &none), MR_DATA_LOSS,
              "checksum");
    bytes.data[place] ^= 0x10;
  }
  bytes.data[8]++;
  api_error(mr_executable_deserialize(client, bytes.data, bytes.size, NULL, &none),
            MR_FAILED_PRECONDITION, "format 2, which is newer");
  api_error(mr_executable_deserialize(client, "module {}", 9, NULL, &none), MR_INVALID_ARGUMENT,
            "not a saved executable");
  assert_null(none);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_an_executable_describes_itself),
      api_test(test_results_go_to_their_memory_kind),
      api_test(test_bad_compile_options_are_refused),
      api_test(test_fingerprints_follow_the_program_and_options),
      api_test(test_executables_come_back_from_memory_and_files),
      api_test(test_an_unloaded_executable_is_inspected_and_loaded),
      api_test(test_damaged_files_are_refused_with_the_cause),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
