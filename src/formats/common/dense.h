// Tensor constants from the raw bytes that MLIR stores, in hexadecimal text and in bytecode.
#ifndef MESHRUN_FORMATS_COMMON_DENSE_H
#define MESHRUN_FORMATS_COMMON_DENSE_H

#include "ir/attribute.h"

// Whether a constant may have this type.
bool mr_type_can_be_dense(const mr_type *type);

// `raw` holds every element, or one for all, or booleans as bits. It must live as long as the
// arena, be aligned for the element type, and may be changed. NULL if its size fits none of those.
const mr_attribute *mr_dense_from_raw(mr_arena *arena, const mr_type *type, void *raw, size_t size);

// A tensor of i64 or booleans.
const mr_attribute *mr_dense_from_integers(mr_arena *arena, mr_element_type element,
                                           mr_integers shape, const int64_t *values);

#endif
