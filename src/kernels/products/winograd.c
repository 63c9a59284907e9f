// Winograd's convolution F(4x4, 3x3), which takes a quarter of the multiplications of the sum.
//
// Tiles are grouped in blocks, input channels in slabs, and output channels in columns. A slab of a
// block meets its weights at each of 36 positions. Of the two transformed operands, the smaller is
// made once for all threads, and the larger by each task in its own cache, so that it never reaches
// main memory. Either way each sum has the same order.
#include <string.h>

#include "kernels/products/kernels.h"
#include "kernels/products/runs.h"

enum {
  TILE = MR_WINOGRAD_TILE,
  SIDE = TILE + 2,
  POSITIONS = SIDE * SIDE,
  TAPS = 9,
  SLAB_CHANNELS = 64,
  BLOCK_TILES = 54,  // Where the task transforms the weights, which many tiles must repay.
  SMALL_BLOCK_TILES = 2 * MR_TILE_ROWS,  // Where it transforms the input.
  LEAST_TILES_FOR_SHARED_WEIGHTS = 96,
  MOST_SHARED_WEIGHT_BYTES = 4 << 20,
  BLOCK_COLUMNS = 32,
  ROUND_BYTES = 4 << 20,
  // Added to the strides between positions, so that they fall into different sets of the cache.
  SKEW = MR_CACHE_LINE / sizeof(float),
};

enum { INPUT, WEIGHTS, OUTPUT };

typedef struct winograd_plan {
  const mr_product_routines *routines;
  const mr_kernel_call *call;
  const mr_winograd *shape;
  int64_t tiles_across;
  int64_t tiles_down;
  int64_t tile_count;
  int64_t block_tiles;
  int64_t slab_count;
  int64_t slab_channels;
  int64_t columns;  // Output channels in a task.
  int64_t column_blocks;
  int64_t first_tile;  // Of this round.

  // The strides between positions, and the memory. A block's inputs are
  // [slab][position][tile][channel].
  int64_t input_stride;
  int64_t weight_stride;
  int64_t sum_stride;
  float *zeros;  // One pixel of padding.
  bool shares_weights;
  float *shared;  // Inputs by block, or weights as [column block][slab][position][panels].
  // For each thread: sums, one pixel for outputs off the edge, and the operand that is not shared.
  float *thread_memory;
  int64_t thread_stride;
} winograd_plan;

typedef struct tile_place {
  int64_t image;
  int64_t y;
  int64_t x;
} tile_place;

static tile_place locate(const winograd_plan *plan, int64_t tile) {
  int64_t row = tile / plan->tiles_across;
  return (tile_place){row / plan->tiles_down, row % plan->tiles_down * TILE,
                      tile % plan->tiles_across * TILE};
}

static void list_input_pixels(const winograd_plan *plan, tile_place place,
                              const float **out_pixels) {
  const mr_winograd *shape = plan->shape;
  const float *input = plan->call->buffers[INPUT];
  for (int64_t y = place.y - shape->top; y < place.y - shape->top + SIDE; y++) {
    int64_t row = (place.image * shape->input_height + y) * shape->input_width;
    for (int64_t x = place.x - shape->left; x < place.x - shape->left + SIDE; x++) {
      bool is_inside = y >= 0 && y < shape->input_height && x >= 0 && x < shape->input_width;
      *out_pixels++ = is_inside ? input + (row + x) * shape->inputs : plan->zeros;
    }
  }
}

static int64_t input_slab_floats(const winograd_plan *plan) {
  return POSITIONS * plan->input_stride;
}

static int64_t weight_slab_floats(const winograd_plan *plan) {
  return POSITIONS * plan->weight_stride;
}

static float *shared_inputs(const winograd_plan *plan, int64_t block) {
  return plan->shared + block * plan->slab_count * input_slab_floats(plan);
}

// `out_tile` is the tile's place in the first slab.
static void transform_tile(const winograd_plan *plan, int64_t tile, float *out_tile) {
  const float *pixels[POSITIONS];
  list_input_pixels(plan, locate(plan, tile), pixels);
  for (int64_t first = 0; first < plan->shape->inputs; first += SLAB_CHANNELS) {
    int64_t channels = mr_min(SLAB_CHANNELS, plan->shape->inputs - first);
    plan->routines->winograd.transform_input(pixels, first, channels, out_tile, plan->input_stride);
    out_tile += input_slab_floats(plan);
  }
}

static void share_tile(void *state, int64_t task, int thread) {
  (void)thread;
  const winograd_plan *plan = state;
  float *block = shared_inputs(plan, task / plan->block_tiles);
  transform_tile(plan, plan->first_tile + task,
                 block + task % plan->block_tiles * plan->slab_channels);
}

// The first tap's weights from one input channel and one output channel on.
static mr_panel_source weights_at(const winograd_plan *plan, int64_t input, int64_t output) {
  const mr_winograd *shape = plan->shape;
  const float *weights = plan->call->buffers[WEIGHTS];
  return (mr_panel_source){.data = weights + input * shape->outputs + output,
                           .type = MR_F32,
                           .depth = mr_min(SLAB_CHANNELS, shape->inputs - input),
                           .columns = mr_min(plan->columns, shape->outputs - output),
                           .depth_stride = shape->outputs,
                           .column_stride = 1};
}

// Those of the register tiles at one position.
static int64_t count_steps(const winograd_plan *plan, const mr_panel_source *taps, int64_t tiles) {
  return mr_divide_up(tiles, MR_TILE_ROWS) * taps->depth *
         mr_divide_up(taps->columns, plan->routines->panel_columns);
}

// Loads one tap of the weights that come next, over the products at four positions.
static mr_prefetch prefetch_tap(const winograd_plan *plan, const mr_panel_source *next, int tap,
                                int64_t tiles) {
  int64_t row_bytes = plan->shape->outputs * (int64_t)sizeof(float);
  int64_t steps = POSITIONS / TAPS * count_steps(plan, next, tiles);
  return mr_plan_prefetch(plan->routines,
                          (const char *)next->data + tap * plan->shape->inputs * row_bytes,
                          next->depth, next->columns * (int64_t)sizeof(float), row_bytes, steps);
}

static void transform_slab(const winograd_plan *plan, int64_t slab, int64_t output,
                           float *out_weights) {
  mr_panel_source taps = weights_at(plan, slab * SLAB_CHANNELS, output);
  plan->routines->winograd.transform_weights(&taps, plan->shape->inputs * plan->shape->outputs,
                                             out_weights, plan->weight_stride);
}

static void share_slab(void *state, int64_t task, int thread) {
  (void)thread;
  const winograd_plan *plan = state;
  transform_slab(plan, task % plan->slab_count, task / plan->slab_count * plan->columns,
                 plan->shared + task * weight_slab_floats(plan));
}

// Some tiles and some output channels, with the memory of the thread that works on them.
typedef struct winograd_block {
  int64_t first_tile;
  int64_t tiles;
  int64_t output;
  const float *inputs;
  float *sums;
  float *spare_pixel;
  float *own_operand;
} winograd_block;

// Tiles go through an array of pixels at an even pace. This loads one slab's share of what lies a
// row of tiles beyond the block, over the products at half of the positions.
static mr_prefetch prefetch_pixels(const winograd_plan *plan, const winograd_block *block,
                                   const mr_panel_source *taps, int64_t slab, int buffer) {
  const mr_winograd *shape = plan->shape;
  int64_t floats = buffer == INPUT ? shape->input_height * shape->input_width * shape->inputs
                                   : shape->height * shape->width * shape->outputs;
  int64_t bytes = shape->images * floats * (int64_t)sizeof(float);
  int64_t tile_bytes = bytes / plan->tile_count;
  int64_t share = block->tiles * tile_bytes / (plan->column_blocks * plan->slab_count) + 1;
  int64_t lead = plan->tiles_across + (buffer == INPUT ? block->tiles + plan->tiles_across / 4 : 0);
  int64_t begin = (block->first_tile + lead) * tile_bytes +
                  (block->output / plan->columns * plan->slab_count + slab) * share;
  if (begin >= bytes) return (mr_prefetch){0};
  return mr_plan_prefetch(plan->routines, (const char *)plan->call->buffers[buffer] + begin, 1,
                          mr_min(share, bytes - begin), 0,
                          POSITIONS / 2 * count_steps(plan, taps, block->tiles));
}

static void multiply_slab(const winograd_plan *plan, const winograd_block *block, int64_t slab,
                          const float *weights) {
  const mr_product_routines *routines = plan->routines;
  mr_panel_source taps = weights_at(plan, slab * SLAB_CHANNELS, block->output);
  mr_panel_source next =
      slab + 1 < plan->slab_count
          ? weights_at(plan, (slab + 1) * SLAB_CHANNELS, block->output)
          : weights_at(plan, 0, (block->output + taps.columns) % plan->shape->outputs);
  mr_strip strip = {.segments = &(mr_segment){0, taps.depth},
                    .segment_count = 1,
                    .a_step = 1,
                    .b_step = routines->panel_columns,
                    .b_panel_stride = routines->panel_columns * taps.depth,
                    .c_stride = plan->columns,
                    .columns = taps.columns,
                    .alpha = 1,
                    .beta = slab > 0};
  const float *inputs = block->inputs + slab * input_slab_floats(plan);
  for (int position = 0; position < POSITIONS; position++, inputs += plan->input_stride) {
    if (!plan->shares_weights && position % (POSITIONS / TAPS) == 0)
      strip.prefetch = prefetch_tap(plan, &next, position / (POSITIONS / TAPS), block->tiles);
    if (plan->shares_weights && position % (POSITIONS / 2) == 0)
      strip.prefetch = prefetch_pixels(plan, block, &taps, slab, position == 0 ? OUTPUT : INPUT);
    strip.b = weights + position * plan->weight_stride;
    for (int64_t tile = 0; tile < block->tiles; tile += strip.row_count) {
      strip.row_count = mr_strip_height(block->tiles - tile);
      for (int64_t i = 0; i < strip.row_count; i++)
        strip.a_rows[i] = inputs + (tile + i) * plan->slab_channels;
      strip.c = block->sums + position * plan->sum_stride + tile * plan->columns;
      routines->multiply_strip(&strip);
    }
  }
}

// The transforms would spread a NaN or an infinity over its whole tile, and can overflow where the
// sum does not. So a row of such a tile is computed again by the definition.
static void convolve_row_directly(const winograd_plan *plan, tile_place place, int y, int64_t count,
                                  int64_t output, float *out_row) {
  const mr_winograd *shape = plan->shape;
  const float *pixels[POSITIONS];
  list_input_pixels(plan, place, pixels);
  mr_panel_source taps = weights_at(plan, 0, output);
  mr_strip strip = {.row_count = count,
                    .segments = &(mr_segment){0, shape->inputs},
                    .segment_count = 1,
                    .a_step = 1,
                    .b_step = shape->outputs,
                    .b_panel_stride = plan->routines->panel_columns,
                    .c = out_row,
                    .c_stride = shape->outputs,
                    .columns = taps.columns,
                    .alpha = 1};
  for (int tap = 0; tap < TAPS; tap++) {
    for (int x = 0; x < count; x++) strip.a_rows[x] = pixels[(y + tap / 3) * SIDE + x + tap % 3];
    strip.b = (const float *)taps.data + tap * shape->inputs * shape->outputs;
    strip.beta = tap > 0;
    plan->routines->multiply_strip(&strip);
  }
}

static void finish_tile(const winograd_plan *plan, int64_t tile, int64_t output, const float *sums,
                        float *spare_pixel) {
  const mr_winograd *shape = plan->shape;
  const mr_kernel_call *call = plan->call;
  tile_place place = locate(plan, tile);
  int64_t height = mr_min(TILE, shape->height - place.y);
  int64_t width = mr_min(TILE, shape->width - place.x);
  int64_t columns = mr_min(plan->columns, shape->outputs - output);
  int64_t corner = (place.image * shape->height + place.y) * shape->width + place.x;
  float *result = (float *)call->buffers[OUTPUT] + output;
  float *pixels[TILE * TILE];
  for (int y = 0; y < TILE; y++) {
    for (int x = 0; x < TILE; x++) {
      int64_t pixel = corner + y * shape->width + x;
      pixels[y * TILE + x] =
          y < height && x < width ? result + pixel * shape->outputs : spare_pixel;
    }
  }
  bool is_finite =
      plan->routines->winograd.transform_output(sums, plan->sum_stride, columns, pixels);
  for (int y = 0; y < height; y++) {
    if (!is_finite) convolve_row_directly(plan, place, y, width, output, pixels[y * TILE]);
    int64_t first = corner + y * shape->width;
    if (call->epilogue)
      call->epilogue(call->callback_buffers, first, first + width, output, output + columns);
  }
}

static void finish_block(const winograd_plan *plan, const winograd_block *block) {
  for (int64_t i = 0; i < block->tiles; i++) {
    finish_tile(plan, block->first_tile + i, block->output, block->sums + i * plan->columns,
                block->spare_pixel);
  }
}

static winograd_block begin_block(const winograd_plan *plan, int64_t index, int thread) {
  winograd_block block = {.first_tile = plan->first_tile + index * plan->block_tiles,
                          .sums = plan->thread_memory + thread * plan->thread_stride};
  block.tiles = mr_min(plan->block_tiles, plan->tile_count - block.first_tile);
  block.spare_pixel = block.sums + POSITIONS * plan->sum_stride;
  block.own_operand = block.spare_pixel + plan->columns;
  return block;
}

static void run_on_shared_inputs(void *state, int64_t task, int thread) {
  const winograd_plan *plan = state;
  winograd_block block = begin_block(plan, task / plan->column_blocks, thread);
  block.inputs = shared_inputs(plan, task / plan->column_blocks);
  block.output = task % plan->column_blocks * plan->columns;
  for (int64_t slab = 0; slab < plan->slab_count; slab++) {
    transform_slab(plan, slab, block.output, block.own_operand);
    multiply_slab(plan, &block, slab, block.own_operand);
  }
  finish_block(plan, &block);
}

static void run_on_shared_weights(void *state, int64_t task, int thread) {
  const winograd_plan *plan = state;
  winograd_block block = begin_block(plan, task, thread);
  block.inputs = block.own_operand;
  for (int64_t i = 0; i < block.tiles; i++)
    transform_tile(plan, block.first_tile + i, block.own_operand + i * plan->slab_channels);
  const float *weights = plan->shared;
  for (; block.output < plan->shape->outputs; block.output += plan->columns) {
    for (int64_t slab = 0; slab < plan->slab_count; slab++, weights += weight_slab_floats(plan))
      multiply_slab(plan, &block, slab, weights);
    finish_block(plan, &block);
  }
}

static int64_t count_weight_floats(const winograd_plan *plan) {
  return plan->column_blocks * plan->slab_count * weight_slab_floats(plan);
}

static winograd_plan make_plan(const mr_product_routines *routines, const mr_kernel_call *call) {
  const mr_winograd *shape = call->parameters;
  winograd_plan plan = {.routines = routines,
                        .call = call,
                        .shape = shape,
                        .tiles_across = mr_divide_up(shape->width, TILE),
                        .tiles_down = mr_divide_up(shape->height, TILE),
                        .slab_count = mr_divide_up(shape->inputs, SLAB_CHANNELS),
                        .slab_channels = mr_min(shape->inputs, SLAB_CHANNELS),
                        .columns = mr_max(BLOCK_COLUMNS, routines->panel_columns)};
  plan.tile_count = shape->images * plan.tiles_down * plan.tiles_across;
  plan.column_blocks = mr_divide_up(shape->outputs, plan.columns);
  plan.weight_stride = plan.slab_channels * plan.columns + SKEW;
  plan.shares_weights = plan.tile_count >= LEAST_TILES_FOR_SHARED_WEIGHTS &&
                        count_weight_floats(&plan) * sizeof(float) <= MOST_SHARED_WEIGHT_BYTES;
  int64_t most_tiles = plan.shares_weights ? SMALL_BLOCK_TILES : BLOCK_TILES;
  plan.block_tiles = mr_divide_up(plan.tile_count, mr_divide_up(plan.tile_count, most_tiles));
  plan.input_stride = plan.block_tiles * plan.slab_channels + SKEW;
  plan.sum_stride = plan.block_tiles * plan.columns + SKEW;
  int64_t own_floats =
      plan.shares_weights ? plan.slab_count * input_slab_floats(&plan) : weight_slab_floats(&plan);
  plan.thread_stride = POSITIONS * plan.sum_stride + plan.columns + own_floats;
  return plan;
}

static mr_status find_memory(mr_context *context, winograd_plan *plan, int64_t shared_floats) {
  int64_t inputs = plan->shape->inputs;
  int64_t floats = inputs + shared_floats + context->thread_count * plan->thread_stride;
  void *scratch = NULL;
  MR_TRY(mr_context_scratch(context, floats * sizeof(float), &scratch));
  plan->zeros = memset(scratch, 0, inputs * sizeof(float));
  plan->shared = plan->zeros + inputs;
  plan->thread_memory = plan->shared + shared_floats;
  return MR_OK;
}

// Each round transforms the input of as many blocks as the last cache holds.
static mr_status run_in_rounds(mr_context *context, winograd_plan *plan) {
  int64_t block_floats = plan->slab_count * input_slab_floats(plan);
  int64_t round_blocks = mr_max(ROUND_BYTES / (int64_t)sizeof(float) / block_floats,
                                mr_divide_up(2 * context->thread_count, plan->column_blocks));
  round_blocks = mr_min(round_blocks, mr_divide_up(plan->tile_count, plan->block_tiles));
  MR_TRY(find_memory(context, plan, round_blocks * block_floats));
  while (plan->first_tile < plan->tile_count) {
    int64_t tiles = mr_min(round_blocks * plan->block_tiles, plan->tile_count - plan->first_tile);
    int64_t blocks = mr_divide_up(tiles, plan->block_tiles);
    mr_parallel_for(context->pool, tiles, share_tile, plan);
    mr_parallel_for(context->pool, blocks * plan->column_blocks, run_on_shared_inputs, plan);
    plan->first_tile += tiles;
  }
  return MR_OK;
}

mr_status mr_run_winograd(mr_context *context, const mr_product_routines *routines,
                          const mr_kernel_call *call) {
  winograd_plan plan = make_plan(routines, call);
  if (!plan.shares_weights) return run_in_rounds(context, &plan);
  MR_TRY(find_memory(context, &plan, count_weight_floats(&plan)));
  mr_parallel_for(context->pool, plan.column_blocks * plan.slab_count, share_slab, &plan);
  mr_parallel_for(context->pool, mr_divide_up(plan.tile_count, plan.block_tiles),
                  run_on_shared_weights, &plan);
  return MR_OK;
}

mr_status mr_winograd_kernel(mr_context *context, const mr_kernel_call *call) {
  return mr_run_winograd(context, mr_product_routines_for(context->isa, MR_F32), call);
}
