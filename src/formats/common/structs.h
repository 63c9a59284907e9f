// The fields of StableHLO's structured attributes, such as #stablehlo.gather<...>.
#ifndef MESHRUN_FORMATS_COMMON_STRUCTS_H
#define MESHRUN_FORMATS_COMMON_STRUCTS_H

#include "ir/attribute.h"

#define MR_MAX_STRUCT_FIELDS 9

typedef enum mr_field_kind {
  MR_FIELD_INTEGER,        // Zero unless stated.
  MR_FIELD_LIST,           // Integers, empty unless stated.
  MR_FIELD_OPTIONAL_LIST,  // Integers, left out when empty.
  MR_FIELD_REAL,           // Zero unless stated.
  MR_FIELD_STRUCTS,        // An array of structs, empty unless stated.
  MR_FIELD_ANY,
  MR_FIELD_OPTIONAL_ANY,
} mr_field_kind;

typedef struct mr_struct_field {
  const char *name;
  mr_field_kind kind;
} mr_struct_field;

typedef struct mr_struct_schema {
  const char *name;
  mr_struct_field fields[MR_MAX_STRUCT_FIELDS + 1];  // In MLIR's order, up to one without a name.
} mr_struct_schema;

// NULL if no struct has this name.
const mr_struct_schema *mr_struct_schema_find(const char *name);

// The canonical struct with these `values`, one for each field or NULL for its default. NULL if one
// is of the wrong kind, or is missing and has no default.
const mr_attribute *mr_struct_from_values(mr_arena *arena, const mr_struct_schema *schema,
                                          const mr_attribute *const *values);

#endif
