// Products whose B stays in the first cache need no blocks. A task takes some rows of one, or a run
// of whole ones from the batch.
#include <stdlib.h>

#include "kernels/products/plan.h"

enum {
  MOST_ROWS = 256,
  MOST_DEPTH = 256,
  MOST_BYTES = 32 << 10,  // Of B, and of the span of a transposed A.
  TASKS_PER_THREAD = 8,
};

static bool is_small(const mr_product_plan *plan) {
  const mr_product *product = plan->product;
  const mr_contraction *shape = product->shape;
  if (plan->m > MOST_ROWS || plan->k > MOST_DEPTH) return false;
  int64_t longest_step = mr_max(plan->n, llabs(shape->a_depth.strides[0]));
  return plan->k * longest_step * product->routines->element_size <= MOST_BYTES &&
         mr_is_plain_product(product);
}

static bool needs_packing(const mr_product_plan *plan) {
  const mr_contraction *shape = plan->product->shape;
  return shape->b_type != shape->type || shape->b_column_stride != 1 ||
         (plan->m > 2 * MR_TILE_ROWS &&
          plan->k * llabs(shape->b_depth_stride) * plan->b_size > MOST_BYTES);
}

static void multiply_block(const mr_product_plan *plan, const mr_product_block *block, int thread) {
  const mr_product *product = plan->product;
  const mr_product_routines *routines = product->routines;
  const mr_contraction *shape = product->shape;
  int64_t a_offset = block->row_begin * shape->a_rows.strides[0] * routines->element_size;
  mr_small_product small = mr_describe_small_product(product);
  small.a = block->a + a_offset;
  small.b = block->b;
  small.c = mr_row_of_c(product, block, block->row_begin);
  small.rows = block->row_end - block->row_begin;
  if (needs_packing(plan)) {
    char *panels = plan->scratch + thread * MR_GEMM_SCRATCH_BYTES;
    mr_panel_source whole = mr_slab_of_b(plan, block, 0);
    routines->pack_b(&whole, panels);
    small.b = panels;
    small.b_step = routines->panel_columns;
    small.b_panel_stride = routines->panel_columns * plan->k;
  }
  routines->multiply_small(&small);
  mr_finish_rows(product, block, block->row_begin, block->row_end);
}

static mr_product_block whole_matrix(const mr_product_plan *plan, int64_t index) {
  const mr_product *product = plan->product;
  const mr_contraction *shape = product->shape;
  int64_t a_offset = mr_axes_offset(&shape->a_batch, index) * product->routines->element_size;
  int64_t b_offset = mr_axes_offset(&shape->b_batch, index) * plan->b_size;
  return (mr_product_block){.a = (const char *)product->a + a_offset,
                            .b = (const char *)product->b + b_offset,
                            .c_offset = mr_axes_offset(&shape->c_batch, index),
                            .row_end = plan->m,
                            .columns = plan->n};
}

static void run_rows_task(void *state, int64_t task, int thread) {
  const mr_product_plan *plan = state;
  int64_t part = task % plan->row_blocks;
  mr_product_block block = whole_matrix(plan, task / plan->row_blocks);
  block.row_begin = plan->m * part / plan->row_blocks;
  block.row_end = plan->m * (part + 1) / plan->row_blocks;
  multiply_block(plan, &block, thread);
}

static int64_t count_batch_tasks(const mr_product_plan *plan) {
  return mr_min(plan->batch, TASKS_PER_THREAD * plan->threads);
}

static void run_batch_task(void *state, int64_t task, int thread) {
  const mr_product_plan *plan = state;
  int64_t count = count_batch_tasks(plan);
  int64_t end = plan->batch * (task + 1) / count;
  for (int64_t i = plan->batch * task / count; i < end && !mr_is_cancelled(plan->product); i++) {
    mr_product_block block = whole_matrix(plan, i);
    multiply_block(plan, &block, thread);
  }
}

bool mr_run_small_product(mr_product_plan *plan) {
  if (!is_small(plan)) return false;
  plan->slab_depth = plan->k;
  if (plan->batch >= plan->threads) {
    mr_parallel_for(plan->pool, count_batch_tasks(plan), run_batch_task, plan);
  } else {
    plan->row_blocks =
        mr_min(mr_divide_up(plan->threads, plan->batch), plan->m / MR_LEAST_SMALL_ROWS);
    mr_parallel_for(plan->pool, plan->batch * plan->row_blocks, run_rows_task, plan);
  }
  return true;
}
