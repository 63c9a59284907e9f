// Runs the steps of a loop over tiles on many threads. Each thread has a frame for the tile's
// temporaries, and a context of its own, in which loops and kernels run on that thread alone.
#include <stdatomic.h>

#include "backends/cpu/native_program.h"
#include "backends/cpu/probes.h"
#include "base/macros.h"

typedef struct tile_loop {
  mr_context *context;
  mr_native_entry body;
  void *const *buffers;
  char *outer_frame;
  const char *constants;
  char *first_frame;
  char *other_frames;
  int64_t frame_size;
  _Atomic(mr_status) status;
} tile_loop;

static mr_status run_tile(const tile_loop *loop, mr_context *context, char *frame, int64_t tile) {
  if (atomic_load_explicit(context->cancelled, memory_order_relaxed))
    return mr_native_cancelled(context);
  *(mr_frame_header *)(void *)frame = (mr_frame_header){loop->outer_frame, tile};
  return loop->body(context, loop->buffers, frame, loop->constants);
}

static void run_task(void *state, int64_t tile, int thread) {
  tile_loop *loop = state;
  if (atomic_load_explicit(&loop->status, memory_order_relaxed)) return;
  mr_context *worker = mr_context_worker(loop->context, thread);
  char *frame = thread ? loop->other_frames + (thread - 1) * loop->frame_size : loop->first_frame;
  mr_status status = run_tile(loop, worker, frame, tile);
  if (!status) return;
  mr_status none = MR_OK;
  if (!atomic_compare_exchange_strong(&loop->status, &none, status)) mr_status_destroy(status);
}

static mr_status share_tiles(tile_loop *loop, int64_t count) {
  mr_context *context = loop->context;
  void *frames = NULL;
  MR_TRY(mr_context_scratch(context, (size_t)(loop->frame_size * (context->thread_count - 1)),
                            &frames));
  loop->other_frames = frames;
  MR_TRY(mr_context_prepare_workers(context));
  mr_probe_set_peers(context->thread_count - 1);
  mr_parallel_for(context->pool, count, run_task, loop);
  mr_probe_set_peers(0);
  MR_TRY(loop->status);
  return mr_context_prepare_workers(context);
}

mr_status mr_native_tiles(mr_context *context, mr_native_entry body, void *const *buffers,
                          char *outer_frame, const char *constants, char *frame, int64_t frame_size,
                          int64_t count) {
  tile_loop loop = {context, body, buffers, outer_frame, constants, frame, NULL, frame_size};
  // Tiles that would leave half of the threads idle run in turn, each on all the threads.
  int64_t threads = context->thread_count;
  int64_t shared = count % threads <= threads / 2 ? count - count % threads : count;
  if (threads == 1) shared = 0;
  if (shared) MR_TRY(share_tiles(&loop, shared));
  for (int64_t tile = shared; tile < count; tile++) MR_TRY(run_tile(&loop, context, frame, tile));
  return MR_OK;
}
