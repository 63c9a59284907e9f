// Turning the ops that call out of the program into calls of one kernel.
#ifndef MESHRUN_COMPILER_PASSES_USER_CALLS_LOWER_H
#define MESHRUN_COMPILER_PASSES_USER_CALLS_LOWER_H

#include "ir/module.h"
#include "runtime/calls/site.h"

// Whether an op is one of them, once the passes that know custom calls of their own have run.
bool mr_op_is_user_call(const mr_op *op);

// A kernel call has no tokens, its buffers in the op's layouts, and its site as its parameters. The
// pass does not ask which targets are registered, so the code does not depend on them.
mr_status mr_lower_user_calls(mr_module *module);

typedef struct mr_user_calls {
  mr_call_sites sites;
  mr_op **ops;  // For each site.
} mr_user_calls;

// Takes the sites out of the entry's kernel calls, whose parameters become their indices.
mr_status mr_number_user_calls(mr_module *module, mr_user_calls *out_calls);

#endif
