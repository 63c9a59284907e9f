// Runs the passes of a stencil's loop, several at a time, over a ring of bands. A pass may do a
// band once the pass before has done that band and its two neighbours.
//
// Each thread takes a stretch of the ring. It first does a trapezoid, in which each pass covers one
// band less at either end, as a wave that moves along the stretch. The triangles that are left
// between the stretches come second.
#include <stdatomic.h>

#include "backends/cpu/native_program.h"
#include "base/macros.h"

typedef struct sweep {
  const mr_native_pass *passes;
  int64_t cycle;  // The count of passes after which they repeat.
  int64_t band_count;
  int64_t stretch_count;
  int64_t first_pass;
  int64_t depth;
} sweep;

static void run_band(const sweep *s, int64_t level, int64_t band) {
  const mr_native_pass *pass = &s->passes[(s->first_pass + level) % s->cycle];
  pass->function(pass->buffers, (band + s->band_count) % s->band_count, s->band_count);
}

static int64_t stretch_start(const sweep *s, int64_t stretch) {
  return stretch * s->band_count / s->stretch_count;
}

static void run_trapezoid(void *state, int64_t stretch, int thread) {
  (void)thread;
  const sweep *s = state;
  int64_t begin = stretch_start(s, stretch);
  int64_t end = stretch_start(s, stretch + 1);
  for (int64_t front = begin; front < end; front++) {
    for (int64_t level = 0; level < s->depth && front - level >= begin + level; level++)
      run_band(s, level, front - level);
  }
}

static void run_triangle(void *state, int64_t stretch, int thread) {
  (void)thread;
  const sweep *s = state;
  int64_t middle = stretch_start(s, stretch);
  for (int64_t level = 1; level < s->depth; level++) {
    for (int64_t band = middle - level; band < middle + level; band++) run_band(s, level, band);
  }
}

mr_status mr_native_sweep(mr_context *context, const mr_native_pass *passes, int64_t pass_count,
                          int64_t step_count, int64_t band_count, int64_t depth) {
  sweep s = {passes, 2 * pass_count, band_count, mr_min(context->thread_count, band_count / 2)};
  // Triangles must not meet.
  depth = mr_min(depth, band_count / s.stretch_count / 2);
  for (; s.first_pass / pass_count < step_count; s.first_pass += s.depth) {
    if (atomic_load_explicit(context->cancelled, memory_order_relaxed))
      return mr_native_cancelled(context);
    int64_t steps_left = mr_min(step_count - s.first_pass / pass_count, depth + 1);
    s.depth = mr_min(depth, steps_left * pass_count - s.first_pass % pass_count);
    mr_parallel_for(context->pool, s.stretch_count, run_trapezoid, &s);
    if (s.depth > 1) mr_parallel_for(context->pool, s.stretch_count, run_triangle, &s);
  }
  return MR_OK;
}
