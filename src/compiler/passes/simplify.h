// The families of rules that mr_simplify applies to plain ops.
#ifndef MESHRUN_COMPILER_PASSES_SIMPLIFY_H
#define MESHRUN_COMPILER_PASSES_SIMPLIFY_H

#include "compiler/passes/build.h"

// Replaces an op on constants by its results. A large one must fit in `*budget`, which it spends.
mr_status mr_fold_constants(const mr_builder *builder, mr_op *op, int64_t *budget);

// Each gives a simpler value for an op of one result, or NULL with nothing built.
mr_value *mr_simplify_arithmetic(const mr_builder *builder, const mr_op *op);
mr_value *mr_simplify_division(const mr_builder *builder, const mr_op *op);
mr_value *mr_simplify_views(const mr_builder *builder, const mr_op *op);
mr_value *mr_simplify_slices(const mr_builder *builder, const mr_op *op);

#endif
