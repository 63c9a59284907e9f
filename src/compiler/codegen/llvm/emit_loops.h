// Emits the loops and the stores of a fusion.
#ifndef MESHRUN_COMPILER_CODEGEN_LLVM_EMIT_LOOPS_H
#define MESHRUN_COMPILER_CODEGEN_LLVM_EMIT_LOOPS_H

#include "compiler/codegen/llvm/emitter.h"

// The part of the loops to run. Zeroed, it is all of them.
typedef struct mr_loop_share {
  LLVMValueRef task;  // With `task_count`, a share of each nest's parallel loop.
  LLVMValueRef task_count;
  const LLVMValueRef *bounds;  // Or a begin and an end for each loop of the one nest.
} mr_loop_share;

// `views` has an entry for each buffer. `scratch` is for the emitter's own use.
void mr_emit_loops(mr_arena *scratch, mr_llvm_function *function, const mr_loops *loops,
                   mr_view *views, mr_loop_share share);

// The value of `root`, where variable i has the value `variables[i]`.
LLVMValueRef mr_emit_expression(mr_arena *scratch, mr_llvm_function *function,
                                const mr_loops *loops, const mr_node *root, mr_view *views,
                                int variable_count, const LLVMValueRef *variables);

#endif
