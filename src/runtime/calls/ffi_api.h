// The functions that FFI handlers call back.
#ifndef MESHRUN_RUNTIME_CALLS_FFI_API_H
#define MESHRUN_RUNTIME_CALLS_FFI_API_H

#include "runtime/calls/ffi_abi.h"

typedef struct mr_ffi_state {
  int64_t type_id;
  void *object;
} mr_ffi_state;

typedef struct mr_ffi_context {
  const mr_allocator *allocator;
  int64_t run_id;
  int device_ordinal;
  mr_ffi_state states[MR_FFI_EXECUTE];  // What each earlier stage has made.
} mr_ffi_context;

extern const mr_ffi_api mr_ffi_functions;

// Waits for `future`, frees it and gives its outcome.
mr_status mr_ffi_take_future(struct mr_ffi_future *future);

// Takes an mr_ffi_state, which may be empty.
void mr_ffi_release_state(void *state);

#endif
