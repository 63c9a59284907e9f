#include "kernels/sequences/shares.h"

#include "base/allocator.h"

// In cycles: a task should outweigh handing it to another core, and moving its data there.
enum { LEAST_TASK_COST = 16000, TASKS_PER_THREAD = 8 };

typedef struct shared_run {
  const mr_shared_work *work;
  int64_t task_count;
  char *scratch;
  size_t scratch_stride;
  bool has_scratch_per_task;
} shared_run;

static void run_task(void *state, int64_t task, int thread) {
  const shared_run *run = state;
  const mr_shared_work *work = run->work;
  int64_t first = work->item_count * task / run->task_count;
  int64_t end = work->item_count * (task + 1) / run->task_count;
  size_t place = run->has_scratch_per_task ? (size_t)task : (size_t)thread;
  work->run(work->state, first, end, run->scratch + place * run->scratch_stride);
}

mr_status mr_share_work(mr_context *context, const mr_shared_work *work) {
  int64_t threads = context->thread_count;
  int64_t task_count = work->item_count * work->item_cost / LEAST_TASK_COST;
  task_count = mr_min(task_count, mr_min(work->item_count, TASKS_PER_THREAD * threads));
  if (task_count > threads) task_count -= task_count % threads;
  if (task_count < 1 || threads == 1) task_count = 1;
  size_t stride = (size_t)mr_round_up((int64_t)work->scratch_size + 1, MR_BUFFER_ALIGNMENT);
  void *scratch = NULL;
  MR_TRY(mr_context_scratch(context, stride * (size_t)mr_min(task_count, threads), &scratch));
  if (task_count == 1) {
    work->run(work->state, 0, work->item_count, scratch);
    return MR_OK;
  }
  shared_run run = {work, task_count, scratch, stride, task_count < threads};
  mr_parallel_for(context->pool, task_count, run_task, &run);
  return MR_OK;
}
