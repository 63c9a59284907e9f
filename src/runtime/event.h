// Events, and the caller's context that travels with an error.
#ifndef MESHRUN_RUNTIME_EVENT_H
#define MESHRUN_RUNTIME_EVENT_H

#include <pthread.h>

#include "base/status.h"
#include "meshrun/event.h"
#include "runtime/references.h"

struct mr_event {
  atomic_int references;
  atomic_bool is_ready;
  const mr_allocator *allocator;
  mr_status status;  // Fixed once the event is ready, as is `cause`.
  mr_event *cause;   // The event in which the error arose, if that is another.
  void *context;     // Of the call that this event ends.
  mr_release_function release_context;
  pthread_mutex_t mutex;
  pthread_cond_t became_ready;
  struct mr_event_listener *first_listener;
  struct mr_event_listener *last_listener;
};

// NULL stands for work that ended well.
static inline bool mr_event_has_succeeded(const mr_event *event) {
  return !event || (atomic_load_explicit(&event->is_ready, memory_order_acquire) && !event->status);
}

// mr_event_complete, for an error that arose in the call that `cause` ends.
void mr_event_complete_for(mr_event *event, mr_status status, mr_event *cause);

// Completes `event` with the error of `failed`, which is ready.
void mr_event_propagate(mr_event *event, mr_event *failed);

// Completes `event` with `status`, or with the error of `source` if that failed. Takes all three.
void mr_event_finish_after(mr_event *event, mr_event *source, mr_status status);

// An event that is ready already. Takes `status`.
mr_status mr_event_create_ready(const mr_allocator *allocator, mr_status status,
                                mr_event **out_event);

// An event that is ready when both are, and fails as the first of them does. Any of the three may
// be NULL, for work that has ended well.
mr_status mr_event_join(mr_event *first, mr_event *second, mr_event **out_event);

#endif
