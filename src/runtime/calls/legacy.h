// Calling the untyped custom calls of XLA's CPU back end.
#ifndef MESHRUN_RUNTIME_CALLS_LEGACY_H
#define MESHRUN_RUNTIME_CALLS_LEGACY_H

#include "runtime/calls/site.h"

// What a function gets as its XlaCustomCallStatus.
typedef struct mr_legacy_status {
  // A library that has XLA's own setters linked in keeps a C++ optional here.
  _Alignas(16) char foreign[64];
  bool has_failed;
  char message[512];
} mr_legacy_status;

// `data` has an entry for each of the site's values.
mr_status mr_legacy_call(const mr_call_site *site, mr_any_function function, void **data);

#endif
