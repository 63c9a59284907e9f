#include "backends/cpu/native_program.h"

#include <string.h>

#include "base/allocator.h"

// More tasks than threads let a thread that finishes early take work from a late one.
enum { TASKS_PER_THREAD = 4, COPIED_PER_TASK = 1 << 16 };

typedef struct shared_loop {
  mr_native_task function;
  void *const *buffers;
  int64_t task_count;
} shared_loop;

static void run_share(void *state, int64_t task, int thread) {
  (void)thread;
  const shared_loop *loop = state;
  loop->function(loop->buffers, task, loop->task_count);
}

void mr_native_parallel(mr_context *context, mr_native_task function, void *const *buffers,
                        int64_t most_tasks) {
  int64_t threads = context->thread_count;
  if (threads == 1) {
    function(buffers, 0, 1);
    return;
  }
  int64_t task_count = mr_min(most_tasks, threads * TASKS_PER_THREAD);
  if (task_count > threads) task_count -= task_count % threads;
  mr_parallel_for(context->pool, task_count, run_share,
                  &(shared_loop){function, buffers, task_count});
}

void mr_native_once_a_thread(mr_context *context, mr_native_task function, void *const *buffers,
                             int64_t most_tasks) {
  mr_native_parallel(context, function, buffers, mr_min(most_tasks, context->thread_count));
}

static void copy_share(void *const *buffers, int64_t task, int64_t task_count) {
  int64_t size = *(const int64_t *)buffers[2];
  int64_t share = mr_round_up(mr_divide_up(size, task_count), MR_BUFFER_ALIGNMENT);
  int64_t begin = mr_min(task * share, size);
  memcpy((char *)buffers[0] + begin, (const char *)buffers[1] + begin,
         (size_t)mr_min(share, size - begin));
}

void mr_native_copy(mr_context *context, void *destination, const void *source, int64_t size) {
  void *buffers[] = {destination, (void *)source, &size};
  mr_native_parallel(context, copy_share, buffers, mr_max(size / COPIED_PER_TASK, 1));
}

mr_status mr_native_cancelled(mr_context *context) {
  if (atomic_load(context->cancelled) == MR_DEADLINE_EXCEEDED) {
    return mr_status_create(MR_DEADLINE_EXCEEDED, "the run went past its deadline");
  }
  return mr_status_create(MR_CANCELLED, "the run was cancelled");
}
