// Chooses the steps that a profile times, and describes them. See backends/cpu/probes.h.
#ifndef MESHRUN_COMPILER_CODEGEN_PLAN_PROBES_H
#define MESHRUN_COMPILER_CODEGEN_PLAN_PROBES_H

#include "backends/cpu/native_program.h"
#include "compiler/codegen/plan/plan.h"

// Sets the steps' probes, once memory is planned, and lists them in `program`, in `arena`.
void mr_plan_probes(mr_arena *arena, mr_native_plan *plan, const mr_op_role *roles,
                    mr_native_program *program);

#endif
