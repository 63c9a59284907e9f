#include "cluster/progress.h"

#include "base/allocator.h"
#include "base/clock.h"
#include "cluster/waiting.h"
#include "runtime/queue.h"

// Each poll takes a core from the program for some microseconds.
#define POLL_SECONDS 0.002

typedef struct mr_progress {
  const mr_ranks *ranks;
  pthread_t thread;
  atomic_int transfer_count;
  atomic_bool is_idle;
  atomic_bool is_closing;
  pthread_mutex_t mutex;
  pthread_cond_t changed;
} progress;

static bool has_work(const progress *self) {
  return self->transfer_count > 0 && !self->ranks->error && !self->is_closing;
}

static void *keep_polling(void *state) {
  progress *self = state;
  pthread_mutex_lock(&self->mutex);
  while (!self->is_closing) {
    self->is_idle = true;
    if (!has_work(self)) pthread_cond_wait(&self->changed, &self->mutex);
    self->is_idle = false;
    if (self->is_closing) break;
    mr_clock_wait_until(&self->changed, &self->mutex, mr_clock_after(POLL_SECONDS));
    pthread_mutex_unlock(&self->mutex);
    while (has_work(self) && mr_make_progress(self->ranks)) continue;
    pthread_mutex_lock(&self->mutex);
  }
  pthread_mutex_unlock(&self->mutex);
  return NULL;
}

static void wake(progress *self) {
  pthread_mutex_lock(&self->mutex);
  pthread_cond_signal(&self->changed);
  pthread_mutex_unlock(&self->mutex);
}

mr_status mr_progress_start(mr_ranks *ranks) {
  progress *self = mr_allocate(NULL, sizeof *self);
  if (!self) return mr_status_out_of_memory();
  *self = (progress){
      .ranks = ranks, .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
  mr_status status = mr_start_thread(&self->thread, keep_polling, self);
  if (status) {
    mr_deallocate(NULL, self);
    return status;
  }
  ranks->progress = self;
  return MR_OK;
}

void mr_progress_stop(mr_ranks *ranks) {
  progress *self = ranks->progress;
  if (!self) return;
  self->is_closing = true;
  wake(self);
  pthread_join(self->thread, NULL);
  mr_deallocate(NULL, self);
  ranks->progress = NULL;
}

void mr_progress_count(const mr_ranks *ranks, int change) {
  progress *self = ranks->progress;
  self->transfer_count += change;
  if (change > 0 && self->is_idle) wake(self);
}
