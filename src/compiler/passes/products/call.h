// What the lowerings of products and convolutions share: describing a kernel's work, and calling
// it.
#ifndef MESHRUN_COMPILER_PASSES_PRODUCTS_CALL_H
#define MESHRUN_COMPILER_PASSES_PRODUCTS_CALL_H

#include "compiler/passes/products/view.h"
#include "kernels/products/contraction.h"

// The real type in which a kernel would compute this op of two operands: MR_F32 or MR_F64.
// MR_INVALID_ELEMENT unless its result is a float and no tensor is empty, complex or quantized.
mr_element_type mr_kernel_real_type(const mr_op *op);

// Whether a kernel could compute this convolution, and it has enough work to repay a call.
bool mr_is_large_convolution(const mr_op *op);

// Whether the op wants more than the default precision, which rules out methods that round
// otherwise.
bool mr_asks_for_precision(const mr_op *op);

// A contraction whose lists each hold one axis of size 1.
mr_contraction mr_unit_contraction(mr_element_type type);

// These add an innermost axis, merging it into the last where it can. They fail on a full list.
bool mr_append_axis(mr_axes *axes, int64_t size, int64_t stride);
bool mr_append_batch(mr_contraction *shape, int64_t size, int64_t a_stride, int64_t b_stride,
                     int64_t c_stride);

// A call with one result. `epilogue_columns` is 0 where the kernel takes no epilogue.
mr_value *mr_build_product_call(const mr_builder *builder, const char *kernel, mr_bytes parameters,
                                int operand_count, mr_value *const *operands, const mr_type *type,
                                int64_t epilogue_columns);

// Calls mr_contraction_kernel, filling in the offsets and B's type from the views.
mr_value *mr_build_contraction(const mr_builder *builder, mr_contraction shape, const mr_view *a,
                               const mr_view *b, mr_integers result_shape);

#endif
