// Stopping calls. Running code polls one flag, which holds the status code with which to end.
// That is a cancellation's own flag where nothing else can stop the call. Otherwise it is the
// call's, and the client's watchdog thread raises it for the cancellation or the deadline.
#ifndef MESHRUN_RUNTIME_WATCHDOG_H
#define MESHRUN_RUNTIME_WATCHDOG_H

#include <pthread.h>

#include "meshrun/execute.h"
#include "runtime/references.h"

struct mr_cancellation {
  atomic_int stop;
  atomic_int references;
  const mr_allocator *allocator;
};

// Accepts NULL. mr_cancellation_destroy undoes it.
mr_cancellation *mr_cancellation_retain(mr_cancellation *cancellation);

typedef struct mr_watch {
  atomic_int *stop;
  const mr_cancellation *cancellation;  // Or NULL.
  int64_t deadline;                     // By mr_clock_now, or INT64_MAX.
  struct mr_watch *next;
  struct mr_watch **link;  // NULL unless it is being watched.
} mr_watch;

// Start one with mr_watchdog_initialize.
typedef struct mr_watchdog {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  pthread_t thread;
  atomic_int process;  // In which the thread was started, or 0.
  bool is_closing;
  int64_t wake_time;
  mr_watch *watches;
} mr_watchdog;

void mr_watchdog_initialize(mr_watchdog *watchdog);
void mr_watchdog_finalize(mr_watchdog *watchdog);

mr_status mr_watchdog_add(mr_watchdog *watchdog, mr_watch *watch);
void mr_watchdog_remove(mr_watchdog *watchdog, mr_watch *watch);

// Only the first reason to stop counts.
void mr_raise_stop(atomic_int *stop, mr_status_code reason);

// MR_OK unless the flag is raised.
mr_status mr_stop_status(const atomic_int *stop);

#endif
