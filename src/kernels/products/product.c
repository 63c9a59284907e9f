// A task computes one block of C through the whole depth. For each slab of the depth it packs a
// block of B, which stays in L2, and sweeps it with strips of A, which are read in place unless
// they are transposed. The slabs depend on the shape alone, so however C is divided among threads,
// each element is summed in the same order.
#include "kernels/products/product.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "kernels/products/gemm.h"

enum {
  SLAB_DEPTH = 384,
  SHALLOW_SLAB_DEPTH = 256,
  // With the next block of B arriving, this fills a 512 KB L2.
  B_BLOCK_BYTES = 192 << 10,
  // Where A is packed anew for each block of B, wider blocks pay.
  WIDE_B_BLOCK_BYTES = 256 << 10,
  // Rows of a transposed A that are packed together: whole tiles and whole cache lines.
  A_BLOCK_ROWS = 48,
  MOST_SWEPT_ROWS = A_BLOCK_ROWS + MR_TILE_ROWS,
  // Up to this span, B stays in L1 as it lies.
  UNPACKED_B_BYTES = 16 << 10,
  // So few rows do not repay packing. They read long runs of a few rows of B at a time.
  FEW_ROWS = 2 * MR_TILE_ROWS,
  STREAMED_SLAB_DEPTH = 32,
  // Smaller operands are likely to be in a cache already.
  PREFETCHED_B_BYTES = 512 << 10,
  PREFETCHED_A_BYTES = 4 << 20,
  SKINNY_SLAB_DEPTH = 4096,
  SKINNY_COLUMNS = 4096,
  HALF_SCRATCH = MR_GEMM_SCRATCH_BYTES / 2,
  // The least work that is worth a task, in vector multiply-adds: a few microseconds.
  TASK_WORK = 16 << 10,
  // What streaming one vector of B costs, in the same unit.
  STREAM_WORK = 4,
};

typedef struct product_plan {
  const mr_product *product;
  char *scratch;
  int64_t m, n, k;
  int64_t b_size;  // Of an element.
  bool is_skinny;
  bool shares_slabs;
  bool packs_a;
  bool packs_b;
  bool prefetches_a;
  bool prefetches_b;
  int64_t slab_depth;
  int64_t block_rows;
  int64_t block_columns;
  int64_t row_blocks;
  int64_t column_blocks;
  int64_t task_count;
} product_plan;

typedef struct product_block {
  const char *a;     // The start of its matrix in the batch.
  const char *b;     // Its first column.
  int64_t c_offset;  // Of its matrix, in elements.
  int64_t row_begin;
  int64_t row_end;
  int64_t column_begin;
  int64_t columns;
} product_block;

static product_block find_block(const product_plan *plan, int64_t task) {
  const mr_product *product = plan->product;
  const mr_contraction *shape = product->shape;
  product_block block = {.a = product->a, .b = product->b};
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

static mr_panel_source slab_of_b(const product_plan *plan, const product_block *block, int64_t k) {
  const mr_contraction *shape = plan->product->shape;
  return (mr_panel_source){.data = block->b + k * shape->b_depth_stride * plan->b_size,
                           .type = shape->b_type,
                           .depth = mr_min(plan->slab_depth, plan->k - k),
                           .columns = block->columns,
                           .depth_stride = shape->b_depth_stride,
                           .column_stride = shape->b_column_stride};
}

static char *row_of_c(const mr_product *product, const product_block *block, int64_t row) {
  int64_t offset = block->c_offset + row * product->shape->c_row_stride + block->column_begin;
  return (char *)product->c + offset * product->routines->element_size;
}

static void finish_rows(const mr_product *product, const product_block *block, int64_t begin,
                        int64_t end) {
  if (!product->epilogue) return;
  int64_t row = block->c_offset / product->shape->c_row_stride;
  int64_t column = block->c_offset % product->shape->c_row_stride + block->column_begin;
  product->epilogue(product->epilogue_buffers, row + begin, row + end, column,
                    column + block->columns);
}

// Spreads the loading of the next slab of B over the tiles of this one. After a block's last slab
// the thread most likely goes on to the next task.
static mr_prefetch plan_prefetch(const product_plan *plan, const product_block *block, int64_t task,
                                 int64_t k, int64_t depth) {
  int64_t next_k = k + depth;
  bool is_last = next_k >= plan->k;
  if (!plan->prefetches_b || (is_last && task + 1 == plan->task_count)) return (mr_prefetch){0};
  product_block next_block = is_last ? find_block(plan, task + 1) : *block;
  mr_panel_source next = slab_of_b(plan, &next_block, is_last ? 0 : next_k);
  bool by_rows = next.column_stride == 1;
  int64_t tiles = mr_divide_up(block->row_end - block->row_begin, MR_TILE_ROWS) *
                  mr_divide_up(block->columns, plan->product->routines->panel_columns);
  return mr_plan_prefetch(next.data, by_rows ? next.depth : next.columns,
                          (by_rows ? next.columns : next.depth) * plan->b_size,
                          (by_rows ? next.depth_stride : next.column_stride) * plan->b_size,
                          tiles * depth);
}

// Multiplies up to MOST_SWEPT_ROWS rows by the slab of B that `strip` describes.
static void sweep_rows(const product_plan *plan, const product_block *block, int64_t first_row,
                       int64_t row_count, int64_t k, mr_strip *strip, char *packed_a) {
  const mr_product *product = plan->product;
  const mr_axes *a_depth = &product->shape->a_depth;
  int64_t size = product->routines->element_size;
  int64_t depth = mr_min(plan->slab_depth, plan->k - k);
  int64_t offsets[MOST_SWEPT_ROWS];
  mr_axes_list_offsets(&product->shape->a_rows, first_row, row_count, offsets);
  const char *a = block->a;
  const mr_segment *segments = strip->segments;
  int64_t segment_count = strip->segment_count;
  mr_segment whole = {0, depth};
  if (plan->packs_a) {
    product->routines->pack_a(a, offsets, row_count, strip, depth, packed_a);
    for (int64_t i = 0; i < row_count; i++)
      offsets[i] = (i - i % MR_TILE_ROWS) * depth + i % MR_TILE_ROWS;
    a = packed_a;
    strip->segments = &whole;
    strip->segment_count = 1;
    strip->a_step = MR_TILE_ROWS;
  }
  for (int64_t row = 0; row < row_count; row += strip->row_count) {
    strip->row_count = mr_strip_height(row_count - row);
    for (int64_t i = 0; i < strip->row_count; i++) strip->a_rows[i] = a + offsets[row + i] * size;
    strip->c = row_of_c(product, block, first_row + row);
    product->routines->multiply_strip(strip);
    if (k + depth == plan->k)
      finish_rows(product, block, first_row + row, first_row + row + strip->row_count);
  }
  strip->segments = segments;
  strip->segment_count = segment_count;
  strip->a_step = a_depth->strides[a_depth->count - 1];
}

static int64_t share_of_a_row(const product_plan *plan, const product_block *block) {
  const mr_product_routines *routines = plan->product->routines;
  int64_t tiles = mr_divide_up(block->columns, routines->panel_columns);
  return mr_round_up(plan->slab_depth * routines->element_size / tiles, MR_CACHE_LINE);
}

static void run_blocked_task(void *state, int64_t task, int thread) {
  const product_plan *plan = state;
  const mr_product *product = plan->product;
  const mr_product_routines *routines = product->routines;
  if (product->cancelled && atomic_load_explicit(product->cancelled, memory_order_relaxed)) return;
  const mr_axes *a_depth = &product->shape->a_depth;
  char *packed_b = plan->scratch + thread * MR_GEMM_SCRATCH_BYTES;
  char *packed_a = packed_b + HALF_SCRATCH;
  product_block block = find_block(plan, task);
  mr_segment segments[SLAB_DEPTH];
  mr_strip strip;
  strip.segments = segments;
  strip.a_step = a_depth->strides[a_depth->count - 1];
  strip.c_stride = product->shape->c_row_stride;
  strip.columns = block.columns;
  strip.alpha = product->alpha;
  strip.a_row_bytes = product->shape->a_rows.strides[0] * routines->element_size;
  strip.a_bytes_per_tile = plan->prefetches_a ? share_of_a_row(plan, &block) : 0;
  for (int64_t k = 0; k < plan->k; k += plan->slab_depth) {
    mr_panel_source slab = slab_of_b(plan, &block, k);
    if (plan->packs_b) routines->pack_b(&slab, packed_b);
    strip.b = plan->packs_b ? packed_b : slab.data;
    strip.b_step = plan->packs_b ? routines->panel_columns : slab.depth_stride;
    strip.b_panel_stride = routines->panel_columns * (plan->packs_b ? slab.depth : 1);
    strip.beta = k == 0 ? product->beta : 1;
    strip.segment_count = mr_axes_list_segments(a_depth, k, slab.depth, segments);
    strip.prefetch = plan_prefetch(plan, &block, task, k, slab.depth);
    for (int64_t row = block.row_begin; row < block.row_end;) {
      int64_t left = block.row_end - row;
      int64_t count = left <= MOST_SWEPT_ROWS ? left : A_BLOCK_ROWS;
      sweep_rows(plan, &block, row, count, k, &strip, packed_a);
      row += count;
    }
  }
}

// A slab of the few rows of A as a dense matrix: where it lies, or else copied to `spare`.
static const void *dense_rows(const product_plan *plan, const char *a, int64_t first, int64_t depth,
                              char *spare) {
  const mr_contraction *shape = plan->product->shape;
  int64_t size = plan->product->routines->element_size;
  bool is_dense = shape->a_depth.count == 1 && shape->a_depth.strides[0] == 1;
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

static int64_t skinny_row_bytes(const product_plan *plan) {
  int64_t columns = mr_round_up(plan->block_columns, MR_EPILOGUE_COLUMNS);
  return columns * plan->product->routines->element_size;
}

static void multiply_skinny_slab(const product_plan *plan, const product_block *block, int64_t k,
                                 int thread, char *out_sums) {
  const mr_product_routines *routines = plan->product->routines;
  char *spare = plan->scratch + thread * MR_GEMM_SCRATCH_BYTES + HALF_SCRATCH;
  mr_panel_source slab = slab_of_b(plan, block, k);
  routines->multiply_skinny(dense_rows(plan, block->a, k, slab.depth, spare), plan->m, &slab,
                            out_sums, skinny_row_bytes(plan) / routines->element_size);
}

static void merge_skinny_slab(const product_plan *plan, const product_block *block, int64_t k,
                              const char *sums) {
  const mr_product *product = plan->product;
  for (int64_t i = 0; i < plan->m; i++)
    product->routines->merge_row(sums + i * skinny_row_bytes(plan), block->columns, product->alpha,
                                 k == 0 ? product->beta : 1, row_of_c(product, block, i));
  if (k + plan->slab_depth >= plan->k) finish_rows(product, block, 0, plan->m);
}

static void run_skinny_task(void *state, int64_t task, int thread) {
  const product_plan *plan = state;
  char *sums = plan->scratch + thread * MR_GEMM_SCRATCH_BYTES;
  product_block block = find_block(plan, task);
  for (int64_t k = 0; k < plan->k; k += plan->slab_depth) {
    multiply_skinny_slab(plan, &block, k, thread, sums);
    merge_skinny_slab(plan, &block, k, sums);
  }
}

static void run_slab_task(void *state, int64_t task, int thread) {
  const product_plan *plan = state;
  product_block block = find_block(plan, task % plan->task_count);
  multiply_skinny_slab(plan, &block, task / plan->task_count * plan->slab_depth, thread,
                       plan->scratch + task * plan->m * skinny_row_bytes(plan));
}

// Each slab of each block is a task, and the caller merges their sums in the usual order.
static void run_shared_slabs(product_plan *plan, mr_thread_pool *pool) {
  int64_t count = plan->task_count * mr_divide_up(plan->k, plan->slab_depth);
  mr_parallel_for(pool, count, run_slab_task, plan);
  for (int64_t task = 0; task < count; task++) {
    product_block block = find_block(plan, task % plan->task_count);
    merge_skinny_slab(plan, &block, task / plan->task_count * plan->slab_depth,
                      plan->scratch + task * plan->m * skinny_row_bytes(plan));
  }
}

// The size, a multiple of `unit`, that cuts `total` into at most `parts` nearly equal blocks.
static int64_t block_size(int64_t total, int64_t parts, int64_t unit) {
  return parts == 1 ? total : mr_round_up(mr_divide_up(total, parts), unit);
}

static int64_t parts_of_at_most(int64_t total, int64_t limit) {
  return total <= limit ? 1 : mr_divide_up(total, limit);
}

static void set_blocks(product_plan *plan, int64_t row_parts, int64_t column_parts, int64_t unit) {
  plan->block_rows = block_size(plan->m, row_parts, MR_TILE_ROWS);
  plan->block_columns = block_size(plan->n, column_parts, unit);
  plan->row_blocks = parts_of_at_most(plan->m, plan->block_rows);
  plan->column_blocks = parts_of_at_most(plan->n, plan->block_columns);
}

static void split_skinny_columns(product_plan *plan, int64_t wanted_parts) {
  int64_t parts = mr_round_up(parts_of_at_most(plan->n, SKINNY_COLUMNS), wanted_parts);
  set_blocks(plan, 1, parts, MR_EPILOGUE_COLUMNS);
}

static void plan_skinny(product_plan *plan, int64_t batch, int64_t threads) {
  if (plan->product->shape->b_depth_stride == 1) {
    plan->slab_depth = SKINNY_SLAB_DEPTH;
    split_skinny_columns(plan, threads > 1 ? mr_divide_up(4 * threads, batch) : 1);
    return;
  }
  // Cutting the rows of B would shorten its runs of memory, so threads share its slabs if they can.
  // A sum down the rows is a single chain, and short slabs also keep its error small.
  enum { LEAST_DEPTH = 64, MOST_DEPTH = 512, SLABS = 4 };
  plan->slab_depth = mr_min(mr_max(block_size(plan->k, SLABS, 16), LEAST_DEPTH), MOST_DEPTH);
  int64_t slabs = mr_divide_up(plan->k, plan->slab_depth);
  split_skinny_columns(plan, mr_divide_up(threads, batch * slabs));
  int64_t blocks = batch * plan->column_blocks;
  plan->shares_slabs = threads > 1 && blocks < 2 * threads &&
                       blocks * slabs * plan->m * skinny_row_bytes(plan) <= HALF_SCRATCH;
  if (!plan->shares_slabs) split_skinny_columns(plan, mr_divide_up(threads, batch));
}

static bool can_read_b_in_place(const product_plan *plan) {
  const mr_contraction *shape = plan->product->shape;
  return shape->b_type == shape->type && shape->b_column_stride == 1 &&
         (plan->n & (plan->product->routines->lanes - 1)) == 0;
}

static bool is_skinny(const product_plan *plan) {
  const mr_contraction *shape = plan->product->shape;
  // From three rows on, tiles are faster, provided that B need not be packed for them.
  if (plan->m > MR_SKINNY_ROWS || (plan->m > 2 && can_read_b_in_place(plan))) return false;
  return shape->b_column_stride == 1 || shape->b_depth_stride == 1;
}

static void choose_packing(product_plan *plan, int64_t batch) {
  const mr_contraction *shape = plan->product->shape;
  const mr_product_routines *routines = plan->product->routines;
  int64_t size = routines->element_size;
  int64_t b_span = plan->k * llabs(shape->b_depth_stride) * size;
  plan->packs_b = !can_read_b_in_place(plan) || (b_span > UNPACKED_B_BYTES && plan->m > FEW_ROWS);
  plan->prefetches_b = batch * plan->k * plan->n * plan->b_size > PREFETCHED_B_BYTES &&
                       (shape->b_column_stride == 1 || shape->b_depth_stride == 1);
  int64_t inner = shape->a_depth.count - 1;
  int64_t a_step_bytes = llabs(shape->a_depth.strides[inner]) * size;
  plan->packs_a = a_step_bytes > MR_CACHE_LINE && plan->k * a_step_bytes > 2 * UNPACKED_B_BYTES;
  plan->prefetches_a = shape->a_rows.count == 1 && inner == 0 && a_step_bytes == size &&
                       plan->m * plan->k * size > PREFETCHED_A_BYTES;
}

// Adds blocks until the threads have equal shares of several each. Cutting the rows repeats the
// packing of B, and cutting the columns repeats the reading of A, so the longer side is cut.
static void share_blocks(product_plan *plan, int64_t batch, int64_t threads, int64_t column_parts,
                         int64_t unit) {
  enum { FINE_SIDE = 96, COARSE_ROWS = 1536 };
  int64_t row_parts = parts_of_at_most(plan->m, COARSE_ROWS);
  for (;;) {
    set_blocks(plan, row_parts, column_parts, unit);
    if (threads == 1) return;
    int64_t tasks = batch * plan->row_blocks * plan->column_blocks;
    bool is_fine = mr_max(plan->block_rows / 2, plan->block_columns) < 2 * FINE_SIDE;
    if (tasks >= 8 * threads || (tasks % threads == 0 && (is_fine || tasks >= 4 * threads))) return;
    bool can_cut_rows = plan->block_rows > 2 * MR_TILE_ROWS;
    bool can_cut_columns = plan->block_columns > unit;
    if (can_cut_rows && (plan->block_rows > 2 * plan->block_columns || !can_cut_columns ||
                         (plan->block_columns <= 64 && plan->block_rows >= plan->block_columns))) {
      row_parts++;
    } else if (can_cut_columns) {
      column_parts++;
    } else {
      return;
    }
  }
}

static void plan_blocked(product_plan *plan, int64_t batch, int64_t threads) {
  const mr_product_routines *routines = plan->product->routines;
  choose_packing(plan, batch);
  int64_t deepest = SLAB_DEPTH;
  if (plan->packs_a || routines->element_size == 8) deepest = SHALLOW_SLAB_DEPTH;
  if (!plan->packs_b && plan->m <= FEW_ROWS && plan->prefetches_b) deepest = STREAMED_SLAB_DEPTH;
  plan->slab_depth = block_size(plan->k, parts_of_at_most(plan->k, deepest), 16);
  int64_t unit = mr_max(routines->panel_columns, MR_EPILOGUE_COLUMNS);
  int64_t column_bytes = mr_max(plan->slab_depth, 16) * routines->element_size;
  int64_t block_bytes = plan->packs_a ? WIDE_B_BLOCK_BYTES : B_BLOCK_BYTES;
  int64_t column_parts = 1;
  if (plan->n * column_bytes > block_bytes)
    column_parts = mr_divide_up(plan->n, block_bytes / column_bytes / unit * unit);
  share_blocks(plan, batch, threads, column_parts, unit);
}

static int64_t count_useful_threads(const product_plan *plan, int64_t batch, int64_t threads) {
  if (threads == 1) return 1;
  double vectors_of_b =
      (double)(batch * mr_divide_up(plan->n, plan->product->routines->lanes)) * (double)plan->k;
  double tasks = vectors_of_b * (double)(plan->m + STREAM_WORK) / TASK_WORK;
  return tasks < (double)threads ? mr_max(1, (int64_t)tasks) : threads;
}

void mr_product_run(const mr_product *product, mr_thread_pool *pool, void *scratch) {
  const mr_contraction *shape = product->shape;
  product_plan plan = {.product = product,
                       .scratch = scratch,
                       .m = mr_axes_size(&shape->a_rows),
                       .n = shape->columns,
                       .k = mr_axes_size(&shape->a_depth),
                       .b_size = (int64_t)mr_element_type_size(shape->b_type)};
  int64_t batch = mr_axes_size(&shape->c_batch);
  int64_t threads = count_useful_threads(&plan, batch, mr_thread_pool_size(pool));
  plan.is_skinny = is_skinny(&plan);
  if (plan.is_skinny) {
    plan_skinny(&plan, batch, threads);
  } else {
    plan_blocked(&plan, batch, threads);
  }
  plan.task_count = batch * plan.row_blocks * plan.column_blocks;
  if (plan.shares_slabs) {
    run_shared_slabs(&plan, pool);
    return;
  }
  mr_parallel_for(threads > 1 ? pool : NULL, plan.task_count,
                  plan.is_skinny ? run_skinny_task : run_blocked_task, &plan);
}
