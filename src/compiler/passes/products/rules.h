// The rules of mr_lower_products. What they leave, the code generator turns into fused loops.
#ifndef MESHRUN_COMPILER_PASSES_PRODUCTS_RULES_H
#define MESHRUN_COMPILER_PASSES_PRODUCTS_RULES_H

#include "compiler/passes/rewrite.h"

mr_status mr_scale_after_product(const mr_builder *builder, mr_op *op);
mr_status mr_lower_dot(const mr_builder *builder, mr_op *op);
mr_status mr_split_convolution_phases(const mr_builder *builder, mr_op *op);
mr_status mr_lower_convolution(const mr_builder *builder, mr_op *op);

// An integer dot_general as a product of floats that is exact, or NULL if there is none.
mr_value *mr_build_integer_product(const mr_builder *builder, const mr_op *op, int64_t depth);

// Whether no element of a float tensor matters whose index along `columns` is above that along
// `rows`, because a select then replaces it.
bool mr_is_masked_above(const mr_value *value, int64_t rows, int64_t columns);

#endif
