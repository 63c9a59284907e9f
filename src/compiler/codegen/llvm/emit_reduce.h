// Emits reductions: across the lanes of the loop around them, or along lanes of their own.
#ifndef MESHRUN_COMPILER_CODEGEN_LLVM_EMIT_REDUCE_H
#define MESHRUN_COMPILER_CODEGEN_LLVM_EMIT_REDUCE_H

#include "compiler/codegen/llvm/emitter.h"

// Leaves the results in the emitter's memo, with those of any reductions that share the loop.
void mr_emit_reduce(mr_emitter *emitter, const mr_node *reduce);

#endif
