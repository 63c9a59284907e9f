// Elements of reduce, reduce_window, dot_general and convolution, as loops inside an expression.
#ifndef MESHRUN_COMPILER_CODEGEN_FUSION_REDUCTION_H
#define MESHRUN_COMPILER_CODEGEN_FUSION_REDUCTION_H

#include "compiler/codegen/fusion/element.h"

void mr_expand_reduction(mr_expander *expander, const mr_op *op, mr_node *const *index,
                         mr_scalar *out_results);

#endif
