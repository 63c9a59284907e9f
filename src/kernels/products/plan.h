// What the three ways of running a product share: its sizes, and its division into blocks of C.
#ifndef MESHRUN_KERNELS_PRODUCTS_PLAN_H
#define MESHRUN_KERNELS_PRODUCTS_PLAN_H

#include "kernels/products/gemm.h"
#include "kernels/products/product.h"

enum {
  MR_HALF_SCRATCH = MR_GEMM_SCRATCH_BYTES / 2,
  // A smaller B is likely to be in a cache already.
  MR_COLD_B_BYTES = 512 << 10,
};

typedef struct mr_product_plan {
  const mr_product *product;
  mr_thread_pool *pool;  // NULL unless the work repays more than one thread.
  int64_t threads;       // How many it repays.
  char *scratch;
  int64_t batch, m, n, k;
  int64_t b_size;  // Of an element.
  int64_t slab_depth;
  int64_t block_rows;
  int64_t block_columns;
  int64_t row_blocks;
  int64_t column_blocks;
  bool packs_a;  // These four are for blocked products.
  bool packs_b;
  bool prefetches_a;
  bool prefetches_b;
} mr_product_plan;

// Each completes the plan, and runs it. The first two decline products that do not suit them.
bool mr_run_small_product(mr_product_plan *plan);
bool mr_run_skinny_product(mr_product_plan *plan);
void mr_run_blocked_product(mr_product_plan *plan);

typedef struct mr_product_block {
  const char *a;     // The start of its matrix in the batch.
  const char *b;     // Its first column.
  int64_t c_offset;  // Of its matrix, in elements.
  int64_t row_begin;
  int64_t row_end;
  int64_t column_begin;
  int64_t columns;
} mr_product_block;

static inline mr_product_block mr_find_block(const mr_product_plan *plan, int64_t task) {
  const mr_product *product = plan->product;
  const mr_contraction *shape = product->shape;
  mr_product_block block = {.a = product->a, .b = product->b};
  if (task > 0) {
    int64_t row_task = task / plan->column_blocks;
    int64_t batch = row_task / plan->row_blocks;
    block.column_begin = task % plan->column_blocks * plan->block_columns;
    block.row_begin = row_task % plan->row_blocks * plan->block_rows;
    block.a += mr_axes_offset(&shape->a_batch, batch) * product->routines->element_size;
    block.b += mr_axes_offset(&shape->b_batch, batch) * plan->b_size;
    block.b += block.column_begin * shape->b_column_stride * plan->b_size;
    block.c_offset = mr_axes_offset(&shape->c_batch, batch);
  }
  block.row_end = mr_min(block.row_begin + plan->block_rows, plan->m);
  block.columns = mr_min(plan->block_columns, plan->n - block.column_begin);
  return block;
}

static inline mr_panel_source mr_slab_of_b(const mr_product_plan *plan,
                                           const mr_product_block *block, int64_t k) {
  const mr_contraction *shape = plan->product->shape;
  return (mr_panel_source){.data = block->b + k * shape->b_depth_stride * plan->b_size,
                           .type = shape->b_type,
                           .depth = mr_min(plan->slab_depth, plan->k - k),
                           .columns = block->columns,
                           .depth_stride = shape->b_depth_stride,
                           .column_stride = shape->b_column_stride};
}

static inline char *mr_row_of_c(const mr_product *product, const mr_product_block *block,
                                int64_t row) {
  int64_t offset = block->c_offset + row * product->shape->c_row_stride + block->column_begin;
  return (char *)product->c + offset * product->routines->element_size;
}

static inline void mr_finish_rows(const mr_product *product, const mr_product_block *block,
                                  int64_t begin, int64_t end) {
  if (!product->epilogue) return;
  int64_t row = block->c_offset / product->shape->c_row_stride;
  int64_t column = block->c_offset % product->shape->c_row_stride + block->column_begin;
  product->epilogue(product->epilogue_buffers, row + begin, row + end, column,
                    column + block->columns);
}

// The size, a multiple of `unit`, that cuts `total` into at most `parts` nearly equal blocks.
static inline int64_t mr_block_size(int64_t total, int64_t parts, int64_t unit) {
  return parts == 1 ? total : mr_round_up(mr_divide_up(total, parts), unit);
}

static inline int64_t mr_parts_of_at_most(int64_t total, int64_t limit) {
  return total <= limit ? 1 : mr_divide_up(total, limit);
}

static inline void mr_set_blocks(mr_product_plan *plan, int64_t row_parts, int64_t column_parts,
                                 int64_t unit) {
  plan->block_rows = mr_block_size(plan->m, row_parts, MR_TILE_ROWS);
  plan->block_columns = mr_block_size(plan->n, column_parts, unit);
  plan->row_blocks = mr_parts_of_at_most(plan->m, plan->block_rows);
  plan->column_blocks = mr_parts_of_at_most(plan->n, plan->block_columns);
}

static inline int64_t mr_block_count(const mr_product_plan *plan) {
  return plan->batch * plan->row_blocks * plan->column_blocks;
}

static inline bool mr_is_b_cold(const mr_product_plan *plan) {
  return plan->batch * plan->k * plan->n * plan->b_size > MR_COLD_B_BYTES;
}

// Whether multiply_small can do one matrix of the batch, as this describes it.
static inline bool mr_is_plain_product(const mr_product *product) {
  const mr_contraction *shape = product->shape;
  return shape->a_rows.count == 1 && shape->a_depth.count == 1 && product->alpha == 1 &&
         product->beta == 0 && shape->a_rows.sizes[0] >= MR_LEAST_SMALL_ROWS;
}

static inline mr_small_product mr_describe_small_product(const mr_product *product) {
  const mr_contraction *shape = product->shape;
  return (mr_small_product){.a = product->a,
                            .b = product->b,
                            .c = product->c,
                            .rows = shape->a_rows.sizes[0],
                            .columns = shape->columns,
                            .depth = shape->a_depth.sizes[0],
                            .a_stride = shape->a_rows.strides[0],
                            .a_step = shape->a_depth.strides[0],
                            .b_step = shape->b_depth_stride,
                            .b_panel_stride = product->routines->panel_columns,
                            .c_stride = shape->c_row_stride};
}

static inline bool mr_is_cancelled(const mr_product *product) {
  return product->cancelled && atomic_load_explicit(product->cancelled, memory_order_relaxed);
}

static inline bool mr_can_read_b_in_place(const mr_product_plan *plan) {
  const mr_contraction *shape = plan->product->shape;
  return shape->b_type == shape->type && shape->b_column_stride == 1 &&
         (plan->n & (plan->product->routines->lanes - 1)) == 0;
}

#endif
