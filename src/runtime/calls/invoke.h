// Binding a program's call sites to their targets, and calling them on host memory.
#ifndef MESHRUN_RUNTIME_CALLS_INVOKE_H
#define MESHRUN_RUNTIME_CALLS_INVOKE_H

#include <stdatomic.h>

#include "runtime/calls/site.h"

typedef struct mr_bound_call {
  const mr_call_site *site;
  const char *label;
  mr_custom_call target;  // Of a custom call.
  const struct mr_ffi_site *ffi;
} mr_bound_call;

// The run that makes a call.
typedef struct mr_caller {
  mr_device *device;
  const mr_allocator *allocator;  // For scratch.
  const atomic_int *stop;
  uint64_t launch_id;
  mr_call_function host_transfer;  // Or NULL.
  void *host_transfer_state;
} mr_caller;

// Both need a guard, and give an error that lists every target that is missing.
mr_status mr_check_targets(mr_arena *arena, mr_call_sites sites);
mr_status mr_bind_calls(mr_arena *arena, mr_call_sites sites, const mr_bound_call **out_calls);

// `buffers` has the arguments and then the results, without the tokens.
mr_status mr_invoke(const mr_bound_call *call, const mr_caller *caller, void *const *buffers);

// What an error calls the site, such as "the callback 'log'". Needs a guard.
const char *mr_site_label(mr_arena *arena, const mr_call_site *site);

#endif
