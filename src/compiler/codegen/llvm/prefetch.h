// Fetches ahead the rows that a loop gathers from, or scatters into, tables that outgrow the cache.
#ifndef MESHRUN_COMPILER_CODEGEN_LLVM_PREFETCH_H
#define MESHRUN_COMPILER_CODEGEN_LLVM_PREFETCH_H

#include "compiler/codegen/llvm/emitter.h"

// How many rows ahead cover the time that memory takes to answer.
#define MR_PREFETCH_DISTANCE 6

// For the iteration `ahead` of the nest's loop at `level`, which may lie past its end. It emits
// nothing unless that loop picks rows by data and the next one runs along them.
void mr_emit_prefetches(mr_emitter *emitter, int level, LLVMValueRef ahead);

#endif
