// Emits expressions under the emitter's current bindings.
#ifndef MESHRUN_COMPILER_CODEGEN_LLVM_EMIT_NODE_H
#define MESHRUN_COMPILER_CODEGEN_LLVM_EMIT_NODE_H

#include "compiler/codegen/llvm/emitter.h"

LLVMValueRef mr_emit_value(mr_emitter *emitter, const mr_node *node);
mr_index_value mr_emit_index(mr_emitter *emitter, const mr_node *node);

// Emits whatever part of these nodes the bound variables already decide. Called before a loop.
void mr_emit_invariants(mr_emitter *emitter, int count, mr_node *const *nodes);

#endif
