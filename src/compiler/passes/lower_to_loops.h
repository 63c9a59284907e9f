// The parts of mr_lower_to_loops that differentiation needs too.
#ifndef MESHRUN_COMPILER_PASSES_LOWER_TO_LOOPS_H
#define MESHRUN_COMPILER_PASSES_LOWER_TO_LOOPS_H

#include "ir/builder.h"

// The indices of a gather or a scatter, each moved to the nearest at which a window of `sizes` lies
// within the operand.
mr_value *mr_build_clamped_indices(const mr_builder *builder, const mr_op *op, mr_integers sizes);

// For each update of a scatter, the element of `table` at the place where it lands, or the scalar
// `outside` if it is dropped. The table has the shape of the scatter's results.
mr_value *mr_build_scatter_targets(const mr_builder *builder, const mr_op *op, mr_value *table,
                                   mr_value *outside);

// Replaces a scatter that has updates by a loop over them.
void mr_lower_scatter_to_loop(const mr_builder *builder, mr_op *op);

#endif
