#include "cluster/waiting.h"

#include <sched.h>
#include <string.h>
#include <time.h>

#include "base/allocator.h"
#include "base/clock.h"
#include "cluster/faults.h"
#include "runtime/queue.h"
#include "runtime/watchdog.h"

enum {
  // MPI does not say whether a poll moved any data, but one that takes this long has.
  BUSY_POLL_NANOSECONDS = 10000,
  YIELD_NANOSECONDS = 300000,
  // A sleeper is late by at most this share of the time that it has waited.
  SLEEP_DIVISOR = 32,
  LONGEST_SLEEP_NANOSECONDS = 2000000,
};

typedef struct patience {
  mr_ranks *ranks;
  const atomic_int *stop;
  int64_t deadline;
  int64_t idle_since;
} patience;

static patience start_waiting(mr_ranks *ranks, const atomic_int *stop) {
  int64_t deadline = ranks->coordination ? INT64_MAX : mr_clock_after(ranks->timeout_seconds);
  return (patience){ranks, stop, deadline, mr_clock_now()};
}

static mr_status wait_a_moment(const patience *wait, int64_t now) {
  MR_TRY(mr_cluster_check(&wait->ranks->cluster));
  if (wait->stop) MR_TRY(mr_stop_status(wait->stop));
  if (now > wait->deadline) {
    return mr_status_create(MR_DEADLINE_EXCEEDED, "some rank did not answer within %g s",
                            wait->ranks->timeout_seconds);
  }
  int64_t idle = now - wait->idle_since;
  if (idle < YIELD_NANOSECONDS) {
    sched_yield();
  } else {
    long pause = (long)mr_min(idle / SLEEP_DIVISOR, LONGEST_SLEEP_NANOSECONDS);
    nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
  }
  return MR_OK;
}

static mr_status poll_until_done(mr_ranks *ranks, mr_request *request, const atomic_int *stop) {
  patience wait = start_waiting(ranks, stop);
  for (;;) {
    bool is_done = false;
    int64_t before = mr_clock_now();
    MR_TRY(mr_mpi_status(ranks, ranks->mpi->test(request, &is_done)));
    if (is_done) return MR_OK;
    int64_t now = mr_clock_now();
    // The first poll after a sleep is slow for its cold caches alone.
    if (now - before > BUSY_POLL_NANOSECONDS && mr_make_progress(ranks)) wait.idle_since = now;
    MR_TRY(wait_a_moment(&wait, now));
  }
}

mr_status mr_await_request(mr_ranks *ranks, mr_request *request, const atomic_int *stop) {
  mr_status status = poll_until_done(ranks, request, stop);
  if (status) ranks->is_abandoned = true;
  return status;
}

bool mr_make_progress(const mr_ranks *ranks) {
  int64_t before = mr_clock_now();
  ranks->mpi->progress(ranks->communicator);
  return mr_clock_now() - before > BUSY_POLL_NANOSECONDS;
}

typedef struct errand {
  const mr_mpi *mpi;
  int (*call)(const mr_mpi *mpi, void *state);
  int error;
  atomic_bool is_done;
  max_align_t state[];
} errand;

static void *run_errand(void *state) {
  errand *work = state;
  work->error = work->call(work->mpi, work->state);
  work->is_done = true;
  return NULL;
}

mr_status mr_await_call(mr_ranks *ranks, int (*call)(const mr_mpi *mpi, void *state), void *state,
                        size_t state_size, const atomic_int *stop) {
  errand *work = mr_allocate(NULL, sizeof *work + state_size);
  if (!work) return mr_status_out_of_memory();
  *work = (errand){ranks->mpi, call};
  if (state_size) memcpy(work->state, state, state_size);
  pthread_t thread;
  mr_status status = mr_start_thread(&thread, run_errand, work);
  if (status) {
    mr_deallocate(NULL, work);
    return status;
  }
  patience wait = start_waiting(ranks, stop);
  while (!status && !work->is_done) status = wait_a_moment(&wait, mr_clock_now());
  if (status) {
    ranks->is_abandoned = true;
    pthread_detach(thread);
    return status;
  }
  pthread_join(thread, NULL);
  if (state_size) memcpy(state, work->state, state_size);
  int error = work->error;
  mr_deallocate(NULL, work);
  return mr_mpi_status(ranks, error);
}
