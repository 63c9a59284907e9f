// The two extensions of PJRT through which a plugin is given custom calls. Their headers are not
// shipped with pjrt_c_api.h. These are the layouts of version 3 of each.
#ifndef MESHRUN_BACKENDS_PJRT_CALL_EXTENSIONS_H
#define MESHRUN_BACKENDS_PJRT_CALL_EXTENSIONS_H

#include <pjrt_c_api.h>

#include "meshrun/custom_call.h"

// The size that a caller states, which leaves out the padding at the end.
#define MR_PJRT_SIZE(type, last) (offsetof(type, last) + sizeof(((type *)0)->last))

typedef struct mr_pjrt_staged_handler {
  size_t size;
  const char *name;
  size_t name_size;
  int is_typed;
  mr_any_function instantiate;
  mr_any_function prepare;
  mr_any_function initialize;
  mr_any_function execute;
  uint32_t traits;  // Where the size covers it.
} mr_pjrt_staged_handler;

// PJRT_Extension_Type_Gpu_Custom_Call.
typedef struct mr_pjrt_call_extension {
  PJRT_Extension_Base base;
  PJRT_Error *(*register_handler)(mr_pjrt_staged_handler *request);
} mr_pjrt_call_extension;

typedef struct mr_pjrt_type_functions {
  mr_release_function deleter;
  mr_any_function serialize;
  mr_any_function deserialize;
} mr_pjrt_type_functions;

typedef struct mr_pjrt_type {
  size_t size;
  PJRT_Extension_Base *extensions;
  const char *name;
  size_t name_size;
  int64_t id;
  const mr_pjrt_type_functions *functions;  // Where the size covers it.
} mr_pjrt_type;

typedef struct mr_pjrt_handler {
  size_t size;
  const char *name;
  size_t name_size;
  mr_any_function execute;
  const char *platform;
  size_t platform_size;
  uint32_t traits;
} mr_pjrt_handler;

// PJRT_Extension_Type_FFI.
typedef struct mr_pjrt_ffi_extension {
  PJRT_Extension_Base base;
  PJRT_Error *(*register_type)(mr_pjrt_type *request);
  PJRT_Error *(*add_user_data)(void *request);
  PJRT_Error *(*register_handler)(mr_pjrt_handler *request);
} mr_pjrt_ffi_extension;

#endif
