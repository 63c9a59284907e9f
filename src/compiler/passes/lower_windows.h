// The parts of mr_lower_windows that differentiation needs too.
#ifndef MESHRUN_COMPILER_PASSES_LOWER_WINDOWS_H
#define MESHRUN_COMPILER_PASSES_LOWER_WINDOWS_H

#include "ir/builder.h"

// The axis along which each window reaches back to one end of the operand, or -1.
int mr_cumulative_axis(const mr_op *op, bool *out_is_reversed);

// For each window of a reduce_window or select_and_scatter, the row-major position in the operand
// of the element that `select` keeps, or -1 if the window has only padding.
mr_value *mr_build_selected_positions(const mr_builder *builder, const mr_op *op,
                                      const mr_block *select);

// Replaces it by a window reduction and a scatter.
mr_status mr_lower_select_and_scatter(const mr_builder *builder, mr_op *op);

#endif
