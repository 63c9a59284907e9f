// Composites that stand for an op which the IR knows.
#ifndef MESHRUN_COMPILER_PASSES_RESPELL_H
#define MESHRUN_COMPILER_PASSES_RESPELL_H

#include "ir/builder.h"

// Replaces such a composite by its op, and leaves any other alone.
mr_status mr_respell_composite(const mr_builder *builder, mr_op *composite);

#endif
