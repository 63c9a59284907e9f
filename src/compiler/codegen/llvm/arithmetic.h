// The instructions for the arithmetic kinds of node.
#ifndef MESHRUN_COMPILER_CODEGEN_LLVM_ARITHMETIC_H
#define MESHRUN_COMPILER_CODEGEN_LLVM_ARITHMETIC_H

#include "compiler/codegen/llvm/function.h"
#include "compiler/loops/node.h"

// The operands are the values of the node's, each a scalar or a vector of the one common width.
LLVMValueRef mr_emit_arithmetic(const mr_llvm_function *function, const mr_node *node,
                                const LLVMValueRef *operands);

#endif
