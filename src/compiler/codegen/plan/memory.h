// Gives each stored value a place, sharing memory wherever no later read can see the difference.
#ifndef MESHRUN_COMPILER_CODEGEN_PLAN_MEMORY_H
#define MESHRUN_COMPILER_CODEGEN_PLAN_MEMORY_H

#include "compiler/codegen/plan/plan.h"

// `result_aliases` is that of mr_codegen_options.
void mr_plan_memory(mr_native_plan *plan, const int *result_aliases);

#endif
