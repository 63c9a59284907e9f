#include "runtime/event.h"

#include "base/allocator.h"
#include "base/clock.h"

typedef struct mr_event_listener {
  struct mr_event_listener *next;
  mr_event_callback callback;
  void *state;
} listener;

mr_status mr_event_create(const mr_allocator *allocator, mr_event **out_event) {
  mr_event *event = mr_allocate(allocator, sizeof *event);
  if (!event) return mr_status_out_of_memory();
  *event = (mr_event){.references = 1,
                      .allocator = allocator,
                      .mutex = PTHREAD_MUTEX_INITIALIZER,
                      .became_ready = PTHREAD_COND_INITIALIZER};
  *out_event = event;
  return MR_OK;
}

void mr_event_finish_after(mr_event *event, mr_event *source, mr_status status) {
  if (mr_event_has_succeeded(source)) {
    mr_event_complete(event, status);
  } else {
    mr_status_destroy(status);
    mr_event_propagate(event, source);
  }
  mr_event_release(source);
  mr_event_release(event);
}

mr_status mr_event_create_ready(const mr_allocator *allocator, mr_status status,
                                mr_event **out_event) {
  mr_status creation = mr_event_create(allocator, out_event);
  if (creation) {
    mr_status_destroy(status);
    return creation;
  }
  (*out_event)->status = status;
  (*out_event)->is_ready = true;
  return MR_OK;
}

mr_event *mr_event_retain(mr_event *event) {
  if (event) mr_reference_add(&event->references);
  return event;
}

static void notify(mr_event *event, listener *first) {
  for (listener *current = first, *next = NULL; current; current = next) {
    next = current->next;
    current->callback(current->state, event->status);
    mr_deallocate(event->allocator, current);
  }
}

void mr_event_release(mr_event *event) {
  if (!event || !mr_reference_drop(&event->references)) return;
  if (event->first_listener) {
    event->status = mr_status_create(MR_CANCELLED, "the event was released before it was complete");
    notify(event, event->first_listener);
  }
  if (event->release_context) event->release_context(event->context);
  mr_event_release(event->cause);
  mr_status_destroy(event->status);
  pthread_mutex_destroy(&event->mutex);
  pthread_cond_destroy(&event->became_ready);
  mr_deallocate(event->allocator, event);
}

void mr_event_complete_for(mr_event *event, mr_status status, mr_event *cause) {
  // A waiter or a callback may drop what was the last other reference.
  mr_event_retain(event);
  pthread_mutex_lock(&event->mutex);
  listener *listeners = event->first_listener;
  event->first_listener = NULL;
  if (event->is_ready) {
    mr_status_destroy(status);
  } else {
    event->status = status;
    event->cause = status ? mr_event_retain(cause) : NULL;
    atomic_store_explicit(&event->is_ready, true, memory_order_release);
    pthread_cond_broadcast(&event->became_ready);
  }
  pthread_mutex_unlock(&event->mutex);
  notify(event, listeners);
  mr_event_release(event);
}

void mr_event_complete(mr_event *event, mr_status status) {
  mr_event_complete_for(event, status, NULL);
}

void mr_event_propagate(mr_event *event, mr_event *failed) {
  mr_event_complete_for(event, mr_status_clone(failed->status),
                        failed->cause ? failed->cause : failed);
}

bool mr_event_is_ready(const mr_event *event) {
  return atomic_load_explicit(&event->is_ready, memory_order_acquire);
}

mr_status mr_event_await(mr_event *event) {
  if (!mr_event_is_ready(event)) {
    pthread_mutex_lock(&event->mutex);
    while (!event->is_ready) pthread_cond_wait(&event->became_ready, &event->mutex);
    pthread_mutex_unlock(&event->mutex);
  }
  return mr_status_clone(event->status);
}

bool mr_event_wait_for(mr_event *event, double seconds) {
  if (mr_event_is_ready(event)) return true;
  int64_t deadline = mr_clock_after(seconds);
  pthread_mutex_lock(&event->mutex);
  bool has_time = true;
  while (!event->is_ready && has_time) {
    has_time = mr_clock_wait_until(&event->became_ready, &event->mutex, deadline);
  }
  pthread_mutex_unlock(&event->mutex);
  return mr_event_is_ready(event);
}

mr_status mr_event_on_ready(mr_event *event, mr_event_callback callback, void *state) {
  listener *added = mr_allocate(event->allocator, sizeof *added);
  if (!added) return mr_status_out_of_memory();
  *added = (listener){.callback = callback, .state = state};

  pthread_mutex_lock(&event->mutex);
  bool is_ready = event->is_ready;
  if (!is_ready) {
    *(event->first_listener ? &event->last_listener->next : &event->first_listener) = added;
    event->last_listener = added;
  }
  pthread_mutex_unlock(&event->mutex);
  if (is_ready) {
    mr_event_retain(event);
    notify(event, added);
    mr_event_release(event);
  }
  return MR_OK;
}

void *mr_event_error_context(const mr_event *event) {
  if (!mr_event_is_ready(event) || !event->status) return NULL;
  return event->cause ? event->cause->context : event->context;
}

typedef struct junction {
  atomic_int pending;  // The parts, and whoever is setting it up.
  mr_event *parts[2];
  mr_event *joined;
} junction;

static void arrive(void *state, mr_status status) {
  (void)status;
  junction *join = state;
  if (--join->pending > 0) return;
  junction done = {0, {join->parts[0], join->parts[1]}, join->joined};
  mr_deallocate(done.joined->allocator, join);
  for (int i = 0; i < 2; i++) {
    if (mr_event_is_ready(done.parts[i]) && done.parts[i]->status) {
      mr_event_propagate(done.joined, done.parts[i]);
    }
    mr_event_release(done.parts[i]);
  }
  mr_event_complete(done.joined, MR_OK);
  mr_event_release(done.joined);
}

mr_status mr_event_join(mr_event *first, mr_event *second, mr_event **out_event) {
  if (first == second || mr_event_has_succeeded(first) || mr_event_has_succeeded(second)) {
    *out_event = mr_event_retain(second && mr_event_has_succeeded(first) ? second : first);
    return MR_OK;
  }
  mr_event *joined = NULL;
  MR_TRY(mr_event_create(first->allocator, &joined));
  junction *join = mr_allocate(first->allocator, sizeof *join);
  if (!join) {
    mr_event_release(joined);
    return mr_status_out_of_memory();
  }
  *join = (junction){3, {mr_event_retain(first), mr_event_retain(second)}, mr_event_retain(joined)};
  for (int i = 0; i < 2; i++) {
    mr_status status = mr_event_on_ready(join->parts[i], arrive, join);
    if (!status) continue;
    mr_event_complete(joined, status);
    join->pending--;
  }
  arrive(join, MR_OK);
  *out_event = joined;
  return MR_OK;
}
