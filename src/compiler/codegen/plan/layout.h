// Lays the buffers out in one arena, where those that are never alive together share bytes.
#ifndef MESHRUN_COMPILER_CODEGEN_PLAN_LAYOUT_H
#define MESHRUN_COMPILER_CODEGEN_PLAN_LAYOUT_H

#include "compiler/codegen/plan/plan.h"

void mr_lay_out_arena(mr_native_plan *plan);

#endif
