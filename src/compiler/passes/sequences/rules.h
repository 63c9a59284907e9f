// The rules of mr_lower_sequences. They leave no sort, top-k or FFT, but some scans.
#ifndef MESHRUN_COMPILER_PASSES_SEQUENCES_RULES_H
#define MESHRUN_COMPILER_PASSES_SEQUENCES_RULES_H

#include "ir/builder.h"

mr_status mr_lower_sort(const mr_builder *builder, mr_op *op);
mr_status mr_lower_top_k(const mr_builder *builder, mr_op *op);
mr_status mr_lower_scan(const mr_builder *builder, mr_op *op);
mr_status mr_halve_fft_of_reals(const mr_builder *builder, mr_op *op);
mr_status mr_halve_fft_to_reals(const mr_builder *builder, mr_op *op);
mr_status mr_lower_fft(const mr_builder *builder, mr_op *op);

#endif
