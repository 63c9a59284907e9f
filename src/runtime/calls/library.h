// The libraries of custom calls that the process has loaded.
#ifndef MESHRUN_RUNTIME_CALLS_LIBRARY_H
#define MESHRUN_RUNTIME_CALLS_LIBRARY_H

#include "runtime/calls/site.h"

// A symbol that starts so is an mr_call_function, in a library and in imported LLVM IR.
#define MR_PLAIN_SYMBOL_PREFIX "meshrun_call_"

// The CPU's target for the site: the registered one, or else one of a library's symbols.
bool mr_find_host_target(const mr_call_site *site, mr_custom_call *out_target);

// Stands for what has been loaded.
uint64_t mr_hash_library_names(void);

#endif
