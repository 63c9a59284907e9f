// The versions of each op in VHLO, and the attributes that each must have. Bytecode stores those
// without their names, in the order of the alphabet.
#ifndef MESHRUN_FORMATS_BYTECODE_OP_VERSIONS_H
#define MESHRUN_FORMATS_BYTECODE_OP_VERSIONS_H

#include <stdbool.h>

#include "base/list.h"

typedef MR_LIST(const char *) mr_name_list;

typedef struct mr_op_version {
  int number;  // As in "gather_v2".
  int since;   // The MR_VHLO that brought it.
  mr_name_list attributes;
} mr_op_version;

// `base` is a name such as "gather". Any that is not listed has one version, without attributes.
bool mr_op_version_find(mr_arena *arena, const char *base, int number, mr_op_version *out_version);

// The same for an op of another dialect. Optional attributes have a "?" before their names.
bool mr_foreign_op_attributes(mr_arena *arena, const char *name, mr_name_list *out_attributes);

#endif
