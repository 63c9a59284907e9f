// Making an imported function callable as a kernel.
#ifndef MESHRUN_COMPILER_LLVM_IMPORT_WRAPPER_H
#define MESHRUN_COMPILER_LLVM_IMPORT_WRAPPER_H

#include "compiler/codegen/llvm/library.h"
#include "runtime/calls/site.h"

// Adds the mr_kernel `name`, which calls `function`. That is an mr_call_function if `is_plain`,
// and otherwise takes the site's buffers one by one. Needs a guard.
mr_status mr_add_wrapper(mr_arena *arena, LLVMModuleRef module, const char *name,
                         LLVMValueRef function, bool is_plain, const mr_call_site *site);

#endif
