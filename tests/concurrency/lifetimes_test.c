// Handles that are shared, freed or cancelled while work is in flight, for each kind of executable.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/api.h"

#define PROGRAMS "tests/stored/programs/"

// ThreadSanitizer cannot start threads after a fork, so there only the parent goes on.
#ifdef __SANITIZE_THREAD__
#define IS_THREAD_SANITIZED true
#else
#define IS_THREAD_SANITIZED false
#endif

enum { THREAD_COUNT = 6, ROUNDS = 30 };

typedef struct program_kind {
  const char *path;
  const char *pipeline;
  float expected[4];  // The first result, when each argument is 1, 1, 1, 0.
} program_kind;

static const program_kind kinds[] = {
    {PROGRAMS "plain.mlir", NULL, {34, 21, 21, 13}},
    {PROGRAMS "sharded.mlir", NULL, {2, 1, 1, 1}},
    {PROGRAMS "pipelined.mlir", PROGRAMS "pipeline.json", {2, 2, 2, 0}},
};

#define FOR_EACH_KIND(kind) \
  for (const program_kind *kind = kinds; kind < kinds + MR_COUNT_OF(kinds); kind++)

static mr_client_options client_options(bool is_asynchronous) {
  return (mr_client_options){sizeof(mr_client_options), .device_count = 2, .thread_count = 4,
                             .is_asynchronous = is_asynchronous};
}

static mr_status compile(mr_client *client, const program_kind *kind,
                         mr_executable **out_executable) {
  mr_pipeline_config *pipeline = NULL;
  if (kind->pipeline) MR_TRY(mr_pipeline_config_read_file(kind->pipeline, NULL, &pipeline));
  mr_compile_options options = {sizeof options, .pipeline = pipeline};
  mr_status status = mr_compile_file(client, kind->path, &options, out_executable);
  mr_pipeline_config_destroy(pipeline);
  return status;
}

// Frees the arguments and the other results as soon as the call has been made.
static mr_status start_call(mr_executable *executable, const mr_execute_options *options,
                            mr_array **out_result) {
  const mr_signature *signature = mr_executable_signature(executable);
  mr_array *arguments[2] = {0};
  mr_array *results[2] = {0};
  mr_status status = MR_OK;
  for (int i = 0; !status && i < signature->argument_count; i++) {
    status = mr_array_from_host_sharded(
        mr_executable_client(executable), mr_executable_argument_sharding(executable, i),
        signature->arguments[i]->type, (const float[]){1, 1, 1, 0}, &arguments[i]);
  }
  if (!status) {
    status = mr_execute(executable, arguments, signature->argument_count, results,
                        signature->result_count, options);
  }
  if (arguments[0]) mr_array_delete(arguments[0]);
  mr_array_destroy(arguments[0]);
  mr_array_destroy(arguments[1]);
  mr_array_destroy(results[1]);
  *out_result = results[0];
  return status;
}

// Takes `result`.
static mr_status check_result(mr_array *result, const program_kind *kind) {
  float values[4];
  mr_status status = mr_array_to_host(result, values, sizeof values);
  mr_array_destroy(result);
  for (size_t i = 0; !status && i < MR_COUNT_OF(values); i++) {
    if (values[i] != kind->expected[i]) status = mr_status_create(MR_INTERNAL, "a wrong value");
  }
  return status;
}

static mr_status call_and_check(mr_executable *executable, const program_kind *kind,
                                const mr_execute_options *options) {
  mr_array *result = NULL;
  MR_TRY(start_call(executable, options, &result));
  return check_result(result, kind);
}

typedef struct shared_work {
  mr_client *client;
  const program_kind *kind;
  mr_executable *executable;
} shared_work;

// `body` returns a status.
static void run_on_threads(void *(*body)(void *work), shared_work *work) {
  pthread_t threads[THREAD_COUNT];
  void *statuses[THREAD_COUNT];
  for (int i = 0; i < THREAD_COUNT; i++) {
    assert_int_equal(pthread_create(&threads[i], NULL, body, work), 0);
  }
  for (int i = 0; i < THREAD_COUNT; i++) pthread_join(threads[i], &statuses[i]);
  for (int i = 0; i < THREAD_COUNT; i++) assert_ok(statuses[i]);
}

static void *call_often(void *state) {
  const shared_work *work = state;
  for (int round = 0; round < ROUNDS; round++) {
    MR_TRY(call_and_check(work->executable, work->kind, NULL));
    mr_array *dropped = NULL;
    MR_TRY(start_call(work->executable, NULL, &dropped));
    mr_array_destroy(dropped);
  }
  return MR_OK;
}

static void *cancel_often(void *state) {
  const shared_work *work = state;
  for (int round = 0; round < ROUNDS; round++) {
    mr_cancellation *cancellation = NULL;
    MR_TRY(mr_cancellation_create(NULL, &cancellation));
    mr_array *result = NULL;
    const mr_execute_options *options =
        EXECUTE_OPTIONS(.cancellation = cancellation, .timeout_seconds = 1e-5 * round * round);
    mr_status status = start_call(work->executable, options, &result);
    if (round % 2) mr_cancellation_cancel(cancellation);
    mr_cancellation_destroy(cancellation);
    if (!status) status = check_result(result, work->kind);
    mr_status_code code = mr_status_get_code(status);
    if (status && code != MR_CANCELLED && code != MR_DEADLINE_EXCEEDED) return status;
    mr_status_destroy(status);
  }
  return call_and_check(work->executable, work->kind, NULL);
}

static void *compile_and_call(void *state) {
  const shared_work *work = state;
  mr_executable *executable = NULL;
  MR_TRY(compile(work->client, work->kind, &executable));
  mr_status status = call_and_check(executable, work->kind, NULL);
  mr_executable_destroy(executable);
  return status;
}

static void share_each_kind(void *(*body)(void *work)) {
  for (int is_asynchronous = 0; is_asynchronous < 2; is_asynchronous++) {
    FOR_EACH_KIND(kind) {
      shared_work work = {api_client(client_options(is_asynchronous)), kind};
      assert_ok(compile(work.client, kind, &work.executable));
      api_keep_executable(work.executable);
      run_on_threads(body, &work);
    }
  }
}

static void test_threads_share_an_executable_and_free_arrays_mid_run(void) {
  share_each_kind(call_often);
}

static void test_cancelled_calls_do_not_disturb_the_others(void) {
  share_each_kind(cancel_often);
}

static void test_threads_compile_on_one_client(void) {
  share_each_kind(compile_and_call);
}

static void test_a_client_is_destroyed_with_work_in_flight(void) {
  FOR_EACH_KIND(kind) {
    mr_client_options options = client_options(true);
    mr_client *client = NULL;
    mr_executable *executable = NULL;
    mr_array *results[ROUNDS];
    assert_ok(mr_client_create(&options, &client));
    assert_ok(compile(client, kind, &executable));
    for (int i = 0; i < ROUNDS; i++) assert_ok(start_call(executable, NULL, &results[i]));
    for (int i = 1; i < ROUNDS; i += 2) mr_array_destroy(results[i]);
    mr_executable_destroy(executable);
    mr_client_destroy(client);
    for (int i = 0; i < ROUNDS; i += 2) assert_ok(check_result(results[i], kind));
  }
}

static mr_status go_on_in_child(shared_work *work) {
  MR_TRY(call_and_check(work->executable, work->kind, EXECUTE_OPTIONS(.timeout_seconds = 60)));
  MR_TRY(compile_and_call(work));
  mr_executable_destroy(work->executable);
  mr_client_destroy(work->client);
  return MR_OK;
}

// The fork comes at once after a call, while the client's threads are still tidying up.
static void test_a_child_process_calls_compiles_and_destroys(void) {
  FOR_EACH_KIND(kind) {
    shared_work work = {api_client(client_options(true)), kind};
    assert_ok(compile(work.client, kind, &work.executable));
    api_keep_executable(work.executable);
    for (int round = 0; round < 5; round++) {
      assert_ok(call_and_check(work.executable, kind, EXECUTE_OPTIONS(.timeout_seconds = 60)));
      pid_t child = fork();
      if (child == 0) {
        alarm(60);
        _exit(!IS_THREAD_SANITIZED && go_on_in_child(&work));
      }
      int outcome = -1;
      assert_int_equal(waitpid(child, &outcome, 0), child);
      assert_int_equal(outcome, 0);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_threads_share_an_executable_and_free_arrays_mid_run),
      api_test(test_cancelled_calls_do_not_disturb_the_others),
      api_test(test_threads_compile_on_one_client),
      api_test(test_a_client_is_destroyed_with_work_in_flight),
      api_test(test_a_child_process_calls_compiles_and_destroys),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
