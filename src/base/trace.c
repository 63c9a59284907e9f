#include "base/trace.h"

atomic_uint mr_traced_categories;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static mr_trace_sink current_sink;
static void *current_state;

void mr_trace_submit(const mr_trace_batch *batch) {
  pthread_mutex_lock(&mutex);
  if (current_sink) current_sink(current_state, batch);
  pthread_mutex_unlock(&mutex);
}

void mr_trace_on_device(int64_t start, mr_trace_device device, mr_trace_category category,
                        const char *name, int64_t bytes) {
  if (!start) return;
  mr_trace_span span = {.start = start, .end = mr_clock_now(), .bytes = bytes};
  mr_trace_label label = {category, name};
  mr_trace_submit(&(mr_trace_batch){device, &label, 1, .spans = &span, .span_count = 1});
}

void mr_trace_on_host(int64_t start, mr_trace_category category, const char *name) {
  mr_trace_on_device(start, (mr_trace_device){0}, category, name, 0);
}

mr_activity mr_activity_begin(const char *name) {
  return (mr_activity){name, mr_trace_begin(MR_TRACE_ACTIVITY)};
}

void mr_activity_end(mr_activity activity) {
  mr_trace_on_host(activity.start, MR_TRACE_ACTIVITY, activity.name);
}

static void lock(void) {
  pthread_mutex_lock(&mutex);
}

static void unlock(void) {
  pthread_mutex_unlock(&mutex);
}

static void detach_and_unlock(void) {
  mr_traced_categories = 0;
  current_sink = NULL;
  current_state = NULL;
  unlock();
}

// A child process inherits neither the recording nor a held lock.
static void watch_for_forks(void) {
  pthread_atfork(lock, unlock, detach_and_unlock);
}

bool mr_trace_attach(mr_trace_sink sink, void *state, unsigned categories) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_for_forks);
  lock();
  bool is_free = !current_sink;
  if (is_free) {
    current_sink = sink;
    current_state = state;
    mr_traced_categories = categories;
  }
  unlock();
  return is_free;
}

void mr_trace_detach(const void *state) {
  lock();
  if (current_state == state) {
    detach_and_unlock();
  } else {
    unlock();
  }
}
