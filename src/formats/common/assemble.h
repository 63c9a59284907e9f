// In MLIR, modules and functions are ops like any other. The readers take them so, and then turn
// them into the IR's own structures.
#ifndef MESHRUN_FORMATS_COMMON_ASSEMBLE_H
#define MESHRUN_FORMATS_COMMON_ASSEMBLE_H

#include "ir/module.h"

// Moves the ops of `top`, or of the one builtin.module in it, into `module`.
mr_status mr_assemble_module(mr_module *module, mr_block *top);

// `members` are the arguments followed by the results. The list is copied.
const mr_type *mr_function_type(mr_arena *arena, int argument_count, int member_count,
                                const mr_type *const *members);

#endif
