#include "kernels/linear_algebra/problem.h"

#include "base/allocator.h"
#include "base/macros.h"

// Less work than this takes no longer than handing it to another thread.
#define LEAST_TASK_COST 20000.0

// OpenBLAS has a fixed table of buffers for its callers, and prints when they overflow it.
#define MOST_TASKS 48

typedef struct batch_loop {
  const mr_context *context;
  int64_t batch;
  int64_t task_count;
  char *workspaces;
  size_t workspace_size;
  mr_matrix_function function;
  const void *state;
} batch_loop;

static bool is_cancelled(const mr_context *context) {
  return atomic_load_explicit(context->cancelled, memory_order_relaxed) != 0;
}

static void run_share(void *state, int64_t task, int thread) {
  (void)thread;
  const batch_loop *loop = state;
  int64_t share = mr_divide_up(loop->batch, loop->task_count);
  int64_t end = mr_min(loop->batch, (task + 1) * share);
  void *workspace = loop->workspaces + (size_t)task * loop->workspace_size;
  for (int64_t item = task * share; item < end && !is_cancelled(loop->context); item++) {
    loop->function(loop->state, item, workspace);
  }
}

mr_status mr_for_each_matrix(mr_context *context, int64_t batch, double cost, size_t workspace_size,
                             mr_matrix_function function, const void *state) {
  if (batch == 0) return MR_OK;
  int64_t task_count = mr_min(mr_min(batch, context->thread_count), MOST_TASKS);
  double worthwhile = (double)batch * cost / LEAST_TASK_COST;
  if (worthwhile < (double)task_count) task_count = mr_max(1, (int64_t)worthwhile);

  size_t size = (size_t)mr_round_up((int64_t)workspace_size + 1, MR_BUFFER_ALIGNMENT);
  void *workspaces = NULL;
  MR_TRY(mr_context_scratch(context, size * (size_t)task_count, &workspaces));
  batch_loop loop = {context, batch, task_count, workspaces, size, function, state};
  if (task_count == 1) {
    run_share(&loop, 0, 0);
  } else {
    mr_parallel_for(context->pool, task_count, run_share, &loop);
  }
  return is_cancelled(context) ? mr_status_create(MR_CANCELLED, "the run was cancelled") : MR_OK;
}
