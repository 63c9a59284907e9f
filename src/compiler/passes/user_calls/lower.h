// Turning the ops that call out of the program into calls of one kernel.
#ifndef MESHRUN_COMPILER_PASSES_USER_CALLS_LOWER_H
#define MESHRUN_COMPILER_PASSES_USER_CALLS_LOWER_H

#include "base/list.h"
#include "ir/builder.h"
#include "runtime/calls/site.h"

// Replaces one such op with a kernel call that has no tokens, and whose parameters are its site.
// Its buffers are in the op's layouts.
mr_status mr_lower_user_call(const mr_builder *builder, mr_op *op, const mr_call_site *site);

// Whether an op is for that, once the passes that know custom calls of their own have run.
bool mr_op_is_user_call(const mr_op *op);

// The pass. It does not ask which targets are registered, so neither does the code.
mr_status mr_lower_user_calls(mr_module *module);

typedef struct mr_user_calls {
  mr_call_sites sites;
  mr_op **ops;  // For each site.
} mr_user_calls;

// Takes the sites out of the entry's kernel calls, whose parameters become their indices.
mr_status mr_number_user_calls(mr_module *module, mr_user_calls *out_calls);

#endif
