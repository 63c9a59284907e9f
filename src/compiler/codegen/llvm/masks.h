// Operations whose condition is made of several comparisons, on targets without mask registers.
#ifndef MESHRUN_COMPILER_CODEGEN_LLVM_MASKS_H
#define MESHRUN_COMPILER_CODEGEN_LLVM_MASKS_H

#include "compiler/codegen/llvm/emitter.h"

// A selection, or a conversion from bool, whose operands have been emitted. NULL for any other
// node, and where LLVM does as well by itself.
LLVMValueRef mr_emit_by_register(mr_emitter *emitter, const mr_node *node,
                                 const LLVMValueRef *operands);

#endif
