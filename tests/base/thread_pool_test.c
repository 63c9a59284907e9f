#include "base/thread_pool.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/test.h"

enum { THREADS = 4, MOST_TASKS = 100 };

typedef struct tally {
  mr_thread_pool *pool;
  int runs[MOST_TASKS];
  atomic_int busy[THREADS];
  atomic_int faults;
} tally;

static void count_task(void *state, int64_t task, int thread) {
  tally *tally = state;
  if (atomic_fetch_add(&tally->busy[thread], 1) != 0) tally->faults++;
  tally->runs[task]++;
  if (task % 16 == 5) sched_yield();
  tally->busy[thread]--;
}

static bool runs_each_task_once(mr_thread_pool *pool, int task_count) {
  tally tally = {0};
  mr_parallel_for(pool, task_count, count_task, &tally);
  for (int i = 0; i < MOST_TASKS; i++)
    if (tally.runs[i] != (i < task_count)) return false;
  return tally.faults == 0;
}

static mr_thread_pool *create_pool(void) {
  mr_thread_pool *pool = NULL;
  assert_ok(mr_thread_pool_create(NULL, THREADS, &pool));
  return pool;
}

static void test_each_task_runs_once(void **state) {
  (void)state;
  mr_thread_pool *pool = create_pool();
  for (int count = 0; count <= MOST_TASKS; count++) {
    assert_true(runs_each_task_once(pool, count));
    assert_true(runs_each_task_once(NULL, count % 6));
  }
  mr_thread_pool_destroy(pool);
}

static void nest_task(void *state, int64_t task, int thread) {
  (void)thread;
  tally *outer = state;
  if (!runs_each_task_once(outer->pool, (int)task)) outer->faults++;
}

static void *call_repeatedly(void *state) {
  tally *outer = state;
  for (int i = 0; i < 20; i++) mr_parallel_for(outer->pool, 8, nest_task, outer);
  return NULL;
}

static void test_loops_nest_and_come_from_many_threads(void **state) {
  (void)state;
  tally outer = {.pool = create_pool()};
  pthread_t callers[3];
  for (int i = 0; i < 3; i++) pthread_create(&callers[i], NULL, call_repeatedly, &outer);
  for (int i = 0; i < 3; i++) pthread_join(callers[i], NULL);
  assert_int_equal(outer.faults, 0);
  mr_thread_pool_destroy(outer.pool);
}

typedef struct meeting {
  atomic_int arrived;
  atomic_int rounding_up;
} meeting;

// Ends only if all the threads take part.
static void meet_task(void *state, int64_t task, int thread) {
  (void)task;
  (void)thread;
  meeting *meeting = state;
  volatile float tiny = 1e-20F;
  if (1 + tiny > 1) meeting->rounding_up++;
  meeting->arrived++;
  while (meeting->arrived < THREADS) usleep(100);
}

static void test_sleeping_workers_wake_in_the_callers_float_mode(void **state) {
  (void)state;
  mr_thread_pool *pool = create_pool();
  for (int round = 0; round < 4; round++) {
    meeting meeting = {0};
    fesetround(round % 2 ? FE_UPWARD : FE_TONEAREST);
    mr_parallel_for(pool, THREADS, meet_task, &meeting);
    fesetround(FE_TONEAREST);
    assert_int_equal(meeting.rounding_up, round % 2 ? THREADS : 0);
    usleep(5000);
  }
  mr_thread_pool_destroy(pool);
}

static void test_a_forked_child_gets_new_workers(void **state) {
  (void)state;
#if defined(__SANITIZE_THREAD__)
  skip();  // ThreadSanitizer cannot start threads after a fork.
#endif
  mr_thread_pool *pool = create_pool();
  mr_parallel_for(pool, THREADS, meet_task, &(meeting){0});
  pid_t child = fork();
  if (child == 0) {
    mr_parallel_for(pool, THREADS, meet_task, &(meeting){0});
    bool is_right = runs_each_task_once(pool, MOST_TASKS);
    mr_thread_pool_destroy(pool);
    _exit(is_right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  assert_int_equal(status, 0);
  mr_thread_pool_destroy(pool);
}

static void test_thread_counts(void **state) {
  (void)state;
  mr_thread_pool *pool = NULL;
  assert_error(mr_thread_pool_create(NULL, -1, &pool), "thread count is -1");
  assert_ok(mr_thread_pool_create(NULL, 0, &pool));
  assert_int_equal(mr_thread_pool_size(pool), mr_default_thread_count());
  assert_in_range(mr_thread_pool_size(pool), 1, sysconf(_SC_NPROCESSORS_ONLN));
  mr_thread_pool_destroy(pool);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_each_task_runs_once),
      cmocka_unit_test(test_loops_nest_and_come_from_many_threads),
      cmocka_unit_test(test_sleeping_workers_wake_in_the_callers_float_mode),
      cmocka_unit_test(test_a_forked_child_gets_new_workers),
      cmocka_unit_test(test_thread_counts),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
