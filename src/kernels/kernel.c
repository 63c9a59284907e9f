#include "kernels/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "base/allocator.h"

static mr_isa best_isa(void) {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return MR_ISA_PORTABLE;
  bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  return has_avx512 ? MR_ISA_AVX512 : MR_ISA_AVX2;
#elif defined(__aarch64__)
  return MR_ISA_NEON;
#else
  return MR_ISA_PORTABLE;
#endif
}

mr_isa mr_detect_isa(void) {
  mr_isa best = best_isa();
  const char *limit = getenv("MESHRUN_ISA");
  if (!limit) return best;
  if (strcmp(limit, "portable") == 0) return MR_ISA_PORTABLE;
  if (strcmp(limit, "avx2") == 0 && best == MR_ISA_AVX512) return MR_ISA_AVX2;
  return best;
}

void mr_context_initialize(mr_context *context, const mr_allocator *allocator,
                           mr_thread_pool *pool) {
  static const atomic_int never_cancelled = 0;
  *context = (mr_context){.cancelled = &never_cancelled,
                          .thread_count = mr_thread_pool_size(pool),
                          .pool = pool,
                          .isa = mr_detect_isa(),
                          .allocator = allocator};
}

// Each has a cache line or two to itself.
struct mr_context_worker {
  _Alignas(MR_BUFFER_ALIGNMENT) mr_context context;
};

static void free_scratch(mr_context *context) {
  mr_deallocate(context->allocator, context->scratch);
  context->scratch = NULL;
  context->scratch_size = 0;
}

static void free_workers(mr_context *context) {
  for (int i = 0; i < context->worker_count; i++) free_scratch(mr_context_worker(context, i));
  mr_deallocate(context->allocator, context->workers);
  context->workers = NULL;
  context->worker_count = 0;
}

void mr_context_finalize(mr_context *context) {
  free_scratch(context);
  free_workers(context);
}

mr_status mr_context_scratch(mr_context *context, size_t size, void **out_scratch) {
  if (!context->scratch || size > context->scratch_size) {
    free_scratch(context);
    context->scratch = mr_allocate_buffer(context->allocator, size);
    if (!context->scratch) return mr_status_out_of_memory();
    context->scratch_size = size;
  }
  *out_scratch = context->scratch;
  return MR_OK;
}

mr_context *mr_context_worker(const mr_context *context, int thread) {
  return &context->workers[thread].context;
}

mr_status mr_context_prepare_workers(mr_context *context) {
  if (context->worker_count < context->thread_count) {
    free_workers(context);
    size_t size = (size_t)context->thread_count * sizeof *context->workers;
    context->workers = mr_allocate_buffer(context->allocator, size);
    if (!context->workers) return mr_status_out_of_memory();
    context->worker_count = context->thread_count;
    for (int i = 0; i < context->thread_count; i++)
      mr_context_initialize(mr_context_worker(context, i), context->allocator, NULL);
  }
  size_t most = 0;
  for (int i = 0; i < context->thread_count; i++) {
    if (mr_context_worker(context, i)->scratch_size > most)
      most = mr_context_worker(context, i)->scratch_size;
  }
  for (int i = 0; i < context->thread_count; i++) {
    mr_context *worker = mr_context_worker(context, i);
    worker->cancelled = context->cancelled;
    worker->isa = context->isa;
    worker->site = context->site;
    void *scratch = NULL;
    if (most) MR_TRY(mr_context_scratch(worker, most, &scratch));
  }
  return MR_OK;
}
