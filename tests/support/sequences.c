#include "support/sequences.h"

const mr_sequence_functions *mr_test_sequence_build(int index, int64_t lane_size) {
  static const mr_isa isas[] = {MR_ISA_PORTABLE, MR_ISA_AVX2, MR_ISA_AVX512};
  if (index == 0) {
    return lane_size == 4 ? &mr_sequence_functions_32_wide : &mr_sequence_functions_64_wide;
  }
  mr_isa best = mr_detect_isa() == MR_ISA_NEON ? MR_ISA_PORTABLE : mr_detect_isa();
  if (index > (int)MR_COUNT_OF(isas) || isas[index - 1] > best) return NULL;
  return mr_sequence_functions_for(isas[index - 1], lane_size);
}

void mr_test_run_kernel(mr_thread_pool *pool, mr_kernel kernel, const mr_kernel_call *call) {
  mr_context context;
  mr_context_initialize(&context, NULL, pool);
  mr_status status = kernel(&context, call);
  mr_context_finalize(&context);
  assert_ok(status);
}
