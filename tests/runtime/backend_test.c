// The parts of the back end interface that the CPU does not use: running whole meshes, returning
// before a run has ended, and having no direct path. Here the CPU's own functions do the work, and
// the test says when each run ends.
#include <unistd.h>

#include "backends/cpu/backend.h"
#include "compiler/cpu.h"
#include "compiler/driver.h"
#include "runtime/event.h"
#include "support/api.h"

static mr_event *next_end;  // For the runs from now on, or NULL for them to end at once.
static atomic_int run_count;
static int result_count;

static mr_status run_whole_mesh(mr_client *client, mr_run *run) {
  run_count++;
  for (int i = 0; i < run->device_count; i++) {
    mr_run part = {run->loaded,       run->devices + i,       1,
                   run->position + i, run->arguments + 2 * i, run->results + result_count * i,
                   run->stop};
    MR_TRY(mr_cpu_backend.run(client, &part));
  }
  run->finished = mr_event_retain(next_end);
  return MR_OK;
}

static mr_client *open_client(bool is_asynchronous) {
  static mr_backend_vtable backend;
  backend = mr_cpu_backend;
  backend.runs_whole_meshes = true;
  backend.run = run_whole_mesh;
  backend.run_on_host = NULL;
  backend.borrow = NULL;
  backend.get_statistics = NULL;
  next_end = NULL;
  run_count = 0;
  result_count = 1;
  mr_client_options options = {sizeof options, .device_count = 2,
                               .is_asynchronous = is_asynchronous};
  mr_client *client = NULL;
  assert_ok(
      mr_client_open(&backend, mr_client_compiler_for(&mr_cpu_compiler), "", &options, &client));
  return client;
}

static void test_later_runs_are_submitted_before_earlier_ones_end(void) {
  mr_client *client = open_client(true);
  mr_executable *update = api_compile(client, api_update_program, (mr_compile_options){0});
  next_end = api_event();
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  mr_array *y = api_vector(client, 0, FLOATS(0, 0, 0, 0));
  for (int i = 0; i < 3; i++) x = api_call(update, (mr_array *[]){x, y}, 2, NULL);
  mr_queue_drain(mr_client_device(client, 0)->call_queue);
  assert_int_equal(run_count, 3);
  mr_event *ready = NULL;
  assert_ok(mr_array_ready_event(x, &ready));
  assert_false(mr_event_is_ready(api_keep_event(ready)));
  mr_event_complete(next_end, MR_OK);
  mr_client_destroy(client);
  assert_true(mr_event_is_ready(ready));
  assert_vector(x, 8, 16, 24, 32);
}

static void test_a_late_error_reaches_every_device_of_the_mesh(void) {
  mr_client *client = open_client(true);
  mr_executable *three =
      api_compile(client, api_three_results_program, (mr_compile_options){.replica_count = 2});
  result_count = 3;
  next_end = api_event();
  mr_array *near = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  mr_array *far = api_vector(client, 1, FLOATS(1, 2, 3, 4));
  mr_execution *execution = NULL;
  assert_ok(mr_execute_per_device(three, (mr_array *[]){near, near, far, far}, 2, 2,
                                  EXECUTE_OPTIONS(.label = "step"), &execution));
  api_keep_execution(execution);
  mr_queue_drain(mr_client_device(client, 0)->call_queue);
  assert_int_equal(run_count, 1);
  assert_false(mr_event_is_ready(mr_execution_device_event(execution, 1)));
  mr_event_complete(next_end, mr_status_create(MR_INTERNAL, "the device fell over"));
  assert_error(mr_event_await(mr_execution_event(execution)), "step: the device fell over");
  assert_error(mr_event_await(mr_execution_device_event(execution, 1)), "fell over");
  mr_client_destroy(client);
}

static void *end_soon(void *event) {
  usleep(5000);
  mr_event_complete(event, mr_status_create(MR_INTERNAL, "the device fell over"));
  return NULL;
}

static void test_a_synchronous_call_waits_for_the_end_of_its_run(void) {
  mr_client *client = open_client(false);
  mr_executable *add = api_compile(client, api_add_program, (mr_compile_options){0});
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  next_end = api_event();
  pthread_t device;
  assert_int_equal(pthread_create(&device, NULL, end_soon, next_end), 0);
  assert_error(mr_execute(add, (mr_array *[]){x, x}, 2, &x, 1, NULL), "the device fell over");
  pthread_join(device, NULL);
  mr_client_destroy(client);
}

static void test_optional_entries_have_their_defaults(void) {
  mr_client *client = open_client(false);
  mr_executable *update = api_compile(client, api_update_program, (mr_compile_options){0});
  float x[] = {1, 2, 3, 4};
  assert_ok(mr_execute_on_host(update, (const void *[]){x, (float[]){0, 0, 0, 1}}, (void *[]){x}));
  assert_memory_equal(x, ((float[]){3, 4, 6, 8}), sizeof x);
  mr_allocator_statistics statistics = {.size = sizeof statistics};
  api_error(mr_memory_get_statistics(mr_client_default_memory(client), &statistics),
            MR_UNIMPLEMENTED, "no allocator statistics");
  mr_client_destroy(client);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_later_runs_are_submitted_before_earlier_ones_end),
      api_test(test_a_late_error_reaches_every_device_of_the_mesh),
      api_test(test_a_synchronous_call_waits_for_the_end_of_its_run),
      api_test(test_optional_entries_have_their_defaults),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
