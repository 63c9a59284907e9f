// Raw PJRT objects, handed out and adopted.
#include <stdatomic.h>
#include <string.h>

#include "backends/pjrt/plugin.h"
#include "support/api.h"

static mr_client *client;
static const PJRT_Api *api;
static PJRT_Client *raw_client;

static void start(void) {
  client = api_client((mr_client_options){.backend = "pjrt:cpu", .device_count = 2});
  api_ok(mr_pjrt_get_client(client, &api, &raw_client));
}

static PJRT_Buffer *raw_buffer(mr_array *array) {
  PJRT_Buffer *buffer = NULL;
  api_ok(mr_pjrt_get_buffer(array, 0, &buffer));
  return buffer;
}

static void test_a_raw_call_gives_a_buffer_to_adopt(void) {
  start();
  PJRT_LoadedExecutable *add = NULL;
  api_ok(
      mr_pjrt_get_executable(api_compile(client, api_add_program, (mr_compile_options){0}), &add));
  PJRT_Buffer *arguments[] = {raw_buffer(api_vector(client, 0, FLOATS(1, 2, 3, 4))),
                              raw_buffer(api_vector(client, 0, FLOATS(10, 20, 30, 40)))};
  PJRT_Buffer *sum = NULL;
  PJRT_LoadedExecutable_Execute_Args call =
      MR_PJRT_ARGUMENTS(LoadedExecutable_Execute, .executable = add,
                        .options = &(PJRT_ExecuteOptions){PJRT_ExecuteOptions_STRUCT_SIZE},
                        .argument_lists = (PJRT_Buffer *const *[]){arguments}, .num_devices = 1,
                        .num_args = 2, .output_lists = (PJRT_Buffer * *[]){&sum});
  api_ok(MR_PJRT_CALL(api, LoadedExecutable_Execute, &call));

  mr_array *array = NULL;
  api_error(
      mr_pjrt_adopt_buffer(api_client((mr_client_options){.backend = "pjrt:cpu"}), sum, &array),
      MR_INVALID_ARGUMENT, "none of the client's devices");
  api_ok(mr_pjrt_adopt_buffer(client, sum, &array));
  assert_true(mr_array_type_equal(mr_array_get_type(array), VECTOR_TYPE(4)));
  assert_vector(api_keep_array(array), 11, 22, 33, 44);
  assert_ptr_equal(raw_buffer(array), sum);

  PJRT_Device *device = NULL;
  PJRT_Buffer_Device_Args place = MR_PJRT_ARGUMENTS(Buffer_Device, .buffer = sum);
  api_ok(MR_PJRT_CALL(api, Buffer_Device, &place));
  api_ok(mr_pjrt_get_device(mr_array_device(array), &device));
  assert_ptr_equal(device, place.device);
}

static void test_an_adopted_client_is_released_and_not_destroyed(void) {
  start();
  static atomic_int releases;
  mr_client *guest = NULL;
  mr_client_options too_many = {sizeof too_many, .device_count = 99};
  assert_error(
      mr_pjrt_adopt_client(api, raw_client, api_count_release, &releases, &too_many, &guest),
      "99 devices");
  api_ok(mr_pjrt_adopt_client(api, raw_client, api_count_release, &releases, NULL, &guest));
  mr_executable *add = NULL;
  mr_array *x = NULL;
  api_ok(api_try_compile(guest, api_add_program, (mr_compile_options){0}, &add));
  api_ok(mr_array_from_host(mr_client_default_memory(guest), VECTOR_TYPE(4), (float[]){1, 2, 3, 4},
                            &x));
  mr_client_destroy(guest);
  api_ok(mr_execute_into(add, (mr_array *[]){x, x}, 2, &x, 1, NULL));
  assert_vector(x, 2, 4, 6, 8);
  mr_array_destroy(x);
  assert_int_equal(releases, 0);
  mr_executable_destroy(add);
  assert_int_equal(releases, 1);
  assert_vector(api_vector(client, 0, FLOATS(5)), 5);
}

static void test_an_adopted_executable_runs_and_saves(void) {
  start();
  // One replica of one partition, on no device in particular.
  static const char options[] = {0x1a, 4, 0x20, 1, 0x28, 1};
  PJRT_Program program = {PJRT_Program_STRUCT_SIZE, .code = (char *)api_update_program,
                          .code_size = strlen(api_update_program), .format = "mlir",
                          .format_size = 4};
  PJRT_Client_Compile_Args compiled =
      MR_PJRT_ARGUMENTS(Client_Compile, .client = raw_client, .program = &program,
                        .compile_options = options, .compile_options_size = sizeof options);
  api_ok(MR_PJRT_CALL(api, Client_Compile, &compiled));

  mr_executable *update = NULL;
  mr_array_type types[] = {VECTOR_TYPE(4), VECTOR_TYPE(4)};
  api_ok(mr_pjrt_adopt_executable(client, compiled.executable, types, 2, &update));
  PJRT_LoadedExecutable *same = NULL;
  api_ok(mr_pjrt_get_executable(api_keep_executable(update), &same));
  assert_ptr_equal(same, compiled.executable);
  assert_string_equal(mr_executable_signature(update)->results[0]->type_text, "f32[4]");
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  assert_vector(api_call(update, (mr_array *[]){x, x}, 2, NULL), 6, 7, 8, 9);

  mr_blob bytes = api_serialize(update);
  api_ok(mr_executable_deserialize(client, bytes.data, bytes.size, NULL, &update));
  assert_vector(api_call(api_keep_executable(update), (mr_array *[]){x, x}, 2, NULL), 6, 7, 8, 9);
}

static void test_other_back_ends_have_no_raw_objects(void) {
  mr_client *engine = api_client((mr_client_options){.backend = "cpu"});
  PJRT_Buffer *buffer = NULL;
  api_error(mr_pjrt_get_client(engine, &api, &raw_client), MR_INVALID_ARGUMENT, "no PJRT objects");
  api_error(mr_pjrt_get_buffer(api_vector(engine, 0, FLOATS(1)), 0, &buffer), MR_INVALID_ARGUMENT,
            "no PJRT objects");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_a_raw_call_gives_a_buffer_to_adopt),
      api_test(test_an_adopted_client_is_released_and_not_destroyed),
      api_test(test_an_adopted_executable_runs_and_saves),
      api_test(test_other_back_ends_have_no_raw_objects),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
