#include "cluster/waiting.h"

#include <sched.h>
#include <string.h>
#include <time.h>

#include "base/allocator.h"
#include "base/clock.h"
#include "cluster/faults.h"
#include "cluster/stalls.h"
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
  mr_wait wait;
  int64_t deadline;
  int64_t idle_since;
  int64_t inspected_at;  // For a stall.
  int rank_ahead;        // As found then, or -1.
} patience;

static patience start_waiting(mr_ranks *ranks, mr_wait wait) {
  int64_t deadline = ranks->coordination ? INT64_MAX : mr_clock_after(ranks->timeout_seconds);
  int64_t now = mr_clock_now();
  return (patience){ranks, wait, deadline, now, now, -1};
}

// What a rank sent before it went on may still be on its way, so it must be seen ahead twice.
static mr_status inspect_stall(patience *self, int64_t now) {
  const mr_ranks *ranks = self->ranks;
  double seconds = (double)(now - self->inspected_at) * 1e-9;
  if (!ranks->coordination || seconds < ranks->loss_seconds / 3) return MR_OK;
  self->inspected_at = now;
  if (self->rank_ahead >= 0) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "mismatched collectives: rank %d waits for rank %d, which has ended "
                            "its program; do their inputs differ?",
                            mr_own_rank(ranks), self->rank_ahead);
  }
  if (self->wait.peer_count) {
    self->rank_ahead = mr_find_rank_ahead(ranks, self->wait.peers, self->wait.peer_count);
  } else {
    mr_announce_turn(ranks);
  }
  return MR_OK;
}

static mr_status wait_a_moment(patience *self, int64_t now) {
  MR_TRY(mr_cluster_check(&self->ranks->cluster));
  if (self->wait.stop) MR_TRY(mr_stop_status(self->wait.stop));
  if (now > self->deadline) {
    return mr_status_create(MR_DEADLINE_EXCEEDED, "some rank did not answer within %g s",
                            self->ranks->timeout_seconds);
  }
  MR_TRY(inspect_stall(self, now));
  int64_t idle = now - self->idle_since;
  if (idle < YIELD_NANOSECONDS) {
    sched_yield();
  } else {
    long pause = (long)mr_min(idle / SLEEP_DIVISOR, LONGEST_SLEEP_NANOSECONDS);
    nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
  }
  return MR_OK;
}

static mr_status poll_until_done(mr_ranks *ranks, mr_request *request, mr_wait wait) {
  patience self = start_waiting(ranks, wait);
  for (;;) {
    bool is_done = false;
    int64_t before = mr_clock_now();
    MR_TRY(mr_mpi_status(ranks, ranks->mpi->test(request, &is_done)));
    if (is_done) return MR_OK;
    int64_t now = mr_clock_now();
    // The first poll after a sleep is slow for its cold caches alone.
    if (now - before > BUSY_POLL_NANOSECONDS && mr_make_progress(ranks)) self.idle_since = now;
    MR_TRY(wait_a_moment(&self, now));
  }
}

mr_status mr_await_request(mr_ranks *ranks, mr_request *request, mr_wait wait) {
  mr_status status = poll_until_done(ranks, request, wait);
  if (status) ranks->is_abandoned = true;
  return status;
}

bool mr_make_progress(const mr_ranks *ranks) {
  if (!ranks->progress) return false;  // There is no communicator yet.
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
                        size_t state_size, mr_wait wait) {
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
  patience self = start_waiting(ranks, wait);
  while (!status && !work->is_done) status = wait_a_moment(&self, mr_clock_now());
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
