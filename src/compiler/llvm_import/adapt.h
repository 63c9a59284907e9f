// Fitting a module from another compiler to the target and to the loader.
#ifndef MESHRUN_COMPILER_LLVM_IMPORT_ADAPT_H
#define MESHRUN_COMPILER_LLVM_IMPORT_ADAPT_H

#include "compiler/codegen/llvm/target.h"

// Makes every definition private, and refuses what the loader lacks. Needs a guard.
mr_status mr_adapt_module(mr_arena *arena, LLVMModuleRef module, const mr_target *target);

#endif
