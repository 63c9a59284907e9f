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

void mr_context_finalize(mr_context *context) {
  mr_deallocate(context->allocator, context->scratch);
  context->scratch = NULL;
  context->scratch_size = 0;
}

mr_status mr_context_scratch(mr_context *context, size_t size, void **out_scratch) {
  if (!context->scratch || size > context->scratch_size) {
    mr_context_finalize(context);
    context->scratch = mr_allocate_buffer(context->allocator, size);
    if (!context->scratch) return mr_status_out_of_memory();
    context->scratch_size = size;
  }
  *out_scratch = context->scratch;
  return MR_OK;
}
