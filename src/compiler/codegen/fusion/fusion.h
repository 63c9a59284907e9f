// Decides which values are stored, and which ops are computed inside the loops that store them.
#ifndef MESHRUN_COMPILER_CODEGEN_FUSION_FUSION_H
#define MESHRUN_COMPILER_CODEGEN_FUSION_FUSION_H

#include "compiler/codegen/fusion/traits.h"

// One set of loops, which runs in the place of its root.
typedef struct mr_group {
  mr_op *root;
  // The scatter or dynamic_update_slice that it does in place, or NULL. Where that is not the
  // root, the root is a select between its result and its operand.
  mr_op *update;
  // The root's results, and then those of earlier ops that it stores on the way.
  MR_LIST(mr_value *) outputs;
  mr_op *call;  // A kernel call that waits for this group, to run it as an epilogue. Or NULL.
  int position;
  int64_t iterations;
  int cost;
} mr_group;

typedef struct mr_op_role {
  mr_group *group;  // The one that stores the op's results, or NULL.
  bool is_fused;    // Other groups compute its elements where they need them.
  bool is_view;     // Its result is stored as a part of its operand.
  bool is_delayed;  // A kernel call that some group's `call` names.
} mr_op_role;

// The roles, by op id. It may reorder the function's ops.
mr_op_role *mr_fuse(mr_arena *arena, mr_module *module, mr_function *function);

#endif
