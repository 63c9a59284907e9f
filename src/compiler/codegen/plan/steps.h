// The first stage of a plan: its steps, in order, with the loops of each group.
#ifndef MESHRUN_COMPILER_CODEGEN_PLAN_STEPS_H
#define MESHRUN_COMPILER_CODEGEN_PLAN_STEPS_H

#include "compiler/codegen/plan/plan.h"

void mr_plan_steps(mr_native_plan *plan, const mr_op_role *roles);

#endif
