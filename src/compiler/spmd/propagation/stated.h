// Finds the meshes and shardings that a module states, in any of their spellings.
#ifndef MESHRUN_COMPILER_SPMD_PROPAGATION_STATED_H
#define MESHRUN_COMPILER_SPMD_PROPAGATION_STATED_H

#include <string.h>

#include "ir/module.h"
#include "sharding/sharding.h"

static inline bool mr_op_is_named(const mr_op *op, const char *name) {
  return op->opcode == MR_OP_UNKNOWN && strcmp(op->name, name) == 0;
}

// Adds the op and its source line to an error, if there is one.
mr_status mr_blame_op(const mr_op *op, mr_status status);

// The text of an opaque or string attribute, or NULL.
const char *mr_spelling_of(const mr_attribute *owner, const char *name);

// The same for what XLA keeps among an op's frontend attributes.
const char *mr_frontend_spelling_of(const mr_attribute *owner, const char *name);

mr_status mr_read_meshes(mr_arena *arena, const mr_module *module, mr_meshes *out_meshes);

// The shardings in the attributes of an op, argument or result. An entry may be NULL.
mr_status mr_read_stated_shardings(mr_arena *arena, mr_meshes meshes,
                                   const mr_attribute *attributes, mr_shardings *out_shardings);

// The attributes without any sharding.
const mr_attribute *mr_without_shardings(mr_arena *arena, const mr_attribute *attributes);

// Writes out replica groups that are given as axes of a mesh.
mr_status mr_list_replica_groups(mr_module *module, mr_meshes meshes, mr_op *op);

#endif
