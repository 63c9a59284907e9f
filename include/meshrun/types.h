// The handles and small values that the other headers share.
//
// A function named _create pairs with _destroy, and _retain with _release; both ends accept NULL.
// Handles may be destroyed in any order, and used from any thread. A struct that begins with `size`
// grows at its end: set that field to its sizeof, and leave zero whatever should be the default.
// Wherever options are asked for, NULL means all the defaults.
#ifndef MESHRUN_TYPES_H
#define MESHRUN_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "meshrun/allocator.h"
#include "meshrun/element_type.h"
#include "meshrun/export.h"
#include "meshrun/status.h"

typedef struct mr_array mr_array;
typedef struct mr_client mr_client;
typedef struct mr_cluster mr_cluster;
typedef struct mr_coordination mr_coordination;
typedef struct mr_device mr_device;
typedef struct mr_event mr_event;
typedef struct mr_executable mr_executable;
typedef struct mr_memory mr_memory;
typedef struct mr_program mr_program;

// A dimension of a program's argument or result that is known only when it is called.
#define MR_SYMBOLIC_DIMENSION INT64_MIN

typedef struct mr_array_type {
  mr_element_type element;
  int rank;
  const int64_t *dimensions;
} mr_array_type;

// Bytes of a dense array of this type, or 0 if it has symbolic dimensions.
MR_API size_t mr_array_type_size(mr_array_type type);

MR_API bool mr_array_type_equal(mr_array_type a, mr_array_type b);

// Writes the type as "f32[2,3]", cut short to fit, and returns `text`.
MR_API char *mr_array_type_format(mr_array_type type, char *text, size_t capacity);

typedef enum mr_option_kind {
  MR_OPTION_TEXT,
  MR_OPTION_BOOL,
  MR_OPTION_INTEGER,
  MR_OPTION_REAL
} mr_option_kind;

// A setting that a back end knows by name.
typedef struct mr_option {
  const char *name;
  mr_option_kind kind;
  const char *text;
  int64_t integer;  // For a bool too.
  double real;
} mr_option;

// Bytes that the caller owns. A zero follows them, so text can be used as it is.
typedef struct mr_blob {
  char *data;
  size_t size;
  const mr_allocator *allocator;
} mr_blob;

// Accepts a zeroed blob, and leaves one.
MR_API void mr_blob_destroy(mr_blob *blob);

// Tells the owner of something that meshrun is done with it. It may be called from any thread.
typedef void (*mr_release_function)(void *state);

#endif
