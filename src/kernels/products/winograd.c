// Winograd's convolution F(4x4, 3x3), which takes a quarter of the multiplications of the sum.
//
// Tiles are grouped in blocks, and input channels in slabs. A round first transforms the input of
// some blocks into memory that all threads share. Then a task takes one block and some output
// channels: for each slab it transforms the weights into its own cache, and multiplies at each of
// the 36 positions. So the transformed weights, four times as large as the weights, never reach
// main memory.
#include <string.h>

#include "kernels/products/kernels.h"
#include "kernels/products/runs.h"

enum {
  TILE = MR_WINOGRAD_TILE,
  SIDE = TILE + 2,
  POSITIONS = SIDE * SIDE,
  TAPS = 9,
  SLAB_CHANNELS = 64,
  BLOCK_TILES = 54,
  BLOCK_COLUMNS = 32,
  ROUND_BYTES = 4 << 20,
  // Added to the strides between positions, so that they fall into different sets of the cache.
  SKEW = MR_CACHE_LINE / sizeof(float),
};

typedef struct winograd_plan {
  const mr_product_routines *routines;
  const mr_kernel_call *call;
  const mr_winograd *shape;
  int64_t tiles_across;
  int64_t tiles_down;
  int64_t tile_count;
  int64_t block_tiles;
  int64_t slab_count;
  int64_t columns;  // Output channels in a task.
  int64_t column_blocks;
  int64_t first_tile;  // Of this round.

  // The strides between positions, and the memory. Inputs are
  // [block][slab][position][tile][channel].
  int64_t input_stride;
  int64_t weight_stride;
  int64_t sum_stride;
  float *zeros;  // One pixel of padding.
  float *inputs;
  float *thread_memory;  // For each thread: weights, sums, and one pixel for outputs off the edge.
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
  const float *input = plan->call->buffers[0];
  for (int64_t y = place.y - shape->top; y < place.y - shape->top + SIDE; y++) {
    int64_t row = (place.image * shape->input_height + y) * shape->input_width;
    for (int64_t x = place.x - shape->left; x < place.x - shape->left + SIDE; x++) {
      bool is_inside = y >= 0 && y < shape->input_height && x >= 0 && x < shape->input_width;
      *out_pixels++ = is_inside ? input + (row + x) * shape->inputs : plan->zeros;
    }
  }
}

static float *transformed_inputs(const winograd_plan *plan, int64_t block, int64_t slab) {
  return plan->inputs + (block * plan->slab_count + slab) * POSITIONS * plan->input_stride;
}

static void run_input_task(void *state, int64_t task, int thread) {
  (void)thread;
  const winograd_plan *plan = state;
  const float *pixels[POSITIONS];
  list_input_pixels(plan, locate(plan, plan->first_tile + task), pixels);
  for (int64_t slab = 0; slab < plan->slab_count; slab++) {
    int64_t first = slab * SLAB_CHANNELS;
    float *tile = transformed_inputs(plan, task / plan->block_tiles, slab) +
                  task % plan->block_tiles * SLAB_CHANNELS;
    plan->routines->winograd.transform_input(pixels, first,
                                             mr_min(SLAB_CHANNELS, plan->shape->inputs - first),
                                             tile, plan->input_stride);
  }
}

// The first tap's weights from one input channel and one output channel on.
static mr_panel_source weights_at(const winograd_plan *plan, int64_t input, int64_t output) {
  const mr_winograd *shape = plan->shape;
  const float *weights = plan->call->buffers[1];
  return (mr_panel_source){.data = weights + input * shape->outputs + output,
                           .type = MR_F32,
                           .depth = mr_min(SLAB_CHANNELS, shape->inputs - input),
                           .columns = mr_min(plan->columns, shape->outputs - output),
                           .depth_stride = shape->outputs,
                           .column_stride = 1};
}

// Loads one tap of the weights that come next, over the products at four positions.
static mr_prefetch prefetch_tap(const winograd_plan *plan, const mr_panel_source *next, int tap,
                                int64_t tiles) {
  int64_t row_bytes = plan->shape->outputs * (int64_t)sizeof(float);
  int64_t steps = POSITIONS / TAPS * mr_divide_up(tiles, MR_TILE_ROWS) * next->depth *
                  mr_divide_up(next->columns, plan->routines->panel_columns);
  return mr_plan_prefetch(plan->routines,
                          (const char *)next->data + tap * plan->shape->inputs * row_bytes,
                          next->depth, next->columns * (int64_t)sizeof(float), row_bytes, steps);
}

static void multiply_slab(const winograd_plan *plan, int64_t block, int64_t tiles, int64_t slab,
                          int64_t output, float *weights, float *sums) {
  const mr_winograd *shape = plan->shape;
  const mr_product_routines *routines = plan->routines;
  mr_panel_source taps = weights_at(plan, slab * SLAB_CHANNELS, output);
  routines->winograd.transform_weights(&taps, shape->inputs * shape->outputs, weights,
                                       plan->weight_stride);
  mr_panel_source next = slab + 1 < plan->slab_count
                             ? weights_at(plan, (slab + 1) * SLAB_CHANNELS, output)
                             : weights_at(plan, 0, (output + taps.columns) % shape->outputs);
  mr_strip strip = {.segments = &(mr_segment){0, taps.depth},
                    .segment_count = 1,
                    .a_step = 1,
                    .b_step = routines->panel_columns,
                    .b_panel_stride = routines->panel_columns * taps.depth,
                    .c_stride = plan->columns,
                    .columns = taps.columns,
                    .alpha = 1,
                    .beta = slab > 0};
  for (int position = 0; position < POSITIONS; position++) {
    if (position % (POSITIONS / TAPS) == 0)
      strip.prefetch = prefetch_tap(plan, &next, position / (POSITIONS / TAPS), tiles);
    const float *inputs = transformed_inputs(plan, block, slab) + position * plan->input_stride;
    strip.b = weights + position * plan->weight_stride;
    for (int64_t tile = 0; tile < tiles; tile += strip.row_count) {
      strip.row_count = mr_strip_height(tiles - tile);
      for (int64_t i = 0; i < strip.row_count; i++)
        strip.a_rows[i] = inputs + (tile + i) * SLAB_CHANNELS;
      strip.c = sums + position * plan->sum_stride + tile * plan->columns;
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
  float *result = (float *)call->buffers[2] + output;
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

static void run_output_task(void *state, int64_t task, int thread) {
  const winograd_plan *plan = state;
  int64_t block = task / plan->column_blocks;
  int64_t output = task % plan->column_blocks * plan->columns;
  int64_t first_tile = plan->first_tile + block * plan->block_tiles;
  int64_t tiles = mr_min(plan->block_tiles, plan->tile_count - first_tile);
  float *weights = plan->thread_memory + thread * plan->thread_stride;
  float *sums = weights + POSITIONS * plan->weight_stride;
  float *spare_pixel = sums + POSITIONS * plan->sum_stride;
  for (int64_t slab = 0; slab < plan->slab_count; slab++)
    multiply_slab(plan, block, tiles, slab, output, weights, sums);
  for (int64_t i = 0; i < tiles; i++)
    finish_tile(plan, first_tile + i, output, sums + i * plan->columns, spare_pixel);
}

static winograd_plan make_plan(const mr_product_routines *routines, const mr_kernel_call *call) {
  const mr_winograd *shape = call->parameters;
  winograd_plan plan = {.routines = routines,
                        .call = call,
                        .shape = shape,
                        .tiles_across = mr_divide_up(shape->width, TILE),
                        .tiles_down = mr_divide_up(shape->height, TILE),
                        .slab_count = mr_divide_up(shape->inputs, SLAB_CHANNELS),
                        .columns = mr_max(BLOCK_COLUMNS, routines->panel_columns)};
  plan.tile_count = shape->images * plan.tiles_down * plan.tiles_across;
  plan.block_tiles = mr_divide_up(plan.tile_count, mr_divide_up(plan.tile_count, BLOCK_TILES));
  plan.column_blocks = mr_divide_up(shape->outputs, plan.columns);
  plan.input_stride = plan.block_tiles * SLAB_CHANNELS + SKEW;
  plan.weight_stride = SLAB_CHANNELS * plan.columns + SKEW;
  plan.sum_stride = plan.block_tiles * plan.columns + SKEW;
  plan.thread_stride = POSITIONS * (plan.weight_stride + plan.sum_stride) + plan.columns;
  return plan;
}

mr_status mr_run_winograd(mr_context *context, const mr_product_routines *routines,
                          const mr_kernel_call *call) {
  winograd_plan plan = make_plan(routines, call);
  int64_t block_floats = plan.slab_count * POSITIONS * plan.input_stride;
  int64_t round_blocks = mr_max(ROUND_BYTES / (int64_t)sizeof(float) / block_floats,
                                mr_divide_up(2 * context->thread_count, plan.column_blocks));
  round_blocks = mr_min(round_blocks, mr_divide_up(plan.tile_count, plan.block_tiles));
  int64_t floats =
      plan.shape->inputs + round_blocks * block_floats + context->thread_count * plan.thread_stride;
  void *scratch = NULL;
  MR_TRY(mr_context_scratch(context, floats * sizeof(float), &scratch));
  plan.zeros = memset(scratch, 0, plan.shape->inputs * sizeof(float));
  plan.inputs = plan.zeros + plan.shape->inputs;
  plan.thread_memory = plan.inputs + round_blocks * block_floats;
  while (plan.first_tile < plan.tile_count) {
    int64_t tiles = mr_min(round_blocks * plan.block_tiles, plan.tile_count - plan.first_tile);
    int64_t blocks = mr_divide_up(tiles, plan.block_tiles);
    mr_parallel_for(context->pool, tiles, run_input_task, &plan);
    mr_parallel_for(context->pool, blocks * plan.column_blocks, run_output_task, &plan);
    plan.first_tile += tiles;
  }
  return MR_OK;
}

mr_status mr_winograd_kernel(mr_context *context, const mr_kernel_call *call) {
  return mr_run_winograd(context, mr_product_routines_for(context->isa, MR_F32), call);
}
