#include "kernels/sequences/kernels.h"
#include "kernels/sequences/shares.h"
#include "kernels/sequences/vectors/functions.h"

// A shared row is read twice, which pays only for a long one.
enum { SHORTEST_SHARED_ROW = 128 * MR_SCAN_BLOCK, BLOCKS_PER_TASK = 16 };

typedef struct scan_run {
  const mr_scan_parameters *parameters;
  const mr_scan_functions *functions;
  const char *source;
  char *result;
  mr_scan_total *totals;  // For each block of a shared row.
} scan_run;

static void scan_whole_rows(const void *state, int64_t first, int64_t end, void *scratch) {
  (void)scratch;
  const scan_run *run = state;
  int64_t length = run->parameters->length;
  int64_t offset = first * length * run->parameters->element_size;
  run->functions->scan(run->source + offset, run->result + offset, end - first, length, NULL);
}

static void total_part(void *state, int64_t task, int thread) {
  (void)thread;
  const scan_run *run = state;
  int64_t first = task * BLOCKS_PER_TASK;
  int64_t count = mr_min(BLOCKS_PER_TASK, run->parameters->length / MR_SCAN_BLOCK - first);
  int64_t offset = first * MR_SCAN_BLOCK * run->parameters->element_size;
  run->functions->total_blocks(run->source + offset, count, run->totals + first);
}

static void scan_part(void *state, int64_t task, int thread) {
  (void)thread;
  const scan_run *run = state;
  int64_t first = task * BLOCKS_PER_TASK * MR_SCAN_BLOCK;
  int64_t count = mr_min(BLOCKS_PER_TASK * MR_SCAN_BLOCK, run->parameters->length - first);
  int64_t offset = first * run->parameters->element_size;
  const mr_scan_total *before = &run->totals[task * BLOCKS_PER_TASK];
  run->functions->scan(run->source + offset, run->result + offset, 1, count, before);
}

static mr_status scan_shared_rows(mr_context *context, scan_run *run) {
  const mr_scan_parameters *parameters = run->parameters;
  int64_t block_count = mr_divide_up(parameters->length, MR_SCAN_BLOCK);
  int64_t task_count = mr_divide_up(block_count, BLOCKS_PER_TASK);
  void *scratch = NULL;
  MR_TRY(mr_context_scratch(context, (size_t)block_count * sizeof(mr_scan_total), &scratch));
  run->totals = scratch;
  run->totals[block_count - 1] = (mr_scan_total){0};  // A partial block gets none.
  for (int64_t row = 0; row < parameters->row_count; row++) {
    mr_parallel_for(context->pool, task_count, total_part, run);
    run->functions->accumulate(run->totals, block_count);
    mr_parallel_for(context->pool, task_count, scan_part, run);
    run->source += parameters->length * parameters->element_size;
    run->result += parameters->length * parameters->element_size;
  }
  return MR_OK;
}

mr_status mr_scan_rows(mr_context *context, const mr_kernel_call *call) {
  const mr_scan_parameters *parameters = call->parameters;
  const mr_sequence_functions *functions =
      mr_sequence_functions_for(context->isa, parameters->element_size);
  scan_run run = {parameters, &functions->scans[parameters->kind], call->buffers[0],
                  call->buffers[1], NULL};
  if (parameters->length >= SHORTEST_SHARED_ROW &&
      2 * parameters->row_count <= context->thread_count) {
    return scan_shared_rows(context, &run);
  }
  mr_shared_work work = {.item_count = parameters->row_count,
                         .item_cost = parameters->length * parameters->element_size / 8 + 10,
                         .run = scan_whole_rows,
                         .state = &run};
  return mr_share_work(context, &work);
}
