// A call that waits for an event of the test's stands for one that takes long.
#include <stdatomic.h>

#include "support/api.h"

static mr_client *client;

static mr_executable *start(const char *text) {
  client = api_client((mr_client_options){.device_count = 2, .is_asynchronous = true});
  return api_compile(client, text, (mr_compile_options){0});
}

static mr_event *ready_event(mr_array *array) {
  mr_event *event = NULL;
  api_ok(mr_array_ready_event(array, &event));
  return api_keep_event(event);
}

static void test_results_are_used_before_they_are_ready(void) {
  mr_executable *update = start(api_update_program);
  mr_event *gate = api_event();
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  mr_array *y = api_vector(client, 0, FLOATS(1, 1, 1, 1));
  mr_array *first = api_call(update, (mr_array *[]){x, y}, 2, EXECUTE_OPTIONS(.after = gate));
  static float downloaded[4];
  mr_event *download = NULL;
  api_ok(mr_array_to_host_async(first, downloaded, sizeof downloaded, &download));
  mr_array *far = NULL;
  api_ok(mr_array_copy(first, mr_device_default_memory(mr_client_device(client, 1)), MR_COPY_ALWAYS,
                       &far));
  mr_array *second = api_call(update, (mr_array *[]){first, y}, 2, NULL);
  mr_array_delete(y);
  assert_false(mr_event_wait_for(ready_event(second), 0.01));
  assert_false(mr_event_is_ready(api_keep_event(download)));

  mr_event_complete(gate, MR_OK);
  assert_vector(second, 7, 11, 15, 19);
  assert_vector(api_keep_array(far), 3, 5, 7, 9);
  api_ok(mr_event_await(download));
  assert_memory_equal(downloaded, ((float[]){3, 5, 7, 9}), sizeof downloaded);
}

static void test_an_error_travels_down_the_chain(void) {
  mr_executable *add = start(api_add_program);
  mr_event *gate = api_event();
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  mr_array *last = api_call(add, (mr_array *[]){x, x}, 2, EXECUTE_OPTIONS(.after = gate));
  for (int i = 0; i < 200; i++) {
    mr_array *copy = NULL;
    api_ok(mr_array_copy(last, mr_array_memory(x), MR_COPY_ALWAYS, &copy));
    last = api_call(add, (mr_array *[]){x, api_keep_array(copy)}, 2, NULL);
  }
  mr_array *unrelated = api_call(add, (mr_array *[]){x, x}, 2, NULL);
  mr_event_complete(gate, mr_status_create(MR_UNAVAILABLE, "the sensor is gone"));
  float values[4];
  api_error(mr_array_to_host(last, values, sizeof values), MR_UNAVAILABLE, "the sensor is gone");
  api_error(mr_execute_into(add, (mr_array *[]){x, last}, 2, &unrelated, 1, NULL), MR_UNAVAILABLE,
            "the sensor is gone");
  assert_vector(unrelated, 2, 4, 6, 8);
}

static void test_the_callers_context_comes_back_with_the_error(void) {
  mr_executable *add = start(api_add_program);
  static atomic_int origin;
  static atomic_int bystander;
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  mr_array *results[2];
  api_ok(
      mr_execute(add, (mr_array *[]){x, x}, 2, &results[0], 1,
                 EXECUTE_OPTIONS(.after = api_event(), .timeout_seconds = 0.01, .label = "step 7",
                                 .context = &origin, .release_context = api_count_release)));
  api_ok(mr_execute(add, (mr_array *[]){x, results[0]}, 2, &results[1], 1,
                    EXECUTE_OPTIONS(.context = &bystander, .release_context = api_count_release)));
  mr_array_destroy(results[0]);
  mr_event *event = NULL;
  api_ok(mr_array_ready_event(results[1], &event));
  api_error(mr_event_await(event), MR_DEADLINE_EXCEEDED, "step 7: the call ran past its deadline");
  assert_ptr_equal(mr_event_error_context(event), &origin);
  assert_int_equal(origin, 0);
  mr_event_release(event);
  mr_array_destroy(results[1]);

  assert_error(
      mr_execute(add, &x, 1, results, 1,
                 EXECUTE_OPTIONS(.context = &bystander, .release_context = api_count_release)),
      "takes 2");
  // The stream is in order, so it has let go of the earlier calls once this one is done.
  assert_vector(api_call(add, (mr_array *[]){x, x}, 2, NULL), 2, 4, 6, 8);
  assert_int_equal(origin, 1);
  assert_int_equal(bystander, 2);
}

static void test_streams_are_ordered_within_and_independent_across(void) {
  client = api_client((mr_client_options){0});
  mr_executable *add = api_compile(client, api_add_program, (mr_compile_options){0});
  mr_stream *slow = api_stream(client);
  mr_stream *fast = api_stream(client);
  mr_event *gate = api_event();
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  mr_array *pair[] = {x, x};
  mr_array *held = api_call(add, pair, 2, EXECUTE_OPTIONS(.stream = slow, .after = gate));
  mr_array *behind = api_call(add, pair, 2, EXECUTE_OPTIONS(.stream = slow));
  assert_vector(api_call(add, pair, 2, EXECUTE_OPTIONS(.stream = fast)), 2, 4, 6, 8);
  mr_array *across = api_call(add, (mr_array *[]){held, x}, 2, EXECUTE_OPTIONS(.stream = fast));
  assert_false(mr_event_wait_for(ready_event(behind), 0.01));
  mr_event_complete(gate, MR_OK);
  assert_vector(behind, 2, 4, 6, 8);
  assert_vector(across, 3, 6, 9, 12);
}

static void test_a_call_keeps_its_executable_and_what_that_keeps(void) {
  client = api_client((mr_client_options){.is_asynchronous = true});
  mr_executable *add = NULL;
  static atomic_int releases;
  api_ok(api_try_compile(client, api_add_program, (mr_compile_options){0}, &add));
  api_ok(mr_executable_keep_alive(add, api_count_release, &releases));
  mr_event *gate = api_event();
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  mr_array *sum = api_call(add, (mr_array *[]){x, x}, 2, EXECUTE_OPTIONS(.after = gate));
  mr_executable_destroy(add);
  assert_int_equal(releases, 0);
  mr_event_complete(gate, MR_OK);
  assert_vector(sum, 2, 4, 6, 8);
  assert_int_equal(releases, 1);
}

static void test_a_waiting_call_can_be_cancelled(void) {
  mr_executable *add = start(api_add_program);
  mr_cancellation *cancellation = NULL;
  api_ok(mr_cancellation_create(NULL, &cancellation));
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  mr_array *sum = api_call(add, (mr_array *[]){x, x}, 2,
                           EXECUTE_OPTIONS(.after = api_event(), .cancellation = cancellation));
  mr_cancellation_cancel(cancellation);
  mr_cancellation_destroy(cancellation);
  api_error(mr_array_await(sum), MR_CANCELLED, "cancelled");
  assert_vector(api_call(add, (mr_array *[]){x, x}, 2, NULL), 2, 4, 6, 8);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_results_are_used_before_they_are_ready),
      api_test(test_an_error_travels_down_the_chain),
      api_test(test_the_callers_context_comes_back_with_the_error),
      api_test(test_streams_are_ordered_within_and_independent_across),
      api_test(test_a_call_keeps_its_executable_and_what_that_keeps),
      api_test(test_a_waiting_call_can_be_cancelled),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
