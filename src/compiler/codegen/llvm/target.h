// The machine to compile for.
#ifndef MESHRUN_COMPILER_CODEGEN_LLVM_TARGET_H
#define MESHRUN_COMPILER_CODEGEN_LLVM_TARGET_H

#include "base/arena.h"
#include "compiler/codegen/llvm/library.h"

typedef struct mr_target {
  const char *triple;
  const char *cpu;
  const char *features;
  int vector_bytes;
  LLVMTargetRef llvm;
} mr_target;

// The arguments are those of mr_codegen_options. The strings live in `arena`.
mr_status mr_find_target(mr_arena *arena, const char *triple, const char *cpu,
                         mr_target *out_target);

#endif
