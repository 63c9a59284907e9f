// Calling your own code from a program: custom calls, and callbacks to the host.
//
// As in XLA, targets belong to the process. A custom call is looked up when its executable is
// loaded, and a callback each time that it runs. Compiled code holds only their names.
#ifndef MESHRUN_CUSTOM_CALL_H
#define MESHRUN_CUSTOM_CALL_H

#include "meshrun/types.h"

typedef struct mr_call_buffer {
  mr_array_type type;
  void *data;  // Dense and aligned to its element. Row-major, unless the op states a layout.
} mr_call_buffer;

// The numbers are stored in saved files.
typedef enum mr_call_attribute_kind {
  MR_CALL_SCALAR,      // `data` is one `element`.
  MR_CALL_ARRAY,       // `count` of them.
  MR_CALL_STRING,      // `count` bytes, and then a zero.
  MR_CALL_DICTIONARY,  // `count` mr_call_attribute, sorted by name.
} mr_call_attribute_kind;

typedef struct mr_call_attribute {
  const char *name;
  mr_call_attribute_kind kind;
  mr_element_type element;
  size_t count;
  const void *data;
} mr_call_attribute;

// One call on one device. It is valid until the function returns, and leaves tokens out.
typedef struct mr_call {
  size_t size;
  const char *name;
  const char *source;               // The op's place in the user's code.
  const mr_call_buffer *arguments;  // Only to be read.
  const mr_call_buffer *results;    // Uninitialised, unless one is the argument that it aliases.
  int argument_count;
  int result_count;
  // A dictionary. A legacy op's string is "backend_config", and a host transfer has a "channel".
  const mr_call_attribute *attributes;
  mr_device *device;
} mr_call;

// It may be called from any thread, and from several at once. Its error ends the run.
typedef mr_status (*mr_call_function)(void *state, const mr_call *call);

// NULL if the dictionary has no such entry.
MR_API const mr_call_attribute *mr_call_attribute_find(const mr_call_attribute *dictionary,
                                                       const char *name);

// Reads a scalar of any real type, or says what is wrong.
MR_API mr_status mr_call_get_number(const mr_call *call, const char *name, double *out_number);

typedef enum mr_call_convention {
  MR_CALL_PLAIN,       // An mr_call_function. It serves ops of any `api_version`, and callbacks.
  MR_CALL_XLA_LEGACY,  // void (void *out, const void **in, ...), as the op's `api_version` says.
  MR_CALL_XLA_FFI,     // An XLA_FFI_Handler.
} mr_call_convention;

typedef void (*mr_any_function)(void);

typedef struct mr_custom_call {
  size_t size;
  const char *name;
  const char
      *platform;  // By default "cpu". Those for a plugin's, such as "cuda", are passed to it.
  mr_any_function function;  // NULL removes the target.
  void *state;               // For a plain function.
  // An FFI handler's other stages, each of which may be NULL.
  mr_any_function instantiate;
  mr_any_function prepare;
  mr_any_function initialize;
  mr_call_convention convention;
  uint32_t traits;  // XLA_FFI_Handler_Traits, for a plugin.
} mr_custom_call;

// Replaces any earlier target of this name and platform. Executables that are loaded keep the
// earlier one, so its function and state must last as long as they do.
MR_API mr_status mr_register_custom_call(const mr_custom_call *target);

// The same for a plain function on the CPU.
MR_API mr_status mr_register_callback(const char *name, mr_call_function function, void *state);

// The registered target, or NULL. It lives until the process ends.
MR_API const mr_custom_call *mr_find_custom_call(const char *name, const char *platform);

// For the state of FFI handlers. `type_id` is the XLA_FFI_TypeId, which is assigned if it is zero,
// and `type_info` the XLA_FFI_TypeInfo, or NULL.
MR_API mr_status mr_register_ffi_type(const char *name, int64_t *type_id, const void *type_info);

// Opens a shared library until the process ends. It may register targets as it is opened, through
// XLA_FFI_GetApi or the functions above. A target NAME that nobody registers is then looked for
// among its symbols: meshrun_call_NAME is a plain function, and NAME one of XLA's. An FFI handler
// may also be spelled in camel case, as RmsNorm for "rms_norm".
MR_API mr_status mr_load_library(const char *path);

// Opens the library too, and lets its `symbol` stand for the target `name` in that search.
MR_API mr_status mr_load_symbol(const char *path, const char *symbol, const char *name);

#endif
