// Reading the ops that call out of the program: custom calls, callbacks, feeds and host transfers.
#ifndef MESHRUN_COMPILER_PASSES_USER_CALLS_SITE_H
#define MESHRUN_COMPILER_PASSES_USER_CALLS_SITE_H

#include "ir/module.h"
#include "runtime/calls/site.h"

// The target of a callback. The attribute "callback" among its others has the function's name.
#define MR_CALLBACK_TARGET "meshrun.callback"

// Whether the op is a callback, a feed or a host transfer.
bool mr_op_talks_to_host(const mr_op *op);

// Of a custom call: its target, or for a callback the name of its function.
const char *mr_called_name(const mr_op *op);

// For a callback, a feed, a host transfer or a custom call, on static shapes. The site lives in
// `arena` and the module's.
mr_status mr_read_call_site(mr_arena *arena, const mr_op *op, mr_call_site *out_site);

#endif
