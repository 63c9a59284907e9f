// The layout of PJRT's profiler extension, whose header does not come with pjrt_c_api.h.
#ifndef MESHRUN_BACKENDS_PJRT_PROFILER_API_H
#define MESHRUN_BACKENDS_PJRT_PROFILER_API_H

#include <pjrt_c_api.h>

// The fields of the protocol buffer ProfileOptions that meshrun uses. A level of 0 is off. On the
// host, 1 is the user's events alone; on a device, it is all that there is.
enum { MR_PJRT_HOST_LEVEL_FIELD = 2, MR_PJRT_DEVICE_LEVEL_FIELD = 3, MR_PJRT_VERSION_FIELD = 5 };

// The extension has an error type of its own. Destroying one takes only the first three fields.
typedef struct mr_pjrt_error_query {
  size_t struct_size;
  void *unused;
  void *error;
  union {
    const char *message;
    int code;
  };
  size_t message_size;
} mr_pjrt_error_query;

typedef struct mr_pjrt_profiler_creation {
  size_t struct_size;
  const char *options;
  size_t options_size;
  void *profiler;
} mr_pjrt_profiler_creation;

// Only collecting takes the last two fields. With no buffer, the plugin gives the size, and may
// lend a buffer of its own.
typedef struct mr_pjrt_profiler_call {
  size_t struct_size;
  void *profiler;
  uint8_t *buffer;
  size_t buffer_size;
} mr_pjrt_profiler_call;

// The functions that give a pointer give an error, or NULL.
typedef struct mr_pjrt_profiler_api {
  size_t struct_size;
  void *unused;
  void (*destroy_error)(mr_pjrt_error_query *query);
  void (*get_error_message)(mr_pjrt_error_query *query);
  void *(*get_error_code)(mr_pjrt_error_query *query);
  void *(*create)(mr_pjrt_profiler_creation *creation);
  void *(*destroy)(mr_pjrt_profiler_call *call);
  void *(*start)(mr_pjrt_profiler_call *call);
  void *(*stop)(mr_pjrt_profiler_call *call);
  void *(*collect)(mr_pjrt_profiler_call *call);
} mr_pjrt_profiler_api;

typedef struct mr_pjrt_profiler_extension {
  PJRT_Extension_Base base;
  const mr_pjrt_profiler_api *api;
  int64_t context_id;
} mr_pjrt_profiler_extension;

#endif
