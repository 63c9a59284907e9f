// For tests of the public API. They run on the back end that $MESHRUN_TEST_BACKEND names, by
// default the CPU. Whatever the helpers make is destroyed when the test ends.
#ifndef MESHRUN_TESTS_SUPPORT_API_H
#define MESHRUN_TESTS_SUPPORT_API_H

#include "meshrun/meshrun.h"
#include "support/test.h"

// Lists `void function(void)` as a test.
#define api_test(function)                                     \
  {                                                            \
#function, api_run_test, NULL, api_end_test, &(api_case) { \
#function, function                                      \
    }                                                          \
  }

typedef struct api_case {
  const char *name;
  void (*function)(void);
} api_case;

void api_run_test(void **state);
int api_end_test(void **state);

// As assert_ok, but MR_UNIMPLEMENTED skips a test that tests/api/unimplemented/BACKEND.txt lists.
#define api_ok(status) api_expect_ok(status, __FILE__, __LINE__)
void api_expect_ok(mr_status status, const char *file, int line);

// As assert_error, with the code too.
#define api_error(status, code, message_part) \
  api_expect_error(status, code, message_part, __FILE__, __LINE__)
void api_expect_error(mr_status status, mr_status_code code, const char *message_part,
                      const char *file, int line);

// It lasts until the test ends.
mr_arena *api_arena(void);

// The name "remote" by itself gives each test a server of its own.
const char *api_backend(void);
bool api_is_cpu(void);
bool api_is_remote(void);

// A server in this process, and the name under which clients reach it.
mr_server *api_server(mr_server_options options);
const char *api_backend_of(const mr_server *server);

// These fill in the options' size, and the first the back end too.
mr_client *api_client(mr_client_options options);
mr_executable *api_compile(mr_client *client, const char *text, mr_compile_options options);
mr_status api_try_compile(mr_client *client, const char *text, mr_compile_options options,
                          mr_executable **out_executable);

mr_program *api_program(const char *text);
mr_event *api_event(void);
mr_stream *api_stream(mr_client *client);
mr_blob api_serialize(const mr_executable *executable);

// An empty directory, and the path of a file in it.
const char *api_directory(void);
const char *api_path(const char *directory, const char *name);

// Each returns its argument, which is destroyed when the test ends.
mr_array *api_keep_array(mr_array *array);
mr_executable *api_keep_executable(mr_executable *executable);
mr_event *api_keep_event(mr_event *event);
mr_execution *api_keep_execution(mr_execution *execution);

#define VECTOR_TYPE(length) ((mr_array_type){MR_F32, 1, (const int64_t[]){length}})
#define FLOATS(...) (const float[]){__VA_ARGS__}, (int)MR_COUNT_OF(((float[]){__VA_ARGS__}))
#define EXECUTE_OPTIONS(...) \
  (&(mr_execute_options){.size = sizeof(mr_execute_options), __VA_ARGS__})

// A vector of f32 on the client's addressable device of this index, and a scalar of i32.
mr_array *api_vector(mr_client *client, int device, const float *values, int count);
mr_array *api_integer(mr_client *client, int32_t value);

// Calls an executable that has one result.
mr_array *api_call(mr_executable *executable, mr_array *const *arguments, int count,
                   const mr_execute_options *options);

#define assert_vector(array, ...) api_expect_vector(array, FLOATS(__VA_ARGS__), __FILE__, __LINE__)
void api_expect_vector(mr_array *array, const float *values, int count, const char *file, int line);

// Tells whether two arrays share their data: its address, or on a server its id.
void *api_storage(mr_array *array);

// A release function whose state is an atomic_int.
void api_count_release(void *counter);

// (x, y) -> x + y, on f32[4].
extern const char api_add_program[];
// (x, y) -> x * 2 + reverse(y), with x donated.
extern const char api_update_program[];
// (x, y) -> (x + y, x - y, x * y)
extern const char api_three_results_program[];
// Adds 2 to an i32 until it is 1: endless for an even one.
extern const char api_loop_program[];

#endif
