// A task computes one block of C through the whole depth. For each slab of the depth it packs a
// block of B, which stays in L2, and sweeps it with strips of A, which are read in place unless
// they are transposed. The slabs depend on the shape alone, so however C is divided among threads,
// each element is summed in the same order.
#include <stdlib.h>

#include "kernels/products/plan.h"

enum {
  SLAB_DEPTH = 384,
  DEEPEST_SLAB = 512,
  SHALLOW_SLAB_DEPTH = 256,
  // Rows of a transposed A that are packed together: whole tiles and whole cache lines.
  A_BLOCK_ROWS = 48,
  MOST_SWEPT_ROWS = A_BLOCK_ROWS + MR_TILE_ROWS,
  // Up to this span, B stays in L1 as it lies.
  UNPACKED_B_BYTES = 16 << 10,
  // So few rows do not repay packing. They read long runs of a few rows of B at a time.
  FEW_ROWS = 2 * MR_TILE_ROWS,
  STREAMED_SLAB_DEPTH = 32,
  // So many repay packing even a small B, for the sake of the unrolled tiles.
  MANY_ROWS = 512,
  // A smaller A is likely to be in a cache already.
  PREFETCHED_A_BYTES = 4 << 20,
  NEAR_A_BYTES = 2 << 20,
  NEAR_A_STEP_BYTES = 4096,
};

// Spreads the loading of the next slab of B over the tiles of this one. After a block's last slab
// the thread most likely goes on to the next task.
static mr_prefetch plan_prefetch(const mr_product_plan *plan, const mr_product_block *block,
                                 int64_t task, int64_t k, int64_t depth) {
  int64_t next_k = k + depth;
  bool is_last = next_k >= plan->k;
  if (!plan->prefetches_b || (is_last && task + 1 == mr_block_count(plan))) return (mr_prefetch){0};
  mr_product_block next_block = is_last ? mr_find_block(plan, task + 1) : *block;
  mr_panel_source next = mr_slab_of_b(plan, &next_block, is_last ? 0 : next_k);
  const mr_product_routines *routines = plan->product->routines;
  int64_t steps = mr_divide_up(block->row_end - block->row_begin, MR_TILE_ROWS) *
                  mr_divide_up(block->columns, routines->panel_columns) * depth;
  int64_t rows = next.depth * routines->depth_group;
  if (next.column_stride != 1) {
    return mr_plan_prefetch(routines, next.data, next.columns, rows * plan->b_size,
                            next.column_stride * plan->b_size, steps);
  }
  return mr_plan_prefetch(routines, next.data, rows, next.columns * plan->b_size,
                          next.depth_stride / routines->depth_group * plan->b_size, steps);
}

// Spreads the loading of A from `first` on over the tiles before it: that of one strip where A is
// read in place, and of one block where it is packed.
static mr_next_rows plan_next_rows(const mr_product_plan *plan, const mr_product_block *block,
                                   int64_t first, int64_t k, int64_t depth) {
  if (!plan->prefetches_a || first >= block->row_end) return (mr_next_rows){0};
  const mr_product_routines *routines = plan->product->routines;
  int64_t size = routines->element_size;
  int64_t row_bytes = plan->product->shape->a_rows.strides[0] * size;
  int64_t step_bytes = plan->product->shape->a_depth.strides[0] * size;
  uintptr_t address = (uintptr_t)(block->a + first * row_bytes + k * step_bytes);
  int64_t tiles = mr_divide_up(block->columns, routines->panel_columns);
  if (plan->packs_a) {
    int64_t count = mr_divide_up(depth, tiles * (A_BLOCK_ROWS / MR_TILE_ROWS));
    return (mr_next_rows){address, count, A_BLOCK_ROWS * size, step_bytes, count * step_bytes};
  }
  int64_t share = mr_round_up(depth * size / tiles, MR_CACHE_LINE);
  return (mr_next_rows){address, MR_TILE_ROWS, share, row_bytes, share};
}

// Those of the block that reach the diagonal before row `end`, in whole vectors.
static int64_t count_lower_columns(const mr_product_plan *plan, const mr_product_block *block,
                                   int64_t end) {
  int64_t columns = mr_round_up(end - block->column_begin, plan->product->routines->lanes);
  return mr_min(columns, block->columns);
}

// Multiplies up to MOST_SWEPT_ROWS rows by the slab of B that `strip` describes.
static void sweep_rows(const mr_product_plan *plan, const mr_product_block *block,
                       int64_t first_row, int64_t row_count, int64_t k, mr_strip *strip,
                       char *packed_a) {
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
  int64_t next = first_row + (plan->packs_a ? row_count : MR_TILE_ROWS);
  mr_next_rows next_rows = strip->next_rows = plan_next_rows(plan, block, next, k, depth);
  for (int64_t row = 0; row < row_count; row += strip->row_count) {
    strip->row_count = mr_strip_height(row_count - row);
    for (int64_t i = 0; i < strip->row_count; i++) strip->a_rows[i] = a + offsets[row + i] * size;
    if (!plan->packs_a) strip->next_rows.address = next_rows.address + row * next_rows.stride_bytes;
    if (product->shape->needs_only_lower)
      strip->columns = count_lower_columns(plan, block, first_row + row + strip->row_count);
    strip->c = mr_row_of_c(product, block, first_row + row);
    product->routines->multiply_strip(strip);
    if (k + depth == plan->k)
      mr_finish_rows(product, block, first_row + row, first_row + row + strip->row_count);
  }
  strip->segments = segments;
  strip->segment_count = segment_count;
  strip->a_step = a_depth->strides[a_depth->count - 1];
}

static void run_blocked_task(void *state, int64_t task, int thread) {
  const mr_product_plan *plan = state;
  const mr_product *product = plan->product;
  const mr_product_routines *routines = product->routines;
  if (mr_is_cancelled(product)) return;
  const mr_axes *a_depth = &product->shape->a_depth;
  char *packed_b = plan->scratch + thread * MR_GEMM_SCRATCH_BYTES;
  char *packed_a = packed_b + MR_HALF_SCRATCH;
  mr_product_block block = mr_find_block(plan, task);
  if (product->shape->needs_only_lower && block.row_begin < block.column_begin) {
    int64_t diagonal = mr_min(block.column_begin, block.row_end);
    mr_finish_rows(product, &block, block.row_begin, diagonal);
    if (diagonal == block.row_end) return;
    block.row_begin = diagonal;
  }
  mr_segment segments[DEEPEST_SLAB];
  mr_strip strip;
  strip.segments = segments;
  strip.a_step = a_depth->strides[a_depth->count - 1];
  strip.c_stride = product->shape->c_row_stride;
  strip.columns = block.columns;
  strip.alpha = product->alpha;
  for (int64_t k = 0; k < plan->k; k += plan->slab_depth) {
    mr_panel_source slab = mr_slab_of_b(plan, &block, k);
    if (plan->packs_b) routines->pack_b(&slab, packed_b);
    strip.b = plan->packs_b ? packed_b : slab.data;
    strip.b_step = plan->packs_b ? routines->panel_columns : slab.depth_stride;
    strip.b_panel_stride =
        routines->panel_columns * (plan->packs_b ? slab.depth + routines->extra_panel_rows : 1);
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

static bool has_large_cache(const mr_product_plan *plan) {
  return plan->product->routines->cache_bytes >= 1 << 20;
}

// A long step through the depth takes a new cache line each time. Wide tiles hide that where A is
// near, and its steps are too short to crowd into a few sets of the cache.
static bool should_pack_a(const mr_product_plan *plan, int64_t step_bytes) {
  int64_t span = plan->k * step_bytes;
  if (has_large_cache(plan) && step_bytes <= NEAR_A_STEP_BYTES && span <= NEAR_A_BYTES)
    return false;
  return step_bytes > MR_CACHE_LINE && span > 2 * UNPACKED_B_BYTES;
}

static void choose_packing(mr_product_plan *plan) {
  const mr_contraction *shape = plan->product->shape;
  const mr_product_routines *routines = plan->product->routines;
  int64_t size = routines->element_size;
  int64_t b_span = plan->k * llabs(shape->b_depth_stride) * size;
  plan->packs_b = !mr_can_read_b_in_place(plan) || plan->m >= MANY_ROWS ||
                  (b_span > UNPACKED_B_BYTES && plan->m > FEW_ROWS);
  plan->prefetches_b = mr_is_b_cold(plan) && (shape->b_column_stride == 1 ||
                                              shape->b_depth_stride == routines->depth_group);
  int64_t inner = shape->a_depth.count - 1;
  int64_t a_step_bytes = llabs(shape->a_depth.strides[inner]) * size;
  plan->packs_a = should_pack_a(plan, a_step_bytes);
  bool has_runs = plan->packs_a ? shape->a_rows.strides[0] == 1 : a_step_bytes == size;
  plan->prefetches_a = shape->a_rows.count == 1 && inner == 0 && has_runs &&
                       plan->m * plan->k * size > PREFETCHED_A_BYTES;
}

// Adds blocks until the threads have equal shares of several each. Cutting the rows repeats the
// packing of B, and cutting the columns repeats the reading of A, so the longer side is cut.
static void share_blocks(mr_product_plan *plan, int64_t column_parts, int64_t unit) {
  enum { FINE_SIDE = 96, COARSE_ROWS_PER_KB = 3 };
  int64_t coarse_rows = COARSE_ROWS_PER_KB * (plan->product->routines->cache_bytes >> 10);
  int64_t threads = plan->threads;
  int64_t row_parts = mr_parts_of_at_most(plan->m, coarse_rows);
  for (;;) {
    mr_set_blocks(plan, row_parts, column_parts, unit);
    if (threads == 1) return;
    int64_t tasks = mr_block_count(plan);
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

static int64_t deepest_slab(const mr_product_plan *plan) {
  const mr_product_routines *routines = plan->product->routines;
  if (!plan->packs_b && plan->m <= FEW_ROWS && plan->prefetches_b) return STREAMED_SLAB_DEPTH;
  if (routines->element_size == 8) return SHALLOW_SLAB_DEPTH;
  if (has_large_cache(plan)) return DEEPEST_SLAB;
  return plan->packs_a ? SHALLOW_SLAB_DEPTH : SLAB_DEPTH;
}

static void plan_blocked(mr_product_plan *plan) {
  const mr_product_routines *routines = plan->product->routines;
  choose_packing(plan);
  plan->slab_depth = mr_block_size(plan->k, mr_parts_of_at_most(plan->k, deepest_slab(plan)), 16);
  int64_t unit = mr_max(routines->panel_columns, MR_EPILOGUE_COLUMNS);
  int64_t column_bytes = mr_max(plan->slab_depth, 16) * routines->element_size;
  // With the next block of B arriving, three eighths fill the cache. Where A is packed or fetched
  // anew for each block, wider ones pay.
  int64_t block_bytes = routines->cache_bytes / 8 * (plan->packs_a || plan->prefetches_a ? 4 : 3);
  int64_t column_parts = mr_parts_of_at_most(plan->n, block_bytes / column_bytes / unit * unit);
  share_blocks(plan, column_parts, unit);
}

void mr_run_blocked_product(mr_product_plan *plan) {
  plan_blocked(plan);
  mr_parallel_for(plan->pool, mr_block_count(plan), run_blocked_task, plan);
}
