// Small factorisations and triangular solves as straight-line arithmetic on their entries, which
// the code generator keeps in registers and vectorises across a batch.
#ifndef MESHRUN_COMPILER_PASSES_LINEAR_ALGEBRA_UNROLL_H
#define MESHRUN_COMPILER_PASSES_LINEAR_ALGEBRA_UNROLL_H

#include "compiler/passes/linear_algebra/custom_calls.h"
#include "ir/builder.h"

#define MR_MOST_UNROLLED_ORDER 8

// For potrf, getrf and trsm on matrices that are not empty, up to the order above. A solve may
// have any number of right-hand sides.
void mr_build_unrolled(const mr_builder *builder, const mr_matrix_call *call,
                       mr_value **out_results);

#endif
