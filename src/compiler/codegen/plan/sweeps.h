// Counted loops of stencils, which do several steps on each band of the grid while it is in cache.
#ifndef MESHRUN_COMPILER_CODEGEN_PLAN_SWEEPS_H
#define MESHRUN_COMPILER_CODEGEN_PLAN_SWEEPS_H

#include "compiler/codegen/plan/plan.h"

// Gives each such loop its bands. Call it once the memory is planned, and before it is laid out.
void mr_plan_sweeps(mr_native_plan *plan);

#endif
