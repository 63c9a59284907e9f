// A thread that does jobs one after another. It starts with the first job, and again after a fork.
#ifndef MESHRUN_RUNTIME_QUEUE_H
#define MESHRUN_RUNTIME_QUEUE_H

#include <pthread.h>

#include "base/status.h"
#include "meshrun/allocator.h"

typedef struct mr_queue mr_queue;

// The first member of whatever describes the work. The queue forgets it before calling `run`.
typedef struct mr_job {
  void (*run)(struct mr_job *job);
  struct mr_job *next;
} mr_job;

// NULL without memory.
mr_queue *mr_queue_create(const mr_allocator *allocator);

// Does the remaining jobs first. Accepts NULL. One of the queue's own jobs may call it.
void mr_queue_destroy(mr_queue *queue);

// Starts the thread if need be. After this, mr_queue_submit cannot fail.
mr_status mr_queue_start(mr_queue *queue);
void mr_queue_submit(mr_queue *queue, mr_job *job);

// Waits until the queue is idle, unless one of its own jobs asks.
void mr_queue_drain(mr_queue *queue);

// Starts a thread that takes none of the process's signals.
mr_status mr_start_thread(pthread_t *out_thread, void *(*body)(void *state), void *state);

#endif
