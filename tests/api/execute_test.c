#include <pthread.h>
#include <stdatomic.h>

#include "support/api.h"

static mr_client *client;

static mr_executable *start(const char *text, int device_count, mr_compile_options options) {
  client = api_client((mr_client_options){.device_count = device_count});
  return api_compile(client, text, options);
}

static mr_executable *start_plain(const char *text) {
  return start(text, 1, (mr_compile_options){0});
}

static mr_array *ones_to_four(void) {
  return api_vector(client, 0, FLOATS(1, 2, 3, 4));
}

static mr_array *tens(void) {
  return api_vector(client, 0, FLOATS(10, 20, 30, 40));
}

static void test_a_result_outlives_its_executable(void) {
  client = api_client((mr_client_options){0});
  mr_executable *add = NULL;
  api_ok(api_try_compile(client, api_add_program, (mr_compile_options){0}, &add));
  mr_array *sum = api_call(add, (mr_array *[]){ones_to_four(), tens()}, 2, NULL);
  mr_executable_destroy(add);
  assert_vector(sum, 11, 22, 33, 44);
}

static void test_a_refused_call_names_the_argument_and_consumes_nothing(void) {
  mr_executable *update =
      start(api_add_program, 2,
            (mr_compile_options){.donated_arguments = (int[]){0}, .donated_argument_count = 1});
  mr_array *x = ones_to_four();
  mr_array *deleted = tens();
  mr_array_delete(deleted);
  const struct {
    mr_array *second;
    const char *message;
  } cases[] = {
      {api_vector(client, 0, FLOATS(1, 2)), "argument 1 ('y'): expected f32[4], got f32[2]"},
      {api_integer(client, 1), "expected f32[4], got i32[]"},
      {api_vector(client, 1, FLOATS(1, 2, 3, 4)), "but is needed on device"},
      {api_vector(api_client((mr_client_options){0}), 0, FLOATS(1, 2, 3, 4)), "another client"},
      {deleted, "has been deleted"},
      {NULL, "is NULL"},
  };
  mr_array *result = NULL;
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_array *arguments[] = {x, cases[i].second};
    assert_error(mr_execute(update, arguments, 2, &result, 1, NULL), cases[i].message);
    assert_error(mr_execute_into(update, arguments, 2, &x, 1, NULL), cases[i].message);
  }
  assert_error(mr_execute(update, &x, 1, &result, 1, NULL), "add takes 2 arguments, not 1");
  assert_error(mr_execute(update, (mr_array *[]){x, x}, 2, &result, 0, NULL),
               "has 1 result, not 0");
  assert_null(result);
  assert_vector(x, 1, 2, 3, 4);
}

static void test_donation_consumes_the_argument(void) {
  mr_executable *update = start_plain(api_update_program);
  mr_array *x = ones_to_four();
  mr_array *y = tens();
  void *before = NULL;
  void *after = NULL;
  if (api_is_cpu()) api_ok(mr_array_data(x, &before));
  mr_array *result = api_call(update, (mr_array *[]){x, y}, 2, NULL);
  if (api_is_cpu()) api_ok(mr_array_data(result, &after));
  assert_ptr_equal(before, after);
  assert_vector(result, 42, 34, 26, 18);
  assert_vector(y, 10, 20, 30, 40);
  assert_error(mr_execute(update, (mr_array *[]){x, y}, 2, &result, 1, NULL), "has been donated");
}

static void test_donation_spares_data_that_others_can_see(void) {
  mr_executable *update = start_plain(api_update_program);
  mr_array *x = ones_to_four();
  const mr_execute_options *keeping[] = {
      EXECUTE_OPTIONS(.keeps_all_arguments = true),
      EXECUTE_OPTIONS(.kept_arguments = (int[]){0}, .kept_argument_count = 1)};
  for (size_t i = 0; i < MR_COUNT_OF(keeping); i++) {
    assert_vector(api_call(update, (mr_array *[]){x, tens()}, 2, keeping[i]), 42, 34, 26, 18);
    assert_vector(x, 1, 2, 3, 4);
  }

  mr_array *view = NULL;
  api_ok(mr_array_copy(x, mr_array_memory(x), MR_COPY_REUSE, &view));
  assert_vector(api_call(update, (mr_array *[]){x, tens()}, 2, NULL), 42, 34, 26, 18);
  assert_vector(api_keep_array(view), 1, 2, 3, 4);
  assert_vector(api_call(update, (mr_array *[]){view, view}, 2, NULL), 6, 7, 8, 9);

  static const float read_only[] = {1, 2, 3, 4};
  mr_array *borrowed = NULL;
  api_ok(mr_array_borrow(mr_array_memory(x), VECTOR_TYPE(4), read_only, NULL, NULL, &borrowed));
  api_keep_array(borrowed);
  assert_vector(api_call(update, (mr_array *[]){borrowed, tens()}, 2, NULL), 42, 34, 26, 18);
}

static void test_a_buffer_donor_takes_the_first_result_that_fits(void) {
  mr_executable *executable = start_plain(
      "func.func @main(%n: tensor<i32> {jax.buffer_donor = true},\n"
      "                %x: tensor<4xf32> {jax.buffer_donor = true})\n"
      "    -> (tensor<2xf32>, tensor<4xf32>) {\n"
      "  %0 = stablehlo.slice %x [2:4] : (tensor<4xf32>) -> tensor<2xf32>\n"
      "  %1 = stablehlo.reverse %x, dims = [0] : tensor<4xf32>\n"
      "  return %0, %1 : tensor<2xf32>, tensor<4xf32>\n"
      "}");
  mr_array *arguments[] = {api_integer(client, 1), ones_to_four()};
  mr_array *results[2];
  api_ok(mr_execute(executable, arguments, 2, results, 2, NULL));
  assert_vector(api_keep_array(results[0]), 3, 4);
  assert_vector(api_keep_array(results[1]), 4, 3, 2, 1);
  assert_false(mr_array_is_deleted(arguments[0]));
  assert_true(mr_array_is_deleted(arguments[1]));
}

// With options or without, which are two different paths.
static void check_calls_into(const mr_execute_options *options) {
  mr_executable *update = start_plain(api_update_program);
  mr_array *x = ones_to_four();
  mr_array *y = tens();
  mr_array *out = tens();
  api_ok(mr_execute_into(update, (mr_array *[]){x, y}, 2, &out, 1, options));
  assert_vector(out, 42, 34, 26, 18);
  assert_vector(x, 1, 2, 3, 4);
  api_ok(mr_execute_into(update, (mr_array *[]){x, y}, 2, &x, 1, options));
  assert_vector(x, 42, 34, 26, 18);
  api_ok(mr_execute_into(update, (mr_array *[]){x, y}, 2, &y, 1, options));
  assert_vector(y, 124, 98, 72, 46);
  api_ok(mr_execute_into(update, (mr_array *[]){x, x}, 2, &x, 1, options));
  assert_vector(x, 102, 94, 86, 78);

  mr_array *view = NULL;
  api_ok(mr_array_copy(out, mr_array_memory(out), MR_COPY_REUSE, &view));
  api_ok(mr_execute_into(update, (mr_array *[]){tens(), tens()}, 2, &out, 1, options));
  assert_vector(out, 60, 70, 80, 90);
  assert_vector(api_keep_array(view), 42, 34, 26, 18);

  mr_array *small = api_vector(client, 0, FLOATS(0));
  assert_error(mr_execute_into(update, (mr_array *[]){x, y}, 2, &small, 1, options),
               "result 0: expected f32[4], got f32[1]");
}

static void test_calls_write_into_the_callers_arrays(void) {
  check_calls_into(NULL);
  check_calls_into(EXECUTE_OPTIONS(.label = "labelled"));
  mr_executable *three = start_plain(api_three_results_program);
  mr_array *twice = tens();
  assert_error(mr_execute_into(three, (mr_array *[]){tens(), tens()}, 2,
                               (mr_array *[]){twice, tens(), twice}, 3, NULL),
               "result 2: the array is result 0 too");
}

static void test_calls_work_on_host_pointers(void) {
  mr_executable *update = start_plain(api_update_program);
  float x[] = {1, 2, 3, 4};
  const float y[] = {10, 20, 30, 40};
  float out[4];
  api_ok(mr_execute_on_host(update, (const void *[]){x, y}, (void *[]){out}));
  assert_memory_equal(out, ((float[]){42, 34, 26, 18}), sizeof out);
  assert_true(x[0] == 1);
  api_ok(mr_execute_on_host(update, (const void *[]){x, y}, (void *[]){x}));
  assert_memory_equal(x, out, sizeof out);
}

static void test_a_portable_executable_runs_where_it_is_told(void) {
  mr_executable *add = start(api_add_program, 2, (mr_compile_options){.is_portable = true});
  mr_device *second = mr_client_device(client, 1);
  mr_array *x = api_vector(client, 1, FLOATS(1, 2, 3, 4));
  mr_array *sum = api_call(add, (mr_array *[]){x, x}, 2, EXECUTE_OPTIONS(.device = second));
  assert_ptr_equal(mr_array_device(sum), second);
  assert_vector(api_call(add, (mr_array *[]){sum, x}, 2, NULL), 3, 6, 9, 12);
  assert_vector(api_call(add, (mr_array *[]){tens(), tens()}, 2, NULL), 20, 40, 60, 80);

  mr_executable *bound = api_compile(client, api_add_program, (mr_compile_options){0});
  assert_error(
      mr_execute(bound, (mr_array *[]){x, x}, 2, &sum, 1, EXECUTE_OPTIONS(.device = second)),
      "is_portable");
}

static void test_replicas_run_on_their_own_lists(void) {
  client = api_client((mr_client_options){.device_count = 3});
  int ids[] = {mr_device_id(mr_client_device(client, 2)),
               mr_device_id(mr_client_device(client, 0))};
  mr_executable *three =
      api_compile(client, api_three_results_program,
                  (mr_compile_options){.device_ids = ids, .device_count = 2, .replica_count = 2});
  assert_ptr_equal(mr_executable_device(three, 0), mr_client_device(client, 2));
  mr_array *far = api_vector(client, 2, FLOATS(5, 5, 5, 5));
  mr_array *arguments[] = {far, far, tens(), ones_to_four()};
  mr_execution *execution = NULL;
  assert_error(mr_execute_per_device(three, arguments, 1, 2, NULL, &execution),
               "runs on 2 devices");
  api_ok(mr_execute_per_device(three, arguments, 2, 2, NULL, &execution));
  api_keep_execution(execution);
  api_ok(mr_event_await(mr_execution_event(execution)));
  assert_true(mr_event_is_ready(mr_execution_device_event(execution, 1)));
  assert_null(mr_execution_device_event(execution, 2));

  mr_array *results[4];
  api_ok(mr_execution_take_results(execution, 1, results));
  assert_vector(api_keep_array(results[0]), 10, 10, 10, 10);
  assert_vector(api_keep_array(results[1]), 11, 22, 33, 44);
  assert_error(mr_execution_take_results(execution, 3, results), "2 of the 3 are left");
  api_ok(mr_execution_take_results(execution, 2, results));
  for (int i = 0; i < 4; i++) api_keep_array(results[i]);
  assert_vector(results[1], 25, 25, 25, 25);
  assert_vector(results[2], 9, 18, 27, 36);
  assert_error(mr_execution_take_results(execution, 1, results), "0 of the 3 are left");
}

static uint64_t launch_id(mr_executable *add, const mr_execute_options *options) {
  mr_execution *execution = NULL;
  api_ok(mr_execute_per_device(add, (mr_array *[]){tens(), tens()}, 1, 2, options, &execution));
  return mr_execution_launch_id(api_keep_execution(execution));
}

static void test_launch_ids_agree_between_clients(void) {
  mr_executable *add = start_plain(api_add_program);
  uint64_t first = launch_id(add, NULL);
  uint64_t second = launch_id(add, NULL);
  assert_int_not_equal(first, second);
  add = start_plain(api_add_program);
  assert_int_equal(launch_id(add, NULL), first);
  assert_int_equal(launch_id(add, EXECUTE_OPTIONS(.launch_id = 77)), 77);
  assert_int_equal(launch_id(add, NULL), second);
}

typedef struct caller {
  pthread_t thread;
  mr_executable *add;
  mr_array *step;
  mr_array *total;
  mr_status status;
} caller;

static void *call_often(void *state) {
  caller *self = state;
  for (int i = 0; i < 100 && !self->status; i++) {
    mr_array *arguments[] = {self->total, self->step};
    self->status = mr_execute(self->add, arguments, 2, &self->total, 1, NULL);
    if (self->status) break;
    self->status = mr_execute_into(self->add, (mr_array *[]){self->total, self->step}, 2,
                                   &self->total, 1, NULL);
    mr_array_destroy(arguments[0]);
  }
  return NULL;
}

static void test_many_threads_share_one_executable(void) {
  mr_executable *add =
      start(api_add_program, 1,
            (mr_compile_options){.donated_arguments = (int[]){0}, .donated_argument_count = 1});
  mr_array *step = ones_to_four();
  caller callers[12];
  for (size_t i = 0; i < MR_COUNT_OF(callers); i++) {
    callers[i] = (caller){.add = add, .step = step};
    api_ok(mr_array_create(mr_array_memory(step), VECTOR_TYPE(4), &callers[i].total));
    assert_int_equal(pthread_create(&callers[i].thread, NULL, call_often, &callers[i]), 0);
  }
  for (size_t i = 0; i < MR_COUNT_OF(callers); i++) pthread_join(callers[i].thread, NULL);
  for (size_t i = 0; i < MR_COUNT_OF(callers); i++) {
    api_ok(callers[i].status);
    assert_vector(api_keep_array(callers[i].total), 200, 400, 600, 800);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_a_result_outlives_its_executable),
      api_test(test_a_refused_call_names_the_argument_and_consumes_nothing),
      api_test(test_donation_consumes_the_argument),
      api_test(test_donation_spares_data_that_others_can_see),
      api_test(test_a_buffer_donor_takes_the_first_result_that_fits),
      api_test(test_calls_write_into_the_callers_arrays),
      api_test(test_calls_work_on_host_pointers),
      api_test(test_a_portable_executable_runs_where_it_is_told),
      api_test(test_replicas_run_on_their_own_lists),
      api_test(test_launch_ids_agree_between_clients),
      api_test(test_many_threads_share_one_executable),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
