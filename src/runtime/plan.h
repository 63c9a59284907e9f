// A plan: for each mesh, an ordered list of calls, transfers and frees over single-device programs.
// A plain program is one mesh of one device with one call.
//
// Invariants, which the compiler establishes:
//   1. A value lives on one mesh, with a shard of one type on each of its devices.
//   2. A value is an argument, or else is made by exactly one step. Each result is made by a step,
//      is no other result, and is never freed or aliased.
//   3. An input that a call's program aliases is not used by any later step, unless the call keeps
//      it.
//   4. Only receiving and resharding wait, and the meshes' orders leave no cycle among those waits.
#ifndef MESHRUN_RUNTIME_PLAN_H
#define MESHRUN_RUNTIME_PLAN_H

#include "base/bytes.h"
#include "meshrun/types.h"
#include "runtime/device_work.h"
#include "runtime/partitioning.h"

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
  mr_partitioning partitioning;
  mr_device_work work;
  bool is_left_out;  // Only other ranks run it, so it has no code here.
} mr_device_program;

typedef struct mr_plan_value {
  int mesh;
  mr_array_type type;       // Of a shard.
  const char *memory_kind;  // Empty for the default.
} mr_plan_value;

// The numbers are stored in saved files.
typedef enum mr_step_kind {
  MR_STEP_CALL,
  // Sends each input, shard by shard, to its output on a mesh of equal size. It does not wait.
  MR_STEP_TRANSFER,
  MR_STEP_FREE,     // Whatever is not freed goes when the plan ends.
  MR_STEP_RECEIVE,  // Waits for its inputs, the outputs of transfers. It comes before their uses.
  MR_STEP_OFFER,    // Makes its one output stand for its one input, for a resharding to read.
  MR_STEP_RESHARD,  // Waits for what another mesh offers, makes its output from that, and drops it.
  MR_STEP_KIND_COUNT
} mr_step_kind;

typedef struct mr_step {
  mr_step_kind kind;
  const char *name;  // Starts the messages of its errors. Or NULL.
  int program;       // Of a call.
  mr_indices inputs;
  mr_indices outputs;
  mr_indices kept;  // Those of a call's inputs that its program aliases, but must not overwrite.
  int resharding;
} mr_step;

// Both shardings are in Shardy's text, with their meshes inline.
typedef struct mr_resharding {
  mr_array_type type;  // Of the whole array.
  const char *source;
  const char *target;
} mr_resharding;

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
  mr_resharding *reshardings;
  int resharding_count;
} mr_plan;

static inline int mr_plan_shard_count(const mr_plan *plan, int value) {
  return plan->meshes[plan->values[value].mesh].devices.count;
}

static inline bool mr_step_keeps(const mr_step *step, int value) {
  for (int i = 0; i < step->kept.count; i++) {
    if (step->kept.items[i] == value) return true;
  }
  return false;
}

// Checks that every index is in range and every list of the right length.
mr_status mr_plan_check(const mr_plan *plan);

// Lists the meshes' steps, one a line. Needs a guard.
void mr_plan_print(mr_writer *writer, const mr_plan *plan);

#endif
