// The coordination service, with a thread for each process.
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/bytes.h"
#include "support/api.h"

enum { COUNT = 3, PATIENCE = 120 };

typedef struct process {
  mr_coordination_options options;
  mr_coordination *client;
  pthread_t thread;
  mr_status (*work)(struct process *self);
  mr_status status;
  mr_blob value;
  atomic_int reported_loss;
} process;

typedef struct job {
  mr_coordination_service *service;
  process processes[COUNT];
} job;

static void *run_work(void *state) {
  process *self = state;
  self->status = self->work(self);
  return NULL;
}

static void begin(process *self, mr_status (*work)(process *self)) {
  self->work = work;
  assert_int_equal(pthread_create(&self->thread, NULL, run_work, self), 0);
}

static mr_status finish(process *self) {
  pthread_join(self->thread, NULL);
  return self->status;
}

static void run_on_all(job *all, mr_status (*work)(process *self)) {
  for (int i = 0; i < COUNT; i++) begin(&all->processes[i], work);
  for (int i = 0; i < COUNT; i++) assert_ok(finish(&all->processes[i]));
}

static mr_status join(process *self) {
  return mr_coordination_connect(&self->options, &self->client);
}

static mr_status meet(process *self) {
  return mr_coordination_barrier(self->client, "step", NULL, 0, PATIENCE);
}

static mr_status shut_down(process *self) {
  return mr_coordination_shut_down(self->client);
}

static mr_status await_key(process *self) {
  return mr_coordination_get(self->client, "late", PATIENCE, &self->value);
}

static void record_loss(void *state, int process_id, mr_status error) {
  (void)error;
  ((process *)state)->reported_loss = process_id;
}

static void end_job(void *state) {
  job *all = state;
  for (int i = 0; i < COUNT; i++) {
    mr_coordination_destroy(all->processes[i].client);
    mr_blob_destroy(&all->processes[i].value);
  }
  mr_coordination_service_stop(all->service);
}

static job *start_service(const char *address) {
  job *all = MR_NEW(api_arena(), job);
  mr_arena_defer(api_arena(), end_job, all);
  mr_coordination_service_options options = {sizeof options, address, .process_count = COUNT};
  assert_ok(mr_coordination_service_start(&options, &all->service));
  for (int i = 0; i < COUNT; i++) {
    process *each = &all->processes[i];
    each->reported_loss = -1;
    each->options = (mr_coordination_options){sizeof each->options,
                                              mr_coordination_service_address(all->service),
                                              mr_coordination_service_token(all->service),
                                              .process_id = i,
                                              .process_count = COUNT,
                                              .on_loss = record_loss,
                                              .loss_state = each};
  }
  return all;
}

static job *start_job(const char *address) {
  job *all = start_service(address);
  run_on_all(all, join);
  return all;
}

static void processes_meet_and_shut_down_on_each_transport(void) {
  const char *socket = mr_arena_format(api_arena(), "ipc://%s/socket", api_directory());
  const char *addresses[] = {NULL, "localhost:0", "tls+tcp://127.0.0.1:0", socket};
  for (size_t i = 0; i < MR_COUNT_OF(addresses); i++) {
    job *all = start_job(addresses[i]);
    for (int round = 0; round < 3; round++) run_on_all(all, meet);
    run_on_all(all, shut_down);
    mr_coordination_destroy(all->processes[2].client);
    all->processes[2].client = NULL;
    api_error(meet(&all->processes[0]), MR_FAILED_PRECONDITION, "have shut down");
    assert_int_equal(all->processes[0].reported_loss, -1);
  }
}

static void the_service_and_its_processes_describe_themselves(void) {
  job *all = start_job("localhost:0");
  int port = mr_coordination_service_port(all->service);
  const char *address = mr_coordination_service_address(all->service);
  assert_true(port > 0);
  assert_non_null(strstr(address, mr_arena_format(api_arena(), ":%d", port)));
  for (int i = 0; i < COUNT; i++) {
    assert_int_equal(mr_coordination_process_id(all->processes[i].client), i);
    assert_int_equal(mr_coordination_process_count(all->processes[i].client), COUNT);
  }
}

static void append_entry(void *state, const char *key, const void *value, size_t size) {
  mr_write_format(state, "%s=%.*s;", key, (int)size, (const char *)value);
}

static const char *list(mr_coordination *client, const char *prefix) {
  mr_writer text = {api_arena()};
  assert_ok(mr_coordination_list(client, prefix, append_entry, &text));
  return mr_writer_text(&text);
}

static void the_store_is_shared(void) {
  process *processes = start_job(NULL)->processes;
  mr_coordination *first = processes[0].client;
  mr_coordination *second = processes[1].client;
  begin(&processes[2], await_key);
  assert_ok(mr_coordination_set(first, "a/1", "x", 1, false));
  assert_ok(mr_coordination_set(second, "a/2", NULL, 0, false));
  api_error(mr_coordination_set(second, "a/1", "y", 1, false), MR_ALREADY_EXISTS, "'a/1'");
  assert_string_equal(list(second, "a/"), "a/1=x;a/2=;");
  assert_ok(mr_coordination_set(second, "a/1", "z", 1, true));
  assert_ok(mr_coordination_set(first, "late", "one\0two", 7, false));
  assert_ok(finish(&processes[2]));
  assert_int_equal(processes[2].value.size, 7);
  assert_memory_equal(processes[2].value.data, "one\0two", 7);

  assert_ok(mr_coordination_delete(first, "a"));
  assert_string_equal(list(first, ""), "a/2=;a/1=z;late=one;");
  assert_ok(mr_coordination_delete(first, "a/"));
  assert_string_equal(list(second, ""), "late=one;");
  mr_blob value;
  api_error(mr_coordination_get(first, "a/1", 0, &value), MR_NOT_FOUND, "'a/1' is not set");
  api_error(mr_coordination_get(first, "a/1", 0.01, &value), MR_DEADLINE_EXCEEDED, "in time");
}

static mr_status meet_in_a_pair(process *self) {
  return mr_coordination_barrier(self->client, "pair", (int[]){2, 0}, 2, PATIENCE);
}

static void a_barrier_names_who_is_missing(void) {
  process *processes = start_job(NULL)->processes;
  mr_coordination *second = processes[1].client;
  api_error(mr_coordination_barrier(second, "step", NULL, 0, 0.01), MR_DEADLINE_EXCEEDED,
            "processes 0, 2 did not reach the barrier 'step' in time");
  api_error(meet_in_a_pair(&processes[1]), MR_INVALID_ARGUMENT, "leaves out process 1");
  api_error(mr_coordination_barrier(second, "x", (int[]){1, 3}, 2, 1), MR_INVALID_ARGUMENT,
            "names process 3");
  begin(&processes[0], meet_in_a_pair);
  assert_ok(meet_in_a_pair(&processes[2]));
  assert_ok(finish(&processes[0]));
}

static void a_lost_process_fails_every_wait(void) {
  process *processes = start_job(NULL)->processes;
  begin(&processes[0], meet);
  begin(&processes[2], await_key);
  mr_coordination_destroy(processes[1].client);
  processes[1].client = NULL;
  for (int i = 0; i < COUNT; i += 2) {
    api_error(finish(&processes[i]), MR_UNAVAILABLE, "process 1 is lost");
    api_error(shut_down(&processes[i]), MR_UNAVAILABLE, "process 1 is lost");
    api_error(mr_coordination_check(processes[i].client), MR_UNAVAILABLE, "process 1 is lost");
    assert_int_equal(mr_coordination_lost_process(processes[i].client), 1);
    assert_int_equal(processes[i].reported_loss, 1);
  }
}

static void a_report_reaches_the_others(void) {
  process *processes = start_job(NULL)->processes;
  begin(&processes[0], meet);
  mr_status error = mr_status_create(MR_ABORTED, "no disk");
  assert_ok(mr_coordination_report(processes[2].client, error));
  mr_status_destroy(error);
  api_error(finish(&processes[0]), MR_ABORTED, "process 2 failed: no disk");
}

static void a_stopped_service_counts_as_process_0(void) {
  job *all = start_job(NULL);
  begin(&all->processes[1], meet);
  mr_coordination_service_stop(all->service);
  all->service = NULL;
  api_error(finish(&all->processes[1]), MR_UNAVAILABLE, "process 0");
  assert_int_equal(all->processes[1].reported_loss, 0);
}

static void bad_joins_harm_no_other(void) {
  job *all = start_service(NULL);
  process stranger = {all->processes[0].options};
  stranger.options.token = "another";
  api_error(join(&stranger), MR_UNAUTHENTICATED, "the token is wrong");
  stranger.options = all->processes[0].options;
  stranger.options.process_count = 4;
  api_error(join(&stranger), MR_INVALID_ARGUMENT, "has 3 processes, not 4");
  run_on_all(all, join);
  stranger.options = all->processes[1].options;
  api_error(join(&stranger), MR_ALREADY_EXISTS, "process 1 has joined already");
  run_on_all(all, meet);
}

static void joining_has_a_time_out(void) {
  process *alone = &start_service(NULL)->processes[1];
  alone->options.connect_seconds = 1;
  api_error(join(alone), MR_DEADLINE_EXCEEDED, "processes 0, 2 did not reach the start");
  alone->options.address = mr_arena_format(api_arena(), "ipc://%s/nobody", api_directory());
  alone->options.connect_seconds = 0.02;
  api_error(join(alone), MR_DEADLINE_EXCEEDED, "nothing answered");
}

static void process_0_can_run_the_service(void) {
  job *all = start_service(NULL);
  const char *address = mr_arena_format(api_arena(), "ipc://%s/socket", api_directory());
  mr_coordination_service_options service = {sizeof service};
  for (int i = 0; i < COUNT; i++) {
    all->processes[i].options.address = address;
    all->processes[i].options.service = &service;
  }
  run_on_all(all, join);
  run_on_all(all, shut_down);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(processes_meet_and_shut_down_on_each_transport),
      api_test(the_service_and_its_processes_describe_themselves),
      api_test(the_store_is_shared),
      api_test(a_barrier_names_who_is_missing),
      api_test(a_lost_process_fails_every_wait),
      api_test(a_report_reaches_the_others),
      api_test(a_stopped_service_counts_as_process_0),
      api_test(bad_joins_harm_no_other),
      api_test(joining_has_a_time_out),
      api_test(process_0_can_run_the_service),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
