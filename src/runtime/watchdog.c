#include "runtime/watchdog.h"

#include <unistd.h>

#include "base/allocator.h"
#include "base/clock.h"
#include "base/macros.h"
#include "runtime/queue.h"

// Cancelling is a plain store, so that a signal handler may do it. Hence the polling.
enum { POLL_NANOSECONDS = 5000000 };

mr_status mr_cancellation_create(const mr_allocator *allocator,
                                 mr_cancellation **out_cancellation) {
  mr_cancellation *cancellation = mr_allocate(allocator, sizeof *cancellation);
  if (!cancellation) return mr_status_out_of_memory();
  *cancellation = (mr_cancellation){.references = 1, .allocator = allocator};
  *out_cancellation = cancellation;
  return MR_OK;
}

mr_cancellation *mr_cancellation_retain(mr_cancellation *cancellation) {
  if (cancellation) mr_reference_add(&cancellation->references);
  return cancellation;
}

void mr_cancellation_destroy(mr_cancellation *cancellation) {
  if (!cancellation || !mr_reference_drop(&cancellation->references)) return;
  mr_deallocate(cancellation->allocator, cancellation);
}

void mr_cancellation_cancel(mr_cancellation *cancellation) {
  cancellation->stop = MR_CANCELLED;
}

void mr_raise_stop(atomic_int *stop, mr_status_code reason) {
  int running = 0;
  atomic_compare_exchange_strong(stop, &running, (int)reason);
}

mr_status mr_stop_status(const atomic_int *stop) {
  switch (atomic_load(stop)) {
    case 0:
      return MR_OK;
    case MR_CANCELLED:
      return mr_status_create(MR_CANCELLED, "the call was cancelled");
    case MR_DEADLINE_EXCEEDED:
      return mr_status_create(MR_DEADLINE_EXCEEDED, "the call ran past its deadline");
    default:
      return mr_status_create(MR_ABORTED, "another device of the call failed");
  }
}

// Raises the flag if that is due, and returns when to look again.
static int64_t inspect(const mr_watch *watch, int64_t now) {
  if (watch->cancellation && watch->cancellation->stop) mr_raise_stop(watch->stop, MR_CANCELLED);
  if (now >= watch->deadline) mr_raise_stop(watch->stop, MR_DEADLINE_EXCEEDED);
  if (*watch->stop) return INT64_MAX;
  return watch->cancellation ? mr_min(watch->deadline, now + POLL_NANOSECONDS) : watch->deadline;
}

static void *keep_watch(void *state) {
  mr_watchdog *watchdog = state;
  pthread_mutex_lock(&watchdog->mutex);
  while (!watchdog->is_closing) {
    int64_t now = mr_clock_now();
    watchdog->wake_time = INT64_MAX;
    for (const mr_watch *watch = watchdog->watches; watch; watch = watch->next) {
      watchdog->wake_time = mr_min(watchdog->wake_time, inspect(watch, now));
    }
    mr_clock_wait_until(&watchdog->changed, &watchdog->mutex, watchdog->wake_time);
  }
  pthread_mutex_unlock(&watchdog->mutex);
  return NULL;
}

void mr_watchdog_initialize(mr_watchdog *watchdog) {
  *watchdog = (mr_watchdog){.mutex = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER,
                            .wake_time = INT64_MAX};
}

void mr_watchdog_finalize(mr_watchdog *watchdog) {
  if (watchdog->process != getpid()) return;
  pthread_mutex_lock(&watchdog->mutex);
  watchdog->is_closing = true;
  pthread_cond_signal(&watchdog->changed);
  pthread_mutex_unlock(&watchdog->mutex);
  pthread_join(watchdog->thread, NULL);
}

mr_status mr_watchdog_add(mr_watchdog *watchdog, mr_watch *watch) {
  int process = getpid();
  int started_in = watchdog->process;
  if (started_in != 0 && started_in != process) mr_watchdog_initialize(watchdog);

  pthread_mutex_lock(&watchdog->mutex);
  mr_status status =
      watchdog->process ? MR_OK : mr_start_thread(&watchdog->thread, keep_watch, watchdog);
  if (!status) {
    watchdog->process = process;
    watch->next = watchdog->watches;
    if (watch->next) watch->next->link = &watch->next;
    watch->link = &watchdog->watches;
    watchdog->watches = watch;
    if (inspect(watch, mr_clock_now()) < watchdog->wake_time) {
      pthread_cond_signal(&watchdog->changed);
    }
  }
  pthread_mutex_unlock(&watchdog->mutex);
  return status;
}

void mr_watchdog_remove(mr_watchdog *watchdog, mr_watch *watch) {
  pthread_mutex_lock(&watchdog->mutex);
  if (watch->link) {
    *watch->link = watch->next;
    if (watch->next) watch->next->link = watch->link;
    watch->link = NULL;
  }
  pthread_mutex_unlock(&watchdog->mutex);
}
