// Compiling the user's LLVM IR into one more object of a native program.
#ifndef MESHRUN_COMPILER_LLVM_IMPORT_IMPORT_H
#define MESHRUN_COMPILER_LLVM_IMPORT_IMPORT_H

#include "compiler/codegen/llvm/target.h"
#include "compiler/passes/user_calls/lower.h"
#include "meshrun/compile.h"

// Points each call whose target the options' modules define at that function. The object is empty
// if there is no such call, and lives as long as `module`. Needs a guard.
mr_status mr_import_llvm(mr_module *module, const mr_user_calls *calls,
                         const mr_compile_options *options, const mr_target *target,
                         mr_bytes *out_object);

#endif
