// A plan: for each mesh, an ordered list of calls, transfers and frees over single-device programs.
// A plain program is one mesh of one device with one call.
//
// Invariants, which the compiler establishes:
//   1. A value lives on one mesh, with a shard of one type on each of its devices.
//   2. A value is an argument, or else is made by exactly one step. Each result is made by a step,
//      is no other result, and is never freed or aliased.
//   3. An input that a call's program aliases is not used by any later step.
//   4. A step waits only for its inputs, and the meshes' orders leave no cycle among those waits.
#ifndef MESHRUN_RUNTIME_PLAN_H
#define MESHRUN_RUNTIME_PLAN_H

#include "base/bytes.h"
#include "meshrun/types.h"

typedef struct mr_indices {
  int *items;
  int count;
} mr_indices;

// What one device runs, compiled.
typedef struct mr_device_program {
  const char *name;
  const char *text;  // As optimised, for people to read.
  mr_bytes code;     // In the back end's own format, on a multiple of MR_BUFFER_ALIGNMENT.
  int argument_count;
  mr_indices result_aliases;  // For each result, the argument whose memory it takes over, or -1.
  int64_t code_bytes;
  int64_t constant_bytes;
  int64_t temporary_bytes;
} mr_device_program;

typedef struct mr_plan_value {
  int mesh;
  mr_array_type type;       // Of a shard.
  const char *memory_kind;  // Empty for the default.
} mr_plan_value;

// The numbers are stored in saved files.
typedef enum mr_step_kind {
  MR_STEP_CALL,
  MR_STEP_TRANSFER,  // Copies each input, shard by shard, to its output on a mesh of equal size.
  MR_STEP_FREE,      // Whatever is not freed goes when the plan ends.
  MR_STEP_KIND_COUNT
} mr_step_kind;

typedef struct mr_step {
  mr_step_kind kind;
  const char *name;  // Starts the messages of its errors. Or NULL.
  int program;       // Of a call.
  mr_indices inputs;
  mr_indices outputs;
} mr_step;

typedef struct mr_plan_mesh {
  const char *name;
  mr_indices devices;  // Positions in the executable's list of devices.
  mr_step *steps;
  int step_count;
} mr_plan_mesh;

typedef struct mr_plan {
  int device_count;
  mr_device_program *programs;
  int program_count;
  mr_plan_value *values;
  int value_count;
  mr_plan_mesh *meshes;
  int mesh_count;  // Zero while the shapes are symbolic.
  mr_indices arguments;
  mr_indices results;
} mr_plan;

// Checks that every index is in range and every list of the right length.
mr_status mr_plan_check(const mr_plan *plan);

#endif
