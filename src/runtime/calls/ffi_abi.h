// The binary interface of XLA's typed FFI, up to version 0.5. It is declared here so that every
// build has it, with or without jaxlib, whose header renames its parts from release to release.
// tests/runtime/calls compiles handlers against that header.
//
// An XLA_FFI_Error is an mr_status.
#ifndef MESHRUN_RUNTIME_CALLS_FFI_ABI_H
#define MESHRUN_RUNTIME_CALLS_FFI_ABI_H

#include "meshrun/custom_call.h"

enum { MR_FFI_MAJOR_VERSION = 0, MR_FFI_MINOR_VERSION = 5 };

// Most structs open with this.
typedef struct mr_ffi_header {
  size_t size;
  void *extensions;
} mr_ffi_header;

typedef struct mr_ffi_version {
  mr_ffi_header header;
  int major;
  int minor;
} mr_ffi_version;

typedef struct mr_ffi_text {
  const char *data;
  size_t size;
} mr_ffi_text;

typedef struct mr_ffi_type_info {
  mr_ffi_header header;
  mr_release_function deleter;
} mr_ffi_type_info;

typedef struct mr_ffi_buffer {
  mr_ffi_header header;
  int element;
  void *data;
  int64_t rank;
  const int64_t *dimensions;
} mr_ffi_buffer;

enum { MR_FFI_BUFFER = 1 };

typedef struct mr_ffi_buffers {
  mr_ffi_header header;
  int64_t count;
  const int *kinds;
  mr_ffi_buffer *const *items;
} mr_ffi_buffers;

typedef struct mr_ffi_scalar {
  int element;
  const void *data;
} mr_ffi_scalar;

typedef struct mr_ffi_array {
  int element;
  size_t count;
  const void *data;
} mr_ffi_array;

enum { MR_FFI_ARRAY = 1, MR_FFI_DICTIONARY, MR_FFI_SCALAR, MR_FFI_STRING };

// Sorted by name.
typedef struct mr_ffi_attributes {
  mr_ffi_header header;
  int64_t count;
  const int *kinds;
  const mr_ffi_text *const *names;
  const void *const *items;
} mr_ffi_attributes;

typedef enum mr_ffi_stage {
  MR_FFI_INSTANTIATE,
  MR_FFI_PREPARE,
  MR_FFI_INITIALIZE,
  MR_FFI_EXECUTE
} mr_ffi_stage;

typedef struct mr_ffi_frame {
  mr_ffi_header header;  // Its size leaves `future` out.
  const struct mr_ffi_api *api;
  struct mr_ffi_context *context;
  mr_ffi_stage stage;
  mr_ffi_buffers arguments;
  mr_ffi_buffers results;
  mr_ffi_attributes attributes;
  struct mr_ffi_future *future;  // Set by a handler that returns before it is done.
} mr_ffi_frame;

typedef mr_status (*mr_ffi_handler)(mr_ffi_frame *frame);

typedef struct mr_ffi_metadata {
  size_t size;
  mr_ffi_version version;
  uint32_t traits;
  int64_t state_type_id;
} mr_ffi_metadata;

// A frame with this extension asks a handler to describe itself.
enum { MR_FFI_METADATA_QUERY = 1 };

typedef struct mr_ffi_query {
  size_t size;
  int kind;
  void *next;
  mr_ffi_metadata *metadata;
} mr_ffi_query;

// The arguments of the API's functions.

typedef struct mr_ffi_new_error {
  mr_ffi_header header;
  const char *message;
  int code;
} mr_ffi_new_error;

typedef struct mr_ffi_error_details {
  mr_ffi_header header;
  mr_status error;
  const char *message;
  int code;  // Where the size covers it.
} mr_ffi_error_details;

typedef struct mr_ffi_registration {
  mr_ffi_header header;
  mr_ffi_text name;
  mr_ffi_text platform;
  mr_any_function stages[MR_FFI_EXECUTE + 1];  // Later versions have more. The traits come last.
} mr_ffi_registration;

typedef struct mr_ffi_type_registration {
  mr_ffi_header header;
  mr_ffi_text name;
  int64_t *type_id;
  const mr_ffi_type_info *info;
} mr_ffi_type_registration;

typedef struct mr_ffi_state_access {
  mr_ffi_header header;
  struct mr_ffi_context *context;
  mr_ffi_stage stage;
  const int64_t *type_id;
  void *state;
} mr_ffi_state_access;

typedef struct mr_ffi_future_access {
  mr_ffi_header header;
  struct mr_ffi_future *future;
  mr_status error;  // Only where one is being set.
} mr_ffi_future_access;

// For each function that takes a context and no type.
typedef struct mr_ffi_request {
  mr_ffi_header header;
  struct mr_ffi_context *context;
  union {
    struct {
      size_t size;
      size_t alignment;
      void *data;
    } allocation;
    struct {
      size_t size;
      void *data;
    } freeing;
    struct {
      void (*function)(void *state);
      void *state;
    } task;
    struct {
      int64_t kind;
      const void *found;
    } extension;
    int64_t *thread_count;
    int64_t run_id;
    int32_t device_ordinal;
    const mr_ffi_attributes *options;
  };
} mr_ffi_request;

typedef struct mr_ffi_api {
  mr_ffi_header header;
  mr_ffi_version version;
  const void *internal;
  mr_status (*create_error)(const mr_ffi_new_error *request);
  void (*describe_error)(mr_ffi_error_details *request);
  void (*destroy_error)(mr_ffi_error_details *request);
  mr_status (*register_handler)(const mr_ffi_registration *request);
  mr_status (*get_stream)(mr_ffi_request *request);
  mr_status (*register_type)(const mr_ffi_type_registration *request);
  mr_status (*get_user_data)(mr_ffi_request *request);
  mr_status (*set_state)(mr_ffi_state_access *request);
  mr_status (*get_state)(mr_ffi_state_access *request);
  mr_status (*allocate)(mr_ffi_request *request);
  mr_status (*free)(mr_ffi_request *request);
  mr_status (*schedule)(mr_ffi_request *request);
  mr_status (*count_threads)(mr_ffi_request *request);
  mr_status (*create_future)(mr_ffi_future_access *request);
  mr_status (*complete_future)(mr_ffi_future_access *request);
  mr_status (*fail_future)(mr_ffi_future_access *request);
  mr_status (*get_run_id)(mr_ffi_request *request);
  mr_status (*get_device_ordinal)(mr_ffi_request *request);
  mr_status (*find_extension)(mr_ffi_request *request);
  mr_status (*get_custom_options)(mr_ffi_request *request);
} mr_ffi_api;

#endif
