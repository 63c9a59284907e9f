// Spelling an elementwise op in the oldest StableHLO, by the formula that the CPU engine has for
// it.
#ifndef MESHRUN_BACKENDS_PJRT_LOWERING_FORMULAS_H
#define MESHRUN_BACKENDS_PJRT_LOWERING_FORMULAS_H

#include "ir/builder.h"

// A rule, as compiler/passes/rewrite.h has them.
mr_status mr_replace_with_formula(const mr_builder *builder, mr_op *op);

#endif
