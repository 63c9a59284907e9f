// Errors as values. Every function that can fail returns an mr_status, which is NULL on success.
// A status that is not NULL belongs to the caller, who passes it on or destroys it.
#ifndef MESHRUN_STATUS_H
#define MESHRUN_STATUS_H

#include "meshrun/export.h"

// The numbers are those of gRPC and PJRT.
typedef enum mr_status_code {
  MR_STATUS_OK = 0,
  MR_CANCELLED = 1,
  MR_UNKNOWN = 2,
  MR_INVALID_ARGUMENT = 3,
  MR_DEADLINE_EXCEEDED = 4,
  MR_NOT_FOUND = 5,
  MR_ALREADY_EXISTS = 6,
  MR_PERMISSION_DENIED = 7,
  MR_RESOURCE_EXHAUSTED = 8,
  MR_FAILED_PRECONDITION = 9,
  MR_ABORTED = 10,
  MR_OUT_OF_RANGE = 11,
  MR_UNIMPLEMENTED = 12,
  MR_INTERNAL = 13,
  MR_UNAVAILABLE = 14,
  MR_DATA_LOSS = 15,
  MR_UNAUTHENTICATED = 16
} mr_status_code;

typedef struct mr_error *mr_status;
#define MR_OK ((mr_status)0)

// Makes an error with a printf-style message. Never returns MR_OK.
MR_API mr_status mr_status_create(mr_status_code code, const char *format, ...)
    __attribute__((format(printf, 2, 3), returns_nonnull));

// Takes `status` and returns it with "CONTEXT: " before its message. MR_OK stays MR_OK.
MR_API mr_status mr_status_add_context(mr_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

MR_API mr_status mr_status_clone(mr_status status);
MR_API mr_status_code mr_status_get_code(mr_status status);

// The text lives as long as `status`.
MR_API const char *mr_status_message(mr_status status);

// Accepts MR_OK.
MR_API void mr_status_destroy(mr_status status);

#endif
