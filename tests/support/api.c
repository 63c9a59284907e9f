#include "support/api.h"

#include <ftw.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/array.h"

// cmocka runs one test at a time.
static const api_case *current_case;
static mr_arena *current_arena;
static const char *current_remote;

static mr_status run_guarded(void *state) {
  (void)state;
  current_case->function();
  return MR_OK;
}

void api_run_test(void **state) {
  current_case = *state;
  current_arena = mr_arena_create(NULL);
  assert_non_null(current_arena);
  assert_ok(mr_guard(run_guarded, NULL));
}

int api_end_test(void **state) {
  (void)state;
  mr_arena_destroy(current_arena);
  current_arena = NULL;
  current_remote = NULL;
  return 0;
}

mr_arena *api_arena(void) {
  return current_arena;
}

static void destroy_server(void *server) {
  mr_server_destroy(server);
}

mr_server *api_server(mr_server_options options) {
  options.size = sizeof options;
  mr_server *server = NULL;
  assert_ok(mr_server_start(&options, &server));
  mr_arena_defer(current_arena, destroy_server, server);
  return server;
}

const char *api_backend_of(const mr_server *server) {
  return mr_arena_format(current_arena, "remote:%s,token=%s", mr_server_address(server),
                         mr_server_token(server));
}

const char *api_backend(void) {
  const char *name = getenv("MESHRUN_TEST_BACKEND");
  if (!name || strcmp(name, "remote") != 0) return name && *name ? name : "cpu";
  if (!current_remote) {
    current_remote = api_backend_of(api_server((mr_server_options){.custom_calls = "*"}));
  }
  return current_remote;
}

bool api_is_remote(void) {
  return strncmp(api_backend(), "remote", strlen("remote")) == 0;
}

bool api_is_cpu(void) {
  return strcmp(api_backend(), "cpu") == 0;
}

static bool is_listed_as_unimplemented(void) {
  const char *backend = api_backend();
  char line[256];
  snprintf(line, sizeof line, "tests/api/unimplemented/%.*s.txt", (int)strcspn(backend, ":"),
           backend);
  FILE *list = fopen(line, "r");
  bool is_listed = false;
  while (list && !is_listed && fgets(line, sizeof line, list)) {
    line[strcspn(line, " #\n")] = 0;
    is_listed = strcmp(line, current_case->name) == 0;
  }
  if (list) fclose(list);
  return is_listed;
}

static void skip_if_allowed(mr_status status, const char *file, int line) {
  if (mr_status_get_code(status) != MR_UNIMPLEMENTED || !is_listed_as_unimplemented()) return;
  mr_status_destroy(status);
  _skip(file, line);
}

void api_expect_ok(mr_status status, const char *file, int line) {
  skip_if_allowed(status, file, line);
  mr_test_expect_ok(status, file, line);
}

void api_expect_error(mr_status status, mr_status_code code, const char *message_part,
                      const char *file, int line) {
  if (code != MR_UNIMPLEMENTED) skip_if_allowed(status, file, line);
  mr_status_code actual = mr_status_get_code(status);
  mr_test_expect_error(status, message_part, file, line);
  _assert_int_equal(actual, code, file, line);
}

#define DEFINE_KEEP(name, type, destroy)                        \
  static void destroy_kept_##name(void *handle) {               \
    destroy(handle);                                            \
  }                                                             \
  static type *keep_##name(type *handle) {                      \
    mr_arena_defer(current_arena, destroy_kept_##name, handle); \
    return handle;                                              \
  }

DEFINE_KEEP(array, mr_array, mr_array_destroy)
DEFINE_KEEP(blob, mr_blob, mr_blob_destroy)
DEFINE_KEEP(client, mr_client, mr_client_destroy)
DEFINE_KEEP(event, mr_event, mr_event_release)
DEFINE_KEEP(executable, mr_executable, mr_executable_destroy)
DEFINE_KEEP(execution, mr_execution, mr_execution_destroy)
DEFINE_KEEP(program, mr_program, mr_program_destroy)
DEFINE_KEEP(stream, mr_stream, mr_stream_destroy)

mr_array *api_keep_array(mr_array *array) {
  return keep_array(array);
}

mr_executable *api_keep_executable(mr_executable *executable) {
  return keep_executable(executable);
}

mr_event *api_keep_event(mr_event *event) {
  return keep_event(event);
}

mr_execution *api_keep_execution(mr_execution *execution) {
  return keep_execution(execution);
}

mr_client *api_client(mr_client_options options) {
  options.size = sizeof options;
  if (!options.backend) options.backend = api_backend();
  mr_client *client = NULL;
  api_ok(mr_client_create(&options, &client));
  return keep_client(client);
}

mr_program *api_program(const char *text) {
  mr_program *program = NULL;
  api_ok(mr_program_read(text, strlen(text), NULL, &program));
  return keep_program(program);
}

mr_status api_try_compile(mr_client *client, const char *text, mr_compile_options options,
                          mr_executable **out_executable) {
  options.size = sizeof options;
  return mr_compile(client, api_program(text), &options, out_executable);
}

mr_executable *api_compile(mr_client *client, const char *text, mr_compile_options options) {
  mr_executable *executable = NULL;
  api_ok(api_try_compile(client, text, options, &executable));
  return keep_executable(executable);
}

// A test that fails with a call still waiting for the event would otherwise never end.
static void complete_event(void *event) {
  mr_event_complete(event, mr_status_create(MR_CANCELLED, "the test has ended"));
}

mr_event *api_event(void) {
  mr_event *event = NULL;
  api_ok(mr_event_create(NULL, &event));
  mr_arena_defer(current_arena, complete_event, keep_event(event));
  return event;
}

mr_stream *api_stream(mr_client *client) {
  mr_stream *stream = NULL;
  api_ok(mr_stream_create(client, &stream));
  return keep_stream(stream);
}

mr_blob api_serialize(const mr_executable *executable) {
  mr_blob *bytes = keep_blob(MR_NEW(current_arena, mr_blob));
  api_ok(mr_executable_serialize(executable, bytes));
  return *bytes;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
  (void)facts;
  (void)kind;
  (void)place;
  return remove(path);
}

static void remove_directory(void *path) {
  nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *api_directory(void) {
  const char *parent = getenv("TMPDIR");
  char *path = mr_arena_format(current_arena, "%s/meshrun-test-XXXXXX", parent ? parent : "/tmp");
  assert_non_null(mkdtemp(path));
  mr_arena_defer(current_arena, remove_directory, path);
  return path;
}

const char *api_path(const char *directory, const char *name) {
  return mr_arena_format(current_arena, "%s/%s", directory, name);
}

mr_array *api_vector(mr_client *client, int device, const float *values, int count) {
  mr_memory *memory = mr_device_default_memory(mr_client_addressable_device(client, device));
  mr_array *array = NULL;
  api_ok(mr_array_from_host(memory, VECTOR_TYPE(count), values, &array));
  return keep_array(array);
}

mr_array *api_integer(mr_client *client, int32_t value) {
  mr_array *array = NULL;
  api_ok(mr_array_from_host(mr_client_default_memory(client), (mr_array_type){MR_I32}, &value,
                            &array));
  return keep_array(array);
}

mr_array *api_call(mr_executable *executable, mr_array *const *arguments, int count,
                   const mr_execute_options *options) {
  mr_array *result = NULL;
  api_ok(mr_execute(executable, arguments, count, &result, 1, options));
  return keep_array(result);
}

void api_expect_vector(mr_array *array, const float *values, int count, const char *file,
                       int line) {
  float *actual = MR_NEW_ARRAY(current_arena, float, count);
  api_expect_ok(mr_array_to_host(array, actual, (size_t)count * sizeof *actual), file, line);
  for (int i = 0; i < count; i++) {
    if (actual[i] == values[i]) continue;
    print_error("element %d is %g, not %g\n", i, actual[i], values[i]);
    _fail(file, line);
  }
}

void *api_storage(mr_array *array) {
  if (api_is_remote()) return array->shards[0].buffer->handle;
  void *data = NULL;
  api_ok(mr_array_data(array, &data));
  return data;
}

void api_count_release(void *counter) {
  atomic_fetch_add((atomic_int *)counter, 1);
}

const char api_add_program[] =
    "module @add {\n"
    "func.func @main(%x: tensor<4xf32> loc(\"x\"), %y: tensor<4xf32> loc(\"y\"))\n"
    "    -> (tensor<4xf32> {jax.result_info = \"sum\"}) {\n"
    "  %0 = stablehlo.add %x, %y : tensor<4xf32>\n"
    "  return %0 : tensor<4xf32>\n"
    "}}";

const char api_update_program[] =
    "func.func @main(%x: tensor<4xf32> {tf.aliasing_output = 0 : i32}, %y: tensor<4xf32>)\n"
    "    -> tensor<4xf32> {\n"
    "  %0 = stablehlo.add %x, %x : tensor<4xf32>\n"
    "  %1 = stablehlo.reverse %y, dims = [0] : tensor<4xf32>\n"
    "  %2 = stablehlo.add %0, %1 : tensor<4xf32>\n"
    "  return %2 : tensor<4xf32>\n"
    "}";

const char api_three_results_program[] =
    "func.func @main(%x: tensor<4xf32>, %y: tensor<4xf32>)\n"
    "    -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {\n"
    "  %0 = stablehlo.add %x, %y : tensor<4xf32>\n"
    "  %1 = stablehlo.subtract %x, %y : tensor<4xf32>\n"
    "  %2 = stablehlo.multiply %x, %y : tensor<4xf32>\n"
    "  return %0, %1, %2 : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>\n"
    "}";

const char api_loop_program[] =
    "func.func @main(%start: tensor<i32>) -> tensor<i32> {\n"
    "  %one = stablehlo.constant dense<1> : tensor<i32>\n"
    "  %two = stablehlo.constant dense<2> : tensor<i32>\n"
    "  %0 = stablehlo.while(%i = %start) : tensor<i32>\n"
    "  cond {\n"
    "    %1 = stablehlo.compare NE, %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
    "    stablehlo.return %1 : tensor<i1>\n"
    "  } do {\n"
    "    %1 = stablehlo.add %i, %two : tensor<i32>\n"
    "    stablehlo.return %1 : tensor<i32>\n"
    "  }\n"
    "  return %0 : tensor<i32>\n"
    "}";
