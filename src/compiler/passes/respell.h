// The rules of mr_respell that other passes need in the middle of their own walks.
#ifndef MESHRUN_COMPILER_PASSES_RESPELL_H
#define MESHRUN_COMPILER_PASSES_RESPELL_H

#include "ir/builder.h"

// Replaces a composite that stands for a known op by that op, and leaves any other alone.
mr_status mr_respell_composite(const mr_builder *builder, mr_op *composite);

// Replaces an op such as chlo.broadcast_add once its operands are static, and leaves any other
// alone. It is in respell_broadcasting.c.
mr_status mr_respell_broadcasting(const mr_builder *builder, mr_op *op);

// Replaces get_dimension_size by a constant if the size is static.
mr_status mr_respell_dimension_size(const mr_builder *builder, mr_op *op);

#endif
