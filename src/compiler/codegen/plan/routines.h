// Cuts the steps into native functions of bounded size, so that compile time stays linear, and
// finds the values that must be in memory because of where they are used.
#ifndef MESHRUN_COMPILER_CODEGEN_PLAN_ROUTINES_H
#define MESHRUN_COMPILER_CODEGEN_PLAN_ROUTINES_H

#include "compiler/codegen/plan/plan.h"

void mr_plan_routines(mr_native_plan *plan);

#endif
