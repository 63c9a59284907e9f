// Access to a server, its limits, and what happens when either end goes away.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "support/api.h"

#define LONG_TOKEN "0123456789abcdef0123456789abcdef"

static mr_server *quiet_server(mr_server_options options) {
  options.log_levels = "off";
  return api_server(options);
}

static mr_client *client_of(const mr_server *server, bool is_asynchronous) {
  return api_client(
      (mr_client_options){.backend = api_backend_of(server), .is_asynchronous = is_asynchronous});
}

static mr_status try_client(const char *address, const char *settings) {
  mr_client_options options = {sizeof options,
                               mr_arena_format(api_arena(), "remote:%s,%s", address, settings)};
  mr_client *client = NULL;
  MR_TRY(mr_client_create(&options, &client));
  mr_client_destroy(client);
  return MR_OK;
}

static void expect_to_add(mr_client *client) {
  mr_executable *add = api_compile(client, api_add_program, (mr_compile_options){0});
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  assert_vector(api_call(add, (mr_array *[]){x, x}, 2, NULL), 2, 4, 6, 8);
}

static mr_array *start_endless_call(mr_client *client, const mr_execute_options *options) {
  mr_executable *loop = api_compile(client, api_loop_program, (mr_compile_options){0});
  return api_call(loop, (mr_array *[]){api_integer(client, 0)}, 1, options);
}

static void await_no_clients(const mr_server *server) {
  for (int64_t deadline = mr_clock_after(120); mr_server_client_count(server); usleep(1000)) {
    assert_true(mr_clock_now() < deadline);
  }
}

static void only_loopback_goes_without_tls(void) {
  const char *const open[] = {"tcp://0.0.0.0:0", "tcp://*:0", "tcp://[::]:0"};
  mr_server *server = NULL;
  for (size_t i = 0; i < MR_COUNT_OF(open); i++) {
    api_error(mr_server_start(&(mr_server_options){sizeof(mr_server_options), open[i]}, &server),
              MR_INVALID_ARGUMENT, "needs TLS");
  }
  const char *const bad[] = {"", "7411", "http://localhost:80", "tcp://127.0.0.1:65536", "ipc://"};
  for (size_t i = 0; i < MR_COUNT_OF(bad); i++) {
    assert_error(try_client(bad[i], "token=x"), i < 4 ? "is no address" : "empty or too long");
  }
  const char *address = mr_server_address(quiet_server((mr_server_options){0}));
  assert_memory_equal(address, "tcp://127.0.0.1:", strlen("tcp://127.0.0.1:"));
}

static void a_wrong_token_harms_no_other_client(void) {
  unsetenv("MESHRUN_TOKEN");
  const char *const addresses[] = {NULL, "tls+tcp://127.0.0.1:0"};
  for (size_t i = 0; i < MR_COUNT_OF(addresses); i++) {
    mr_server *server = quiet_server((mr_server_options){.address = addresses[i]});
    const char *address = mr_server_address(server);
    mr_client *client = client_of(server, false);
    api_error(try_client(address, "token=" LONG_TOKEN), MR_UNAUTHENTICATED, "token");
    api_error(try_client(address, "connect_seconds=60"), MR_UNAUTHENTICATED, "MESHRUN_TOKEN");
    expect_to_add(client);
  }
}

static void tls_without_a_certificate_needs_a_long_token(void) {
  mr_server_options options = {sizeof options, "tls+tcp://127.0.0.1:0", "short"};
  mr_server *server = NULL;
  api_error(mr_server_start(&options, &server), MR_INVALID_ARGUMENT, "at least 32 characters");
}

static void large_arrays_make_the_trip(void) {
  const char *const addresses[] = {NULL, "tls+tcp://127.0.0.1:0"};
  enum { COUNT = 300001 };
  float *values = MR_NEW_ARRAY(api_arena(), float, COUNT);
  for (int i = 0; i < COUNT; i++) values[i] = (float)i;
  for (size_t i = 0; i < MR_COUNT_OF(addresses); i++) {
    mr_server *server = quiet_server((mr_server_options){.address = addresses[i]});
    mr_array *array = api_vector(client_of(server, false), 0, values, COUNT);
    api_expect_vector(array, values, COUNT, __FILE__, __LINE__);
  }
}

static void connecting_has_a_time_out(void) {
  const char *address = mr_arena_format(api_arena(), "ipc://%s/nobody", api_directory());
  api_error(try_client(address, "token=x,connect_seconds=0.02"), MR_DEADLINE_EXCEEDED, address);
}

static void clients_and_messages_are_bounded(void) {
  mr_server *server =
      quiet_server((mr_server_options){.token = "x", .client_limit = 1, .message_limit = 1 << 16});
  mr_client *client = client_of(server, false);
  api_error(try_client(mr_server_address(server), "token=x"), MR_RESOURCE_EXHAUSTED, "1 clients");
  mr_array *array = NULL;
  api_error(mr_array_from_host(mr_client_default_memory(client), VECTOR_TYPE(1 << 14),
                               MR_NEW_ARRAY(api_arena(), float, 1 << 14), &array),
            MR_RESOURCE_EXHAUSTED, "over the server's limit of 65536");
  expect_to_add(client);
}

// 64 MiB of results from one number.
static const char spreading_program[] =
    "func.func @main(%x: tensor<i32>) -> tensor<16777216xi32> {\n"
    "  %0 = stablehlo.broadcast_in_dim %x, dims = [] : (tensor<i32>) -> tensor<16777216xi32>\n"
    "  return %0 : tensor<16777216xi32>\n"
    "}";

static void expect_memory_to_be_bounded(mr_client *shared) {
  mr_server *server = quiet_server((mr_server_options){.client = shared, .memory_limit = 32 << 20});
  mr_client *client = client_of(server, false);
  mr_executable *spread = api_compile(client, spreading_program, (mr_compile_options){0});
  mr_array *array = NULL;
  api_error(mr_execute(spread, (mr_array *[]){api_integer(client, 1)}, 1, &array, 1, NULL),
            MR_RESOURCE_EXHAUSTED, "the server's limit for a client is 33554432 bytes");
  mr_array_type half = VECTOR_TYPE(5 << 20);
  mr_memory *memory = mr_client_default_memory(client);
  mr_array *first = NULL;
  api_ok(mr_array_create(memory, half, &first));
  api_error(mr_array_copy(first, memory, MR_COPY_ALWAYS, &array), MR_RESOURCE_EXHAUSTED, "limit");
  api_ok(mr_array_create(mr_client_default_memory(client_of(server, false)), half, &array));
  api_keep_array(array);
  mr_array_destroy(first);
  api_ok(mr_array_create(memory, half, &array));
  api_keep_array(array);
}

static void memory_is_bounded_for_each_client(void) {
  expect_memory_to_be_bounded(NULL);
  expect_memory_to_be_bounded(api_client((mr_client_options){.backend = "cpu"}));
}

static void time_is_bounded(void) {
  // A compilation is bounded too, so one that a busy machine has slowed gets another chance.
  for (double seconds = 0.25;; seconds *= 4) {
    mr_client *client = client_of(quiet_server((mr_server_options){.run_seconds = seconds}), true);
    mr_executable *loop = NULL;
    mr_status status = api_try_compile(client, api_loop_program, (mr_compile_options){0}, &loop);
    if (status) {
      api_error(status, MR_DEADLINE_EXCEEDED, "compiling");
      continue;
    }
    api_keep_executable(loop);
    mr_array *endless = api_call(loop, (mr_array *[]){api_integer(client, 0)}, 1, NULL);
    mr_array *behind = api_call(loop, (mr_array *[]){api_integer(client, 1)}, 1, NULL);
    api_error(mr_array_await(endless), MR_DEADLINE_EXCEEDED, "the server's limit of");
    api_ok(mr_array_await(behind));
    break;
  }
  mr_client *client = client_of(quiet_server((mr_server_options){.run_seconds = 1e-9}), false);
  mr_executable *add = NULL;
  api_error(api_try_compile(client, api_add_program, (mr_compile_options){0}, &add),
            MR_DEADLINE_EXCEEDED, "compiling ran past the server's limit");
}

static void calls_are_sent_ahead_and_can_be_stopped(void) {
  mr_client *client = client_of(quiet_server((mr_server_options){0}), true);
  mr_executable *loop = api_compile(client, api_loop_program, (mr_compile_options){0});
  mr_cancellation *cancellation = NULL;
  api_ok(mr_cancellation_create(NULL, &cancellation));
  mr_array *last = start_endless_call(client, EXECUTE_OPTIONS(.cancellation = cancellation));
  // More than may be in flight.
  for (int i = 0; i < 1500; i++) last = api_call(loop, &last, 1, NULL);
  mr_cancellation_cancel(cancellation);
  mr_cancellation_destroy(cancellation);
  api_error(mr_array_await(last), MR_CANCELLED, "cancelled");
  api_error(mr_array_await(start_endless_call(client, EXECUTE_OPTIONS(.timeout_seconds = 0.02))),
            MR_DEADLINE_EXCEEDED, "its deadline");
}

static void an_endless_call_holds_up_only_its_stream(void) {
  mr_server *server = quiet_server(
      (mr_server_options){.client = api_client((mr_client_options){.backend = "cpu"})});
  mr_client *client = client_of(server, false);
  mr_array *endless = start_endless_call(client, EXECUTE_OPTIONS(.stream = api_stream(client)));
  expect_to_add(client);
  expect_to_add(client_of(server, false));
  assert_false(mr_server_wait(server, 0));

  mr_server_stop(server);
  assert_true(mr_server_wait(server, 0));
  assert_int_equal(mr_server_bytes_in_use(server), 0);
  api_error(mr_array_await(endless), MR_UNAVAILABLE, "the server at tcp://127.0.0.1:");
  mr_array *array = NULL;
  api_error(mr_array_create(mr_client_default_memory(client), VECTOR_TYPE(1), &array),
            MR_UNAVAILABLE, "is lost");
}

static void a_client_that_leaves_frees_all(void) {
  mr_server *server = quiet_server((mr_server_options){0});
  mr_client_options options = {sizeof options, api_backend_of(server)};
  mr_client *client = NULL;
  mr_array *array = NULL;
  api_ok(mr_client_create(&options, &client));
  api_ok(mr_array_create(mr_client_default_memory(client), VECTOR_TYPE(1 << 18), &array));
  assert_true(mr_server_bytes_in_use(server) >= 1 << 20);
  mr_client_destroy(client);
  mr_array_destroy(array);
  await_no_clients(server);
  assert_int_equal(mr_server_bytes_in_use(server), 0);
}

static void a_saved_executable_is_compiled_from_its_source(void) {
  mr_client *local = api_client((mr_client_options){.backend = "cpu"});
  mr_blob bytes = api_serialize(api_compile(local, api_add_program, (mr_compile_options){0}));
  assert_non_null(memmem(bytes.data, bytes.size, "\177ELF", 4));
  mr_client *client = client_of(quiet_server((mr_server_options){0}), false);
  mr_executable *add = NULL;
  api_ok(mr_executable_deserialize(client, bytes.data, bytes.size, NULL, &add));
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  assert_vector(api_call(api_keep_executable(add), (mr_array *[]){x, x}, 2, NULL), 2, 4, 6, 8);
  bytes = api_serialize(add);
  assert_null(memmem(bytes.data, bytes.size, "\177ELF", 4));
}

static void programs_reach_only_their_arrays(void) {
  const struct {
    const char *op;
    const char *message;
  } cases[] = {
      {"%0 = stablehlo.custom_call @rms_norm(%x) : (tensor<f32>) -> tensor<f32>",
       "does not offer the custom call @rms_norm"},
      {"%0 = stablehlo.custom_call @xla_ffi_python_cpu_callback(%x) : (tensor<f32>) -> tensor<f32>",
       "does not offer"},
      {"%0 = \"meshrun.kernel_call\"(%x) {kernel = \"k\", parameters = \"\"}"
       " : (tensor<f32>) -> tensor<f32>",
       "no op of this dialect"},
      {"%t = stablehlo.create_token : !stablehlo.token\n"
       "%0, %u = \"stablehlo.infeed\"(%t) : (!stablehlo.token) -> (tensor<f32>, !stablehlo.token)",
       "have no feeds"},
      {"%0 = stablehlo.custom_call @meshrun.callback(%x) {backend_config = {callback = \"log\"},"
       "api_version = 4 : i32} : (tensor<f32>) -> tensor<f32>",
       "does not offer the custom call @log"},
  };
  mr_server_options sharing = {.client = api_client((mr_client_options){.backend = "cpu"})};
  mr_client *client = client_of(quiet_server(sharing), false);
  sharing.custom_calls = "meshrun.*,rms_*";
  mr_client *trusted = client_of(quiet_server(sharing), false);
  mr_executable *executable = NULL;
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    const char *text = mr_arena_format(
        api_arena(),
        "func.func @main(%%x: tensor<f32>) -> tensor<f32> {\n%s\nreturn %%0 : tensor<f32>}",
        cases[i].op);
    api_error(api_try_compile(client, text, (mr_compile_options){0}, &executable),
              MR_PERMISSION_DENIED, cases[i].message);
    mr_status status = api_try_compile(trusted, text, (mr_compile_options){0}, &executable);
    assert_int_equal(mr_status_get_code(status) == MR_PERMISSION_DENIED, i > 0);
    assert_error(status, i ? "" : "rms_norm");
  }
  mr_option dump = {"xla_dump_to", MR_OPTION_TEXT, api_directory()};
  const char ir[] = "define void @rms_norm() {\n  ret void\n}\n";
  mr_llvm_module module = {"module", ir, strlen(ir)};
  const mr_compile_options options[] = {{.llvm_modules = &module, .llvm_module_count = 1},
                                        {.overrides = &dump, .override_count = 1},
                                        {.cuda_directory = api_directory()}};
  for (size_t i = 0; i < MR_COUNT_OF(options); i++) {
    api_error(api_try_compile(client, api_add_program, options[i], &executable),
              MR_PERMISSION_DENIED, "a server");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(only_loopback_goes_without_tls),
      api_test(a_wrong_token_harms_no_other_client),
      api_test(tls_without_a_certificate_needs_a_long_token),
      api_test(large_arrays_make_the_trip),
      api_test(connecting_has_a_time_out),
      api_test(clients_and_messages_are_bounded),
      api_test(memory_is_bounded_for_each_client),
      api_test(time_is_bounded),
      api_test(calls_are_sent_ahead_and_can_be_stopped),
      api_test(an_endless_call_holds_up_only_its_stream),
      api_test(a_client_that_leaves_frees_all),
      api_test(a_saved_executable_is_compiled_from_its_source),
      api_test(programs_reach_only_their_arrays),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
