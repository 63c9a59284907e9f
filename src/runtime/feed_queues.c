#include "runtime/feed_queues.h"

#include <string.h>

#include "base/allocator.h"
#include "base/clock.h"
#include "runtime/client.h"
#include "runtime/types.h"

// Stopping sets a flag, maybe in a signal handler, and so wakes nobody.
#define STOP_POLL_SECONDS 0.005

typedef struct tensor {
  struct tensor *next;
  mr_array_type type;
  char *data;
  int64_t dimensions[];
} tensor;

typedef struct tensor_queue {
  tensor *first;
  tensor *last;
} tensor_queue;

struct mr_feeds {
  const mr_allocator *allocator;
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  tensor_queue in;
  tensor_queue out;
  bool has_ended;
};

// NULL if the queue is empty.
static tensor *pop(tensor_queue *queue) {
  tensor *oldest = queue->first;
  if (oldest) queue->first = oldest->next;
  return oldest;
}

static mr_status push(mr_feeds *feeds, tensor_queue *queue, mr_array_type type, const void *data) {
  size_t size = mr_array_type_size(type);
  size_t header = sizeof(tensor) + (size_t)type.rank * sizeof(int64_t);
  tensor *item = mr_allocate_buffer(feeds->allocator, header + size);
  if (!item) return mr_status_out_of_memory();
  item->next = NULL;
  item->type = mr_array_type_copy(type, item->dimensions);
  item->data = (char *)item + header;
  if (size) memcpy(item->data, data, size);
  pthread_mutex_lock(&feeds->mutex);
  *(queue->first ? &queue->last->next : &queue->first) = item;
  queue->last = item;
  pthread_cond_broadcast(&feeds->changed);
  pthread_mutex_unlock(&feeds->mutex);
  return MR_OK;
}

void mr_feeds_reset(void *state) {
  mr_feeds *feeds = state;
  pthread_mutex_lock(&feeds->mutex);
  while (feeds->in.first) mr_deallocate(feeds->allocator, pop(&feeds->in));
  while (feeds->out.first) mr_deallocate(feeds->allocator, pop(&feeds->out));
  feeds->has_ended = false;
  pthread_mutex_unlock(&feeds->mutex);
}

mr_feeds *mr_feeds_create(mr_arena *arena) {
  mr_feeds *feeds = MR_NEW(arena, mr_feeds);
  *feeds =
      (mr_feeds){mr_arena_allocator(arena), PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
  mr_arena_defer(arena, mr_feeds_reset, feeds);
  return feeds;
}

// Under the mutex. A tensor of the wrong type is dropped, so that it cannot block the queue.
static mr_status take(mr_feeds *feeds, const mr_call_buffer *result, const atomic_int *stop) {
  while (!feeds->in.first) {
    if (feeds->has_ended) return mr_status_create(MR_OUT_OF_RANGE, "the infeed has ended");
    MR_TRY(mr_stop_status(stop));
    mr_clock_wait_until(&feeds->changed, &feeds->mutex, mr_clock_after(STOP_POLL_SECONDS));
  }
  tensor *item = pop(&feeds->in);
  size_t size = mr_array_type_size(result->type);
  mr_status status = MR_OK;
  if (!mr_same_array_type(item->type, result->type)) {
    status = mr_status_create(MR_INVALID_ARGUMENT, "expected %s, but the infeed has %s",
                              MR_TYPE_TEXT(result->type), MR_TYPE_TEXT(item->type));
  } else if (size) {
    memcpy(result->data, item->data, size);
  }
  mr_deallocate(feeds->allocator, item);
  return status;
}

mr_status mr_take_infeed(mr_feeds *feeds, const mr_call *call, const atomic_int *stop) {
  mr_status status = MR_OK;
  pthread_mutex_lock(&feeds->mutex);
  for (int i = 0; i < call->result_count && !status; i++) {
    status = take(feeds, &call->results[i], stop);
  }
  pthread_mutex_unlock(&feeds->mutex);
  return status;
}

mr_status mr_give_outfeed(mr_feeds *feeds, const mr_call *call) {
  for (int i = 0; i < call->argument_count; i++) {
    MR_TRY(push(feeds, &feeds->out, call->arguments[i].type, call->arguments[i].data));
  }
  return MR_OK;
}

mr_status mr_feeds_put(mr_feeds *feeds, mr_array_type type, const void *data) {
  return push(feeds, &feeds->in, type, data);
}

void mr_feeds_end(mr_feeds *feeds) {
  pthread_mutex_lock(&feeds->mutex);
  feeds->has_ended = true;
  pthread_cond_broadcast(&feeds->changed);
  pthread_mutex_unlock(&feeds->mutex);
}

mr_status mr_feeds_take(mr_feeds *feeds, double seconds, mr_feed_reader read, void *state) {
  int64_t deadline = mr_clock_after(seconds);
  pthread_mutex_lock(&feeds->mutex);
  for (bool has_time = true; has_time && !feeds->out.first;) {
    has_time = mr_clock_wait_until(&feeds->changed, &feeds->mutex, deadline);
  }
  const tensor *item = feeds->out.first;
  mr_status status = item ? read(state, item->type, item->data) : MR_OK;
  if (!status) mr_deallocate(feeds->allocator, pop(&feeds->out));
  pthread_mutex_unlock(&feeds->mutex);
  return status;
}
