// A program that has been cut into fragments on meshes, as plain data for the lowering.
//
// Invariants:
//   1. A value lives on one mesh, in one memory, with one sharding. It is an input, or else is made
//      by exactly one step.
//   2. Every step comes after those that make its inputs, and each mesh runs its fragments in the
//      order of the list. So the list is the proof that no mesh waits for ever.
//   3. A fragment's inputs and outputs are on its mesh, and its inputs are distinct.
//   4. Each output of the program is made by a step, and is no other output.
//   5. Fragments that share a body have meshes of one shape, and the same shardings and memory
//      kinds. They are on one mesh, unless `assume_homogeneous_devices` is set.
#ifndef MESHRUN_COMPILER_MPMD_PARTITIONED_H
#define MESHRUN_COMPILER_MPMD_PARTITIONED_H

#include "compiler/mpmd/graph/info.h"
#include "compiler/mpmd/graph/settings.h"
#include "ir/module.h"
#include "meshrun/pipeline.h"
#include "sharding/sharding.h"

typedef struct mr_mpmd_value {
  const mr_type *type;  // Of the whole array.
  int mesh;
  const mr_sharding *sharding;  // Closed, and never NULL. It has the unreduced axes.
  const char *memory_kind;      // NULL for the device's own memory.
  int producer;                 // A step, or -1 for an input.
} mr_mpmd_value;

typedef struct mr_mpmd_body {
  // Canonical, with static shapes, and on whole arrays. It is not yet partitioned: mr_partition
  // takes it with the two lists below. A call of a function that has no body stays a call.
  const mr_module *module;
  const mr_sharding *const *argument_shardings;
  const mr_sharding *const *result_shardings;
} mr_mpmd_body;

typedef enum mr_mpmd_step_kind {
  MR_MPMD_FRAGMENT,
  // Copies one input to one output, which may differ in mesh, in sharding and in memory kind.
  MR_MPMD_TRANSFER,
} mr_mpmd_step_kind;

typedef struct mr_mpmd_step {
  mr_mpmd_step_kind kind;
  int mesh;  // For a transfer, that of its output.
  int body;  // Of a fragment, like the info.
  mr_fragment_info info;
  const mr_location *location;
  const int *inputs;
  const int *outputs;
  int input_count;
  int output_count;
} mr_mpmd_step;

typedef struct mr_partitioned {
  const mr_mpmd_mesh *meshes;  // In the order of the pipeline.
  const mr_mpmd_value *values;
  const mr_mpmd_body *bodies;
  const mr_mpmd_step *steps;
  const int *inputs;
  const int *outputs;
  const bool
      *is_donated;  // For each input. The lowering may reuse such a value after its last use.
  int mesh_count;
  int value_count;
  int body_count;
  int step_count;
  int input_count;
  int output_count;
  // Its entry function has the program's arguments and results as plain tensors, with their names
  // and attributes, and no work. It is for mr_describe_entry.
  const mr_module *signature;
} mr_partitioned;

// Whether the module uses Shardy's mpmd dialect.
bool mr_module_is_pipeline(const mr_module *module);

// A module like `signature` above, for one whose entry may take and give mesh tensors. Needs a
// guard.
mr_status mr_pipeline_signature(mr_arena *arena, const mr_module *module,
                                const mr_module **out_signature);

// Runs the phases that `module` has not been through. It takes the module as it was read, with
// static shapes and no tuples in its entry's signature, and leaves it as it was. `config` may be
// NULL if the module has meshes of its own. What it gives lives in `arena`, and may point into
// `module`. Needs a guard.
mr_status mr_partition_pipeline(mr_arena *arena, const mr_module *module,
                                const mr_pipeline_config *config, mr_partitioned *out_partitioned);

#endif
