// A product of a few rows reads B once, where it lies, and keeps its sums in the scratch.
#include <string.h>

#include "kernels/products/plan.h"

enum { SKINNY_SLAB_DEPTH = 4096, SKINNY_COLUMNS = 4096, MOST_SUMS = 32 << 10 };

_Static_assert(sizeof(double) * MR_MOST_STREAMED_ROWS * SKINNY_SLAB_DEPTH <= MR_HALF_SCRATCH,
               "a slab of A fits in the scratch");

static bool has_dense_depth(const mr_contraction *shape) {
  return shape->a_depth.count == 1 && shape->a_depth.strides[0] == 1;
}

// A slab of the few rows of A as a dense matrix: where it lies, or else copied to `spare`.
static const void *dense_rows(const mr_product_plan *plan, const char *a, int64_t first,
                              int64_t depth, char *spare) {
  const mr_contraction *shape = plan->product->shape;
  int64_t size = plan->product->routines->element_size;
  bool is_dense = has_dense_depth(shape);
  if (is_dense && plan->m == 1) return a + first * size;
  for (int64_t i = 0; i < plan->m; i++) {
    const char *row = a + mr_axes_offset(&shape->a_rows, i) * size;
    char *target = spare + i * depth * size;
    if (is_dense) {
      memcpy(target, row + first * size, depth * size);
      continue;
    }
    for (int64_t k = 0; k < depth; k++) {
      const char *element = row + mr_axes_offset(&shape->a_depth, first + k) * size;
      if (size == sizeof(float)) {
        memcpy(target + k * size, element, sizeof(float));
      } else {
        memcpy(target + k * size, element, sizeof(double));
      }
    }
  }
  return spare;
}

// The extra line keeps the rows of sums in different sets of the cache.
static int64_t skinny_row_bytes(const mr_product_plan *plan) {
  int64_t columns = mr_round_up(plan->block_columns, MR_EPILOGUE_COLUMNS);
  return columns * plan->product->routines->element_size + MR_CACHE_LINE;
}

static void multiply_skinny_slab(const mr_product_plan *plan, const mr_product_block *block,
                                 int64_t k, int thread, char *out_sums) {
  const mr_product_routines *routines = plan->product->routines;
  char *spare = plan->scratch + thread * MR_GEMM_SCRATCH_BYTES + MR_HALF_SCRATCH;
  mr_panel_source slab = mr_slab_of_b(plan, block, k);
  routines->multiply_skinny(dense_rows(plan, block->a, k, slab.depth, spare), plan->m, &slab,
                            out_sums, skinny_row_bytes(plan) / routines->element_size);
}

static void merge_skinny_slab(const mr_product_plan *plan, const mr_product_block *block, int64_t k,
                              const char *sums) {
  const mr_product *product = plan->product;
  for (int64_t i = 0; i < plan->m; i++)
    product->routines->merge_row(sums + i * skinny_row_bytes(plan), block->columns, product->alpha,
                                 k == 0 ? product->beta : 1, mr_row_of_c(product, block, i));
  if (k + plan->slab_depth >= plan->k) mr_finish_rows(product, block, 0, plan->m);
}

static void run_skinny_task(void *state, int64_t task, int thread) {
  const mr_product_plan *plan = state;
  char *sums = plan->scratch + thread * MR_GEMM_SCRATCH_BYTES;
  mr_product_block block = mr_find_block(plan, task);
  for (int64_t k = 0; k < plan->k; k += plan->slab_depth) {
    multiply_skinny_slab(plan, &block, k, thread, sums);
    merge_skinny_slab(plan, &block, k, sums);
  }
}

static void run_slab_task(void *state, int64_t task, int thread) {
  const mr_product_plan *plan = state;
  mr_product_block block = mr_find_block(plan, task % mr_block_count(plan));
  multiply_skinny_slab(plan, &block, task / mr_block_count(plan) * plan->slab_depth, thread,
                       plan->scratch + task * plan->m * skinny_row_bytes(plan));
}

// Each slab of each block is a task, and the caller merges their sums in the usual order.
static void run_shared_slabs(mr_product_plan *plan) {
  int64_t count = mr_block_count(plan) * mr_divide_up(plan->k, plan->slab_depth);
  mr_parallel_for(plan->pool, count, run_slab_task, plan);
  for (int64_t task = 0; task < count; task++) {
    mr_product_block block = mr_find_block(plan, task % mr_block_count(plan));
    merge_skinny_slab(plan, &block, task / mr_block_count(plan) * plan->slab_depth,
                      plan->scratch + task * plan->m * skinny_row_bytes(plan));
  }
}

static void split_skinny_columns(mr_product_plan *plan, int64_t wanted_parts) {
  int64_t most = mr_min(SKINNY_COLUMNS, MOST_SUMS / plan->m);
  int64_t parts = mr_round_up(mr_parts_of_at_most(plan->n, most), wanted_parts);
  mr_set_blocks(plan, 1, parts, MR_EPILOGUE_COLUMNS);
}

// Returns whether the threads share the slabs of a block.
static bool divide_work(mr_product_plan *plan) {
  int64_t batch = plan->batch;
  int64_t threads = plan->threads;
  if (plan->product->shape->b_depth_stride == 1) {
    plan->slab_depth = SKINNY_SLAB_DEPTH;
    split_skinny_columns(plan, threads > 1 ? mr_divide_up(4 * threads, batch) : 1);
    return false;
  }
  // Cutting the rows of B would shorten its runs of memory, so threads share its slabs if they can.
  // A sum down the rows is a single chain, and short slabs also keep its error small.
  enum { LEAST_DEPTH = 64, MOST_DEPTH = 512, SLABS = 4 };
  plan->slab_depth = mr_min(mr_max(mr_block_size(plan->k, SLABS, 16), LEAST_DEPTH), MOST_DEPTH);
  int64_t slabs = mr_divide_up(plan->k, plan->slab_depth);
  split_skinny_columns(plan, mr_divide_up(threads, batch * slabs));
  int64_t blocks = batch * plan->column_blocks;
  bool shares_slabs = threads > 1 && blocks < 2 * threads &&
                      blocks * slabs * plan->m * skinny_row_bytes(plan) <= MR_HALF_SCRATCH;
  if (!shares_slabs) split_skinny_columns(plan, mr_divide_up(threads, batch));
  return shares_slabs;
}

// Beyond the fewest rows, only long lines of B repay the copying of A and the sums in memory.
static int64_t count_streamed_rows(const mr_product_plan *plan) {
  enum { LEAST_SIDE = 256 };
  const mr_contraction *shape = plan->product->shape;
  if (!mr_is_b_cold(plan) || !has_dense_depth(shape) || mr_min(plan->n, plan->k) < LEAST_SIDE)
    return mr_can_read_b_in_place(plan) ? 2 : MR_SKINNY_ROWS;
  // Inner products also load A a vector at a time, so they fall behind the tiles sooner.
  return plan->product->routines->streamed_rows / (shape->b_depth_stride == 1 ? 2 : 1);
}

static bool is_skinny(const mr_product_plan *plan) {
  const mr_contraction *shape = plan->product->shape;
  return (shape->b_column_stride == 1 || shape->b_depth_stride == 1) &&
         plan->m <= count_streamed_rows(plan);
}

bool mr_run_skinny_product(mr_product_plan *plan) {
  if (!is_skinny(plan)) return false;
  if (divide_work(plan)) {
    run_shared_slabs(plan);
  } else {
    mr_parallel_for(plan->pool, mr_block_count(plan), run_skinny_task, plan);
  }
  return true;
}
