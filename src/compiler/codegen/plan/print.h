// A plan as text, for the compiler's dumps.
#ifndef MESHRUN_COMPILER_CODEGEN_PLAN_PRINT_H
#define MESHRUN_COMPILER_CODEGEN_PLAN_PRINT_H

#include "compiler/codegen/plan/plan.h"

void mr_print_native_plan(mr_writer *writer, const mr_native_plan *plan);

#endif
