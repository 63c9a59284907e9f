// Compiles routines to one ELF object.
#ifndef MESHRUN_COMPILER_CODEGEN_LLVM_OBJECT_H
#define MESHRUN_COMPILER_CODEGEN_LLVM_OBJECT_H

#include "compiler/codegen/llvm/target.h"
#include "compiler/codegen/plan/plan.h"

typedef struct mr_object_job {
  const mr_target *target;
  const mr_native_plan *plan;
  MR_LIST(const mr_routine *) routines;
  const char *dump_path;  // Gets LLVM's IR. Or NULL.
  mr_arena *arena;        // The job's own, which holds the object.
  mr_bytes object;
  mr_status status;
} mr_object_job;

// Sets the object or the status. It needs no guard, and jobs may run side by side.
void mr_compile_object(mr_object_job *job);

#endif
