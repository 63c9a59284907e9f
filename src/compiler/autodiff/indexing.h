// Picking elements by index, for the rules of sorts and of pivoted factorisations.
#ifndef MESHRUN_COMPILER_AUTODIFF_INDEXING_H
#define MESHRUN_COMPILER_AUTODIFF_INDEXING_H

#include "ir/builder.h"

// Picks along `axis`. The indices have the value's leading axes, at least up to that one, and any
// further axes of the value are taken whole.
mr_value *mr_build_take_along(const mr_builder *builder, mr_value *value, mr_value *indices,
                              int axis);

#endif
