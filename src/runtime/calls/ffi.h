// Calling the handlers of XLA's typed FFI.
#ifndef MESHRUN_RUNTIME_CALLS_FFI_H
#define MESHRUN_RUNTIME_CALLS_FFI_H

#include "runtime/calls/ffi_api.h"
#include "runtime/calls/site.h"

typedef struct mr_ffi_site mr_ffi_site;

// XLA's number for the type, or 0 where it has none or packs the elements.
int mr_ffi_element(mr_element_type element);

// Checks the handler and runs its first stage, whose state goes with the arena. Needs a guard.
mr_status mr_ffi_instantiate(mr_arena *arena, const mr_call_site *site,
                             const mr_custom_call *target, const mr_ffi_site **out_site);

// The bytes of `room` that a call needs for each value.
#define MR_FFI_ROOM (sizeof(mr_ffi_buffer) + sizeof(mr_ffi_buffer *))

// Runs the other stages. `data` has an entry for each of the site's values.
mr_status mr_ffi_call(const mr_ffi_site *site, mr_ffi_context context, void *const *data,
                      void *room);

#endif
