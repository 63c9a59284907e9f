#include "backends/cpu/probes.h"

enum { BATCH_SIZE = 128 };

// A profile that stops in the middle of a long call lacks no more of it than this.
enum { LONGEST_UNFLUSHED_NANOSECONDS = 10000000 };

struct mr_probed_code {
  const mr_allocator *allocator;
  const mr_native_program *native;
  const mr_loaded_code *plain;
  uint64_t table;
  pthread_mutex_t mutex;  // Guards the mapping.
  mr_loaded_code mapped;
  _Atomic(mr_native_entry) entry;
};

// The steps of one call in flight.
typedef struct step_timer {
  mr_trace_batch batch;
  int64_t last_flush;
  int depth;
  int peer_count;
  mr_trace_span open[MR_DEEPEST_PROBE];
  mr_trace_span ended[BATCH_SIZE];
} step_timer;

static _Thread_local step_timer *current_timer;

static void flush(step_timer *timer, int64_t now) {
  mr_trace_submit(&timer->batch);
  timer->batch.span_count = 0;
  timer->last_flush = now;
}

static void end_step(step_timer *timer, int64_t now) {
  mr_trace_span span = timer->open[--timer->depth];
  span.end = now;
  if (timer->depth) timer->open[timer->depth - 1].inner += now - span.start;
  timer->ended[timer->batch.span_count++] = span;
  bool is_due = now - timer->last_flush > LONGEST_UNFLUSHED_NANOSECONDS;
  if (is_due || timer->batch.span_count == BATCH_SIZE) flush(timer, now);
}

void mr_probe_enter(int32_t probe) {
  step_timer *timer = current_timer;
  if (!timer || probe < 1 || probe >= timer->batch.label_count) return;
  int64_t now = mr_clock_now();
  int innermost = timer->open[timer->depth - 1].label;
  if (innermost && timer->batch.labels[innermost].category != MR_TRACE_LOOP) end_step(timer, now);
  if (timer->depth == MR_DEEPEST_PROBE) return;
  timer->open[timer->depth++] = (mr_trace_span){probe, timer->peer_count, .start = now};
}

void mr_probe_leave(void) {
  step_timer *timer = current_timer;
  if (timer && timer->depth > 1) end_step(timer, mr_clock_now());
}

void mr_probe_set_peers(int count) {
  if (current_timer) current_timer->peer_count = count;
}

static void unload(void *mapped) {
  mr_unload_code(mapped);
}

mr_probed_code *mr_probed_code_create_in(mr_arena *arena, const mr_native_program *native,
                                         const mr_loaded_code *plain) {
  static _Atomic uint64_t last_table;
  mr_probed_code *code = MR_NEW(arena, mr_probed_code);
  *code = (mr_probed_code){mr_arena_allocator(arena), native, plain, ++last_table,
                           PTHREAD_MUTEX_INITIALIZER};
  mr_arena_defer(arena, unload, &code->mapped);
  return code;
}

// NULL if the code cannot be mapped.
static mr_native_entry find_entry(mr_probed_code *code) {
  if (code->entry) return code->entry;
  const mr_native_program *native = code->native;
  pthread_mutex_lock(&code->mutex);
  if (!code->entry) {
    mr_status_destroy(mr_load_probed_code(code->allocator, native->objects, native->object_count,
                                          code->plain, &code->mapped));
    code->entry = code->mapped.entry;
  }
  pthread_mutex_unlock(&code->mutex);
  return code->entry;
}

mr_status mr_probed_code_call(mr_probed_code *code, mr_trace_device device, mr_context *context,
                              void *const *buffers, char *arena) {
  const mr_native_program *native = code->native;
  mr_native_entry entry = native->probe_count ? find_entry(code) : NULL;
  if (!entry) return code->plain->entry(context, buffers, arena, native->constants.data);

  step_timer timer;  // Its lists are too large to clear for each call.
  timer.batch =
      (mr_trace_batch){device,      native->probes, native->probe_count,
                       code->table, timer.ended,    .thread_count = context->thread_count};
  timer.last_flush = mr_clock_now();
  timer.open[0] = (mr_trace_span){.is_hidden = true, .start = timer.last_flush};
  timer.depth = 1;
  timer.peer_count = 0;
  step_timer *outer = current_timer;  // A callback may call another program.
  current_timer = &timer;
  mr_status status = entry(context, buffers, arena, native->constants.data);
  current_timer = outer;
  int64_t now = mr_clock_now();
  while (timer.depth) end_step(&timer, now);
  flush(&timer, now);
  return status;
}
