// Keeps what a profile needs to know of an op that has become kernel calls.
#ifndef MESHRUN_COMPILER_PASSES_CREDIT_H
#define MESHRUN_COMPILER_PASSES_CREDIT_H

#include "ir/module.h"

// The ops from `first` up to `end` have replaced `op`. The kernel calls among them get its name as
// the attribute "computes", and share its arithmetic as "flops".
void mr_credit_kernel_calls(mr_module *module, const mr_op *op, mr_op *first, const mr_op *end);

#endif
