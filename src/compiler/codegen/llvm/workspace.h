// LLVM's context and target machine for one object file, and the steps from a module to that file.
#ifndef MESHRUN_COMPILER_CODEGEN_LLVM_WORKSPACE_H
#define MESHRUN_COMPILER_CODEGEN_LLVM_WORKSPACE_H

#include "base/arena.h"
#include "base/bytes.h"
#include "compiler/codegen/llvm/target.h"

typedef struct mr_llvm_workspace {
  const mr_target *target;
  LLVMTargetMachineRef machine;
  LLVMContextRef context;  // Owns the modules.
  bool has_given_up;       // After a fatal error. LLVM's objects are then never touched again.
} mr_llvm_workspace;

// It lasts as long as `arena`. Needs a guard.
mr_llvm_workspace *mr_llvm_create_workspace(mr_arena *arena, const mr_target *target,
                                            LLVMCodeGenOptLevel level);

void mr_llvm_set_target(const mr_llvm_workspace *workspace, LLVMModuleRef module);

// Verifies the module, and runs a pipeline in the syntax of LLVM's `opt`.
mr_status mr_llvm_optimize(const mr_llvm_workspace *workspace, LLVMModuleRef module,
                           const char *passes);

// The object lasts as long as `arena`. What LLVM cannot make code for gives `failure`, where LLVM
// itself would end the process. Needs a guard.
mr_status mr_llvm_emit(mr_llvm_workspace *workspace, LLVMModuleRef module, mr_status_code failure,
                       mr_arena *arena, mr_bytes *out_object);

#endif
