#include "runtime/queue.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "base/allocator.h"
#include "base/waiter.h"

struct mr_queue {
  const mr_allocator *allocator;
  atomic_int process;  // In which the thread was started, or 0.
  pthread_t thread;
  pthread_mutex_t mutex;
  pthread_cond_t has_work;
  pthread_cond_t became_idle;
  _Atomic(mr_job *) first;
  mr_job *last;
  bool is_busy;
  bool is_closing;
  bool frees_itself;
};

static atomic_int running_job_count;

// A job goes on for a moment after its results are ready. A lock that it held at a fork would stay
// locked in the child, so a fork gives the jobs that moment.
static void let_jobs_end(void) {
  enum { NAP_MICROSECONDS = 100, MOST_NAPS = 200 };
  for (int i = 0; i < MOST_NAPS && running_job_count > 0; i++) usleep(NAP_MICROSECONDS);
}

static void forget_jobs(void) {
  running_job_count = 0;
}

static void watch_forks(void) {
  pthread_atfork(let_jobs_end, NULL, forget_jobs);
}

mr_status mr_start_thread(pthread_t *out_thread, void *(*body)(void *state), void *state) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  // A fault must still reach the process's handler, which may be the only one to report it.
  const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&all, faults[i]);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = pthread_create(out_thread, NULL, body, state);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (!error) return MR_OK;
  return mr_status_create(MR_RESOURCE_EXHAUSTED, "cannot start a thread: %s", strerror(error));
}

static void reset(mr_queue *queue, const mr_allocator *allocator) {
  *queue = (mr_queue){.allocator = allocator,
                      .mutex = PTHREAD_MUTEX_INITIALIZER,
                      .has_work = PTHREAD_COND_INITIALIZER,
                      .became_idle = PTHREAD_COND_INITIALIZER};
}

mr_queue *mr_queue_create(const mr_allocator *allocator) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  mr_queue *queue = mr_allocate(allocator, sizeof *queue);
  if (queue) reset(queue, allocator);
  return queue;
}

// The next job often follows at once, and would have to wait for a sleeper to wake.
static void linger(mr_queue *queue) {
  pthread_mutex_unlock(&queue->mutex);
  mr_waiter waiter = {MR_WAITER_SPINS};
  while (!queue->first && mr_wait_briefly(&waiter)) continue;
  pthread_mutex_lock(&queue->mutex);
}

static void *work(void *state) {
  mr_queue *queue = state;
  pthread_mutex_lock(&queue->mutex);
  while (queue->first || !queue->is_closing) {
    mr_job *job = queue->first;
    if (!job) {
      pthread_cond_wait(&queue->has_work, &queue->mutex);
      continue;
    }
    queue->first = job->next;
    queue->is_busy = true;
    pthread_mutex_unlock(&queue->mutex);
    running_job_count++;
    job->run(job);
    running_job_count--;
    pthread_mutex_lock(&queue->mutex);
    queue->is_busy = false;
    if (queue->first) continue;
    pthread_cond_broadcast(&queue->became_idle);
    if (!queue->is_closing) linger(queue);
  }
  bool frees_itself = queue->frees_itself;
  pthread_mutex_unlock(&queue->mutex);
  if (frees_itself) mr_deallocate(queue->allocator, queue);
  return NULL;
}

static bool has_thread(const mr_queue *queue) {
  return queue->process != 0 && queue->process == getpid();
}

mr_status mr_queue_start(mr_queue *queue) {
  int started_in = queue->process;
  int process = getpid();
  if (started_in == process) return MR_OK;
  // A fork leaves the parent's thread and its jobs behind, and perhaps the mutex locked.
  if (started_in != 0) reset(queue, queue->allocator);

  mr_status status = MR_OK;
  pthread_mutex_lock(&queue->mutex);
  if (queue->process == 0) {
    status = mr_start_thread(&queue->thread, work, queue);
    if (!status) queue->process = process;
  }
  pthread_mutex_unlock(&queue->mutex);
  return status;
}

void mr_queue_submit(mr_queue *queue, mr_job *job) {
  job->next = NULL;
  pthread_mutex_lock(&queue->mutex);
  if (queue->first) {
    queue->last->next = job;
  } else {
    queue->first = job;
  }
  queue->last = job;
  pthread_cond_signal(&queue->has_work);
  pthread_mutex_unlock(&queue->mutex);
}

void mr_queue_drain(mr_queue *queue) {
  if (!queue || !has_thread(queue) || pthread_equal(queue->thread, pthread_self())) return;
  pthread_mutex_lock(&queue->mutex);
  while (queue->first || queue->is_busy) pthread_cond_wait(&queue->became_idle, &queue->mutex);
  pthread_mutex_unlock(&queue->mutex);
}

void mr_queue_destroy(mr_queue *queue) {
  if (!queue) return;
  if (has_thread(queue)) {
    bool is_own_thread = pthread_equal(queue->thread, pthread_self());
    pthread_mutex_lock(&queue->mutex);
    queue->is_closing = true;
    queue->frees_itself = is_own_thread;
    pthread_cond_signal(&queue->has_work);
    pthread_mutex_unlock(&queue->mutex);
    if (is_own_thread) {
      pthread_detach(queue->thread);
      return;
    }
    pthread_join(queue->thread, NULL);
  }
  mr_deallocate(queue->allocator, queue);
}
