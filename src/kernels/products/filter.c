// Shares a filter among threads, by rectangles of its output planes.
#include "kernels/products/kernels.h"
#include "kernels/products/runs.h"

enum {
  BLOCK_COLUMNS = 1152,  // Whole tiles at every width, also where a row is folded.
  ROW_MULTIPLE = 3,
  TASK_WORK = 1 << 16,  // In multiply-adds.
  LEAST_PARALLEL_WORK = 1 << 17,
};

typedef struct filter_plan {
  const mr_product_routines *routines;
  const mr_kernel_call *call;
  int64_t block_rows;
  int64_t row_blocks;
  int64_t column_blocks;
} filter_plan;

static void run_task(void *state, int64_t task, int thread) {
  (void)thread;
  const filter_plan *plan = state;
  const mr_kernel_call *call = plan->call;
  const mr_filter *filter = call->parameters;
  int64_t size = plan->routines->element_size;
  int64_t x = task % plan->column_blocks * BLOCK_COLUMNS;
  int64_t y = task / plan->column_blocks % plan->row_blocks * plan->block_rows;
  int64_t plane = task / plan->column_blocks / plan->row_blocks;
  int64_t rows = mr_min(plan->block_rows, filter->height - y);
  int64_t columns = mr_min(BLOCK_COLUMNS, filter->width - x);
  int64_t first_row = plane * filter->height + y;
  int64_t input_offset = mr_axes_offset(&filter->planes, plane) + y * filter->row_step + x;
  int64_t weight_offset = mr_axes_offset(&filter->weight_planes, plane);
  plan->routines->filter_rectangle(
      filter, (const char *)call->buffers[0] + input_offset * size,
      (const char *)call->buffers[1] + weight_offset * size, rows, columns,
      (char *)call->buffers[2] + (first_row * filter->width + x) * size);
  if (call->epilogue)
    call->epilogue(call->callback_buffers, first_row, first_row + rows, x, x + columns);
}

mr_status mr_run_filter(mr_context *context, const mr_product_routines *routines,
                        const mr_kernel_call *call) {
  const mr_filter *filter = call->parameters;
  int64_t taps = mr_axes_size(&filter->layers) * filter->window_height * filter->window_width;
  int64_t planes = mr_axes_size(&filter->planes);
  int64_t row_work = taps * mr_min(filter->width, BLOCK_COLUMNS);
  filter_plan plan = {routines, call};
  plan.block_rows = mr_round_up(mr_divide_up(TASK_WORK, row_work), ROW_MULTIPLE);
  plan.row_blocks = mr_divide_up(filter->height, plan.block_rows);
  plan.column_blocks = mr_divide_up(filter->width, BLOCK_COLUMNS);
  bool is_large = planes * filter->height * filter->width >= LEAST_PARALLEL_WORK / taps;
  mr_parallel_for(is_large ? context->pool : NULL, planes * plan.row_blocks * plan.column_blocks,
                  run_task, &plan);
  return MR_OK;
}

mr_status mr_filter_kernel(mr_context *context, const mr_kernel_call *call) {
  const mr_filter *filter = call->parameters;
  return mr_run_filter(context, mr_product_routines_for(context->isa, filter->type), call);
}
