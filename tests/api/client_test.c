#include <stdio.h>
#include <string.h>

#include "support/api.h"

static void test_devices_are_listed_and_found(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 3, .thread_count = 2});
  assert_true(*mr_client_platform_name(client));
  assert_non_null(mr_client_platform_version(client));
  assert_int_equal(mr_client_process_index(client), 0);
  assert_int_equal(mr_client_thread_count(client), 2);
  assert_int_equal(mr_client_device_count(client), 3);
  assert_int_equal(mr_client_addressable_device_count(client), 3);
  assert_int_equal(mr_client_topology(client)->device_count, 3);
  for (int i = 0; i < 3; i++) {
    mr_device *device = mr_client_device(client, i);
    mr_device *found = NULL;
    assert_ptr_equal(mr_device_client(device), client);
    assert_true(mr_device_is_addressable(device));
    assert_true(*mr_device_kind(device));
    api_ok(mr_client_find_device(client, mr_device_id(device), &found));
    assert_ptr_equal(found, device);
    api_ok(mr_client_find_local_device(client, mr_device_local_id(device), &found));
    assert_ptr_equal(found, device);
  }
  mr_device *none = NULL;
  assert_null(mr_client_device(client, 3));
  assert_null(mr_client_addressable_device(client, -1));
  api_error(mr_client_find_device(client, 99, &none), MR_NOT_FOUND, "has the id 99");
  api_error(mr_client_find_local_device(client, 99, &none), MR_NOT_FOUND, "local id 99");
}

static void test_memories_are_found_by_kind(void) {
  mr_client *client = api_client((mr_client_options){0});
  mr_device *device = mr_client_device(client, 0);
  mr_memory *found = NULL;
  assert_ptr_equal(mr_client_default_memory(client), mr_device_default_memory(device));
  for (int i = 0; i < mr_device_memory_count(device); i++) {
    mr_memory *memory = mr_device_memory(device, i);
    assert_ptr_equal(mr_memory_device(memory), device);
    api_ok(mr_device_find_memory(device, mr_memory_kind(memory), &found));
    assert_int_equal(mr_memory_id(found), mr_memory_id(memory));
  }
  api_error(mr_device_find_memory(device, "attic", &found), MR_NOT_FOUND, "'attic'; it has: ");
}

static void test_bad_options_are_refused(void) {
  mr_client *client = NULL;
  mr_client_options options = {.backend = api_backend()};
  api_error(mr_client_create(&options, &client), MR_INVALID_ARGUMENT, "sizeof");
  options = (mr_client_options){sizeof options, "abacus"};
  api_error(mr_client_create(&options, &client), MR_INVALID_ARGUMENT, "unknown back end 'abacus'");
  options = (mr_client_options){sizeof options, api_backend(), .device_count = -1};
  api_error(mr_client_create(&options, &client), MR_INVALID_ARGUMENT, "number of devices");
  options = (mr_client_options){sizeof options, api_backend(), .log_levels = "cache=loud"};
  api_error(mr_client_create(&options, &client), MR_INVALID_ARGUMENT, "log level 'loud'");
}

static void test_options_of_other_releases_are_read(void) {
  mr_client *client = NULL;
  mr_client_options older = {offsetof(mr_client_options, device_count), api_backend(), -5};
  api_ok(mr_client_create(&older, &client));
  mr_client_destroy(client);

  struct {
    mr_client_options known;
    size_t added;
  } newer;
  memset(&newer, 0, sizeof newer);
  newer.known.size = sizeof newer;
  newer.known.backend = api_backend();
  api_ok(mr_client_create(&newer.known, &client));
  mr_client_destroy(client);
  newer.added = 1;
  api_error(mr_client_create(&newer.known, &client), MR_UNIMPLEMENTED, "newer than meshrun");
}

static mr_allocator_statistics statistics_of(mr_client *client) {
  mr_allocator_statistics statistics = {.size = sizeof statistics};
  api_ok(mr_memory_get_statistics(mr_client_default_memory(client), &statistics));
  return statistics;
}

static void test_statistics_follow_the_arrays(void) {
  mr_client *client = api_client((mr_client_options){0});
  mr_allocator_statistics before = statistics_of(client);
  mr_array *array = NULL;
  api_ok(mr_array_create(mr_client_default_memory(client), VECTOR_TYPE(1024), &array));
  mr_allocator_statistics during = statistics_of(client);
  mr_array_destroy(array);
  mr_allocator_statistics after = statistics_of(client);
  assert_int_equal(during.bytes_in_use - before.bytes_in_use, 4096);
  assert_int_equal(during.allocation_count - before.allocation_count, 1);
  assert_int_equal(after.bytes_in_use, before.bytes_in_use);
  assert_int_equal(after.peak_bytes_in_use, during.bytes_in_use);
  assert_int_equal(after.largest_allocation, 4096);
}

static void test_the_memory_limit_is_enforced(void) {
  mr_client *client = api_client((mr_client_options){.memory_limit = 1 << 20});
  mr_memory *memory = mr_client_default_memory(client);
  assert_int_equal(statistics_of(client).bytes_limit, 1 << 20);
  mr_array *first = NULL;
  mr_array *second = NULL;
  api_ok(mr_array_create(memory, VECTOR_TYPE(200000), &first));
  api_error(mr_array_create(memory, VECTOR_TYPE(100000), &second), MR_RESOURCE_EXHAUSTED, "limit");
  mr_array_destroy(first);
  api_ok(mr_array_create(memory, VECTOR_TYPE(100000), &second));
  mr_array_destroy(second);
}

static void append_module(void *state, mr_log_level level, const char *module,
                          const char *message) {
  char *modules = state;
  size_t length = strlen(modules);
  if (level == MR_LOG_INFO && *message) snprintf(modules + length, 256 - length, "%s ", module);
}

static void test_log_levels_go_by_module(void) {
  static char modules[256];
  mr_client *client = api_client((mr_client_options){
      .log_levels = "off,runtime=info", .log_sink = append_module, .log_state = modules});
  api_compile(client, api_add_program, (mr_compile_options){0});
  assert_string_equal(modules, "runtime ");
  api_ok(mr_client_set_log_level(client, "compiler", MR_LOG_INFO));
  api_compile(client, api_add_program, (mr_compile_options){0});
  assert_string_equal(modules, "runtime compiler ");
  api_error(mr_client_set_log_level(client, "kitchen", MR_LOG_INFO), MR_INVALID_ARGUMENT,
            "kitchen");
}

static void test_handles_outlive_their_client(void) {
  mr_client *client = NULL;
  mr_client_options options = {sizeof options, api_backend(), .is_asynchronous = true};
  api_ok(mr_client_create(&options, &client));
  mr_executable *add = api_compile(client, api_add_program, (mr_compile_options){0});
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  mr_array *early = api_call(add, (mr_array *[]){x, x}, 2, NULL);
  mr_client_destroy(client);
  assert_vector(api_call(add, (mr_array *[]){early, x}, 2, NULL), 3, 6, 9, 12);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_devices_are_listed_and_found),
      api_test(test_memories_are_found_by_kind),
      api_test(test_bad_options_are_refused),
      api_test(test_options_of_other_releases_are_read),
      api_test(test_statistics_follow_the_arrays),
      api_test(test_the_memory_limit_is_enforced),
      api_test(test_log_levels_go_by_module),
      api_test(test_handles_outlive_their_client),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
