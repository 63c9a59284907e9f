#include <fenv.h>
#include <float.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backends/cpu/float_mode.h"
#include "support/api.h"

static mr_client *open_cpu(mr_client_options options) {
  options.backend = "cpu";
  return api_client(options);
}

static void test_programs_keep_their_floating_point_mode_to_themselves(void) {
  mr_client *client = open_cpu((mr_client_options){0});
  mr_option keep = {"keep_subnormals", MR_OPTION_BOOL, .integer = true};
  mr_executable *flushing = api_compile(client, api_add_program, (mr_compile_options){0});
  mr_executable *keeping = api_compile(
      client, api_add_program, (mr_compile_options){.overrides = &keep, .override_count = 1});
  static const float x[] = {1, FLT_TRUE_MIN, 0, 0};
  static const float y[] = {0x1p-30F, FLT_TRUE_MIN, 0, 0};
  float flushed[4];
  float kept[4];
  fesetround(FE_UPWARD);
  uint64_t before = mr_float_mode_get();
  assert_ok(mr_execute_on_host(flushing, (const void *[]){x, y}, (void *[]){flushed}));
  assert_ok(mr_execute_on_host(keeping, (const void *[]){x, y}, (void *[]){kept}));
  uint64_t after = mr_float_mode_get();
  fesetround(FE_TONEAREST);
  assert_int_equal(before, after);
  assert_true(flushed[0] == 1 && flushed[1] == 0);
  assert_true(kept[0] == 1 && kept[1] == 2 * FLT_TRUE_MIN);
}

static void test_an_endless_loop_can_be_stopped(void) {
  mr_client *client = open_cpu((mr_client_options){0});
  mr_executable *loop = api_compile(client, api_loop_program, (mr_compile_options){0});
  mr_array *even = api_integer(client, 0);
  mr_array *result = NULL;
  api_error(mr_execute(loop, &even, 1, &result, 1, EXECUTE_OPTIONS(.timeout_seconds = 0.02)),
            MR_DEADLINE_EXCEEDED, "deadline");

  mr_stream *stream = api_stream(client);
  for (int timeout = 0; timeout <= 1000; timeout += 1000) {
    mr_cancellation *cancellation = NULL;
    assert_ok(mr_cancellation_create(NULL, &cancellation));
    result = api_call(loop, &even, 1,
                      EXECUTE_OPTIONS(.stream = stream, .cancellation = cancellation,
                                      .timeout_seconds = timeout));
    usleep(5000);
    mr_cancellation_cancel(cancellation);
    mr_cancellation_destroy(cancellation);
    api_error(mr_array_await(result), MR_CANCELLED, "cancelled");
  }
  mr_array *odd = api_integer(client, -9);
  int32_t value = 0;
  assert_ok(mr_array_to_host(api_call(loop, &odd, 1, NULL), &value, sizeof value));
  assert_int_equal(value, 1);
}

static void test_one_failed_device_stops_the_others(void) {
  mr_client *client = open_cpu((mr_client_options){.device_count = 2, .memory_limit = 4096});
  mr_executable *loop =
      api_compile(client, api_loop_program, (mr_compile_options){.replica_count = 2});
  mr_array *arguments[2] = {api_integer(client, 0)};
  mr_memory *full = mr_device_default_memory(mr_client_device(client, 1));
  assert_ok(mr_array_copy(arguments[0], full, MR_COPY_ALWAYS, &arguments[1]));
  api_keep_array(arguments[1]);
  mr_array *ballast = NULL;
  assert_ok(mr_array_create(full, VECTOR_TYPE(1023), &ballast));
  api_keep_array(ballast);
  mr_execution *execution = NULL;
  assert_ok(mr_execute_per_device(loop, arguments, 2, 1, NULL, &execution));
  api_keep_execution(execution);
  api_error(mr_event_await(mr_execution_event(execution)), MR_RESOURCE_EXHAUSTED, "on device 1");
  api_error(mr_event_await(mr_execution_device_event(execution, 0)), MR_RESOURCE_EXHAUSTED,
            "limit");
}

static void test_a_child_process_goes_on_calling(void) {
#ifdef __SANITIZE_THREAD__
  skip();  // ThreadSanitizer starts no thread after a fork.
#endif
  mr_client *client = open_cpu((mr_client_options){.is_asynchronous = true});
  mr_executable *add = api_compile(client, api_add_program, (mr_compile_options){0});
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  const mr_execute_options *watched = EXECUTE_OPTIONS(.timeout_seconds = 60);
  assert_vector(api_call(add, (mr_array *[]){x, x}, 2, watched), 2, 4, 6, 8);
  pid_t child = fork();
  if (child == 0) {
    alarm(20);
    float sum[4] = {0};
    mr_array *result = NULL;
    bool fails = mr_execute(add, (mr_array *[]){x, x}, 2, &result, 1, watched) ||
                 mr_array_to_host(result, sum, sizeof sum);
    _exit(fails || sum[3] != 8);
  }
  int outcome = -1;
  assert_int_equal(waitpid(child, &outcome, 0), child);
  assert_int_equal(outcome, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_programs_keep_their_floating_point_mode_to_themselves),
      api_test(test_an_endless_loop_can_be_stopped),
      api_test(test_one_failed_device_stops_the_others),
      api_test(test_a_child_process_goes_on_calling),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
