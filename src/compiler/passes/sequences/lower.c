#include "compiler/passes/sequences/lower.h"

#include "compiler/passes/rewrite.h"
#include "compiler/passes/sequences/rules.h"

static const mr_rule rules[] = {
    {"lower-sort", MR_OP_SORT, mr_lower_sort},
    {"lower-top-k", MR_OP_TOP_K, mr_lower_top_k},
    {"lower-scan", MR_OP_SCAN, mr_lower_scan},
    {"halve-fft-of-reals", MR_OP_FFT, mr_halve_fft_of_reals},
    {"halve-fft-to-reals", MR_OP_FFT, mr_halve_fft_to_reals},
    {"lower-fft", MR_OP_FFT, mr_lower_fft},
};

mr_status mr_lower_sequences(mr_module *module) {
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
