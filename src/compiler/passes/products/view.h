// Seeing through the ops that only rearrange a tensor, so that a kernel reads it where it lies.
#ifndef MESHRUN_COMPILER_PASSES_PRODUCTS_VIEW_H
#define MESHRUN_COMPILER_PASSES_PRODUCTS_VIEW_H

#include "ir/builder.h"

// The element at an index is base[offset + dynamic_offset + the sum of index[i] * strides[i]].
typedef struct mr_view {
  mr_value *base;
  int64_t offset;
  mr_value *dynamic_offset;  // An i64 scalar, or NULL.
  int64_t strides[MR_MAX_RANK];
} mr_view;

// The value as its own base.
mr_view mr_dense_view(mr_value *value);

// Looks through transposes, reshapes, broadcasts and slices and, if `may_narrow`, through exact
// conversions from a narrow type.
mr_view mr_find_view(const mr_builder *builder, mr_value *value, bool may_narrow);

// Whether the kernels can widen this type to f32 as they read it.
bool mr_is_narrow_type(mr_element_type type);

#endif
