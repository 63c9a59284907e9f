// Shares a depthwise convolution among threads, by places and then by channels.
#include "kernels/products/kernels.h"
#include "kernels/products/runs.h"

enum { BLOCK_PLACES = 64, BLOCK_TAPS = 128, LEAST_PARALLEL_WORK = 1 << 17 };

typedef struct depthwise_plan {
  const mr_product_routines *routines;
  const mr_kernel_call *call;
  int64_t block_channels;
  int64_t channel_blocks;
} depthwise_plan;

static void run_task(void *state, int64_t task, int thread) {
  (void)thread;
  const depthwise_plan *plan = state;
  const mr_kernel_call *call = plan->call;
  const mr_depthwise *shape = call->parameters;
  int64_t size = plan->routines->element_size;
  int64_t place = task / plan->channel_blocks * BLOCK_PLACES;
  int64_t channel = task % plan->channel_blocks * plan->block_channels;
  int64_t place_offsets[BLOCK_PLACES];
  int64_t tap_offsets[BLOCK_TAPS];
  mr_depthwise_block block = {
      .input = (const char *)call->buffers[0] + channel * size,
      .output = (char *)call->buffers[2] + (place * shape->channels + channel) * size,
      .place_offsets = place_offsets,
      .place_count = mr_min(BLOCK_PLACES, mr_axes_size(&shape->places) - place),
      .tap_offsets = tap_offsets,
      .channels = mr_min(plan->block_channels, shape->channels - channel),
      .channel_stride = shape->channels};
  mr_axes_list_offsets(&shape->places, place, block.place_count, place_offsets);
  int64_t tap_count = mr_axes_size(&shape->taps);
  for (int64_t tap = 0; tap < tap_count; tap += BLOCK_TAPS) {
    block.weights = (const char *)call->buffers[1] + (tap * shape->channels + channel) * size;
    block.tap_count = mr_min(BLOCK_TAPS, tap_count - tap);
    block.accumulates = tap > 0;
    mr_axes_list_offsets(&shape->taps, tap, block.tap_count, tap_offsets);
    plan->routines->convolve_depthwise(&block);
  }
  if (call->epilogue)
    call->epilogue(call->callback_buffers, place, place + block.place_count, channel,
                   channel + block.channels);
}

mr_status mr_run_depthwise(mr_context *context, const mr_product_routines *routines,
                           const mr_kernel_call *call) {
  const mr_depthwise *shape = call->parameters;
  int64_t places = mr_axes_size(&shape->places);
  int64_t place_blocks = mr_divide_up(places, BLOCK_PLACES);
  int64_t channel_parts = mr_divide_up(context->thread_count, place_blocks);
  depthwise_plan plan = {routines, call};
  plan.block_channels =
      mr_round_up(mr_divide_up(shape->channels, channel_parts), MR_EPILOGUE_COLUMNS);
  plan.channel_blocks = mr_divide_up(shape->channels, plan.block_channels);
  bool is_large = places * shape->channels >= LEAST_PARALLEL_WORK / mr_axes_size(&shape->taps);
  mr_parallel_for(is_large ? context->pool : NULL, place_blocks * plan.channel_blocks, run_task,
                  &plan);
  return MR_OK;
}

mr_status mr_depthwise_kernel(mr_context *context, const mr_kernel_call *call) {
  const mr_depthwise *shape = call->parameters;
  return mr_run_depthwise(context, mr_product_routines_for(context->isa, shape->type), call);
}
