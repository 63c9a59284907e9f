// Passing errors up.
#ifndef MESHRUN_BASE_STATUS_H
#define MESHRUN_BASE_STATUS_H

#include <stdarg.h>

#include "meshrun/status.h"

// Returns from the enclosing function if `call` fails.
#define MR_TRY(call)                         \
  do {                                       \
    mr_status mr_try_status = (call);        \
    if (mr_try_status) return mr_try_status; \
  } while (0)

// The same, saying what was being done. The text is formatted only on failure.
#define MR_TRY_IN(call, ...)                                                     \
  do {                                                                           \
    mr_status mr_try_status = (call);                                            \
    if (mr_try_status) return mr_status_add_context(mr_try_status, __VA_ARGS__); \
  } while (0)

mr_status mr_status_create_v(mr_status_code code, const char *format, va_list arguments)
    __attribute__((returns_nonnull));

// Needs no allocation, and may be destroyed like any other status.
mr_status mr_status_out_of_memory(void) __attribute__((returns_nonnull));

#endif
