// What a serialized jax.export.Exported says about its module.
#ifndef MESHRUN_FORMATS_JAX_RECORD_H
#define MESHRUN_FORMATS_JAX_RECORD_H

#include "base/list.h"
#include "ir/attribute.h"

// An argument or a result.
typedef struct mr_export_value {
  const mr_type *type;                 // NULL if its dtype is newer than we know.
  const mr_attribute *symbolic_shape;  // Or NULL, like all that follow.
  const char *memory_kind;
  const char *path;     // Inside the argument that holds it, as in ['w'][0]. Empty for a whole one.
  int group;            // Which of the function's own arguments holds it.
  const char *keyword;  // That argument's name, if it was passed by name.
} mr_export_value;

typedef MR_LIST(mr_export_value) mr_export_values;

typedef struct mr_export_record {
  const char *function_name;
  int64_t device_count;
  MR_LIST(const char *) platforms;
  bool runs_on_any_platform;
  mr_export_values arguments;
  mr_export_values results;
  MR_LIST(int) kept_arguments;  // Those that the module takes, in rising order.
  mr_bytes bytecode;            // Inside the contents.
} mr_export_record;

// Whether the contents start as a record does, whole or not.
bool mr_is_export_record(mr_bytes contents);

mr_status mr_read_export_record(mr_arena *arena, mr_bytes contents, mr_export_record *out_record);

#endif
