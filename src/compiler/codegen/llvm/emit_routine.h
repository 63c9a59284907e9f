// Emits the native functions of a plan.
#ifndef MESHRUN_COMPILER_CODEGEN_LLVM_EMIT_ROUTINE_H
#define MESHRUN_COMPILER_CODEGEN_LLVM_EMIT_ROUTINE_H

#include "compiler/codegen/llvm/function.h"
#include "compiler/codegen/plan/plan.h"

// Defines the routine in the module of `function`. It only reads the plan, so several threads may
// emit routines at once.
void mr_emit_routine(mr_arena *scratch, mr_llvm_function *function, const mr_native_plan *plan,
                     const mr_routine *routine);

#endif
