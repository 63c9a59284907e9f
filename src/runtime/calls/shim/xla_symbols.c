// The functions that a library of custom calls expects from XLA. libmeshrun exports only its own
// names, so this is a library of its own, which it carries inside and opens before the user's.
#include "runtime/calls/legacy.h"

// NOLINTBEGIN(readability-identifier-naming)
MR_API const void *meshrun_ffi_api;
MR_API const void *XLA_FFI_GetApi(void);
MR_API void XlaCustomCallStatusSetSuccess(mr_legacy_status *status);
MR_API void XlaCustomCallStatusSetFailure(mr_legacy_status *status, const char *message,
                                          size_t size);
// NOLINTEND(readability-identifier-naming)

const void *meshrun_ffi_api;

const void *XLA_FFI_GetApi(void) {
  return meshrun_ffi_api;
}

void XlaCustomCallStatusSetSuccess(mr_legacy_status *status) {
  status->has_failed = false;
}

void XlaCustomCallStatusSetFailure(mr_legacy_status *status, const char *message, size_t size) {
  size_t i = 0;
  for (; i < size && i < sizeof status->message - 1 && message[i]; i++) {
    status->message[i] = message[i];
  }
  status->message[i] = 0;
  status->has_failed = true;
}
