// From a partitioned program to a plan: each mesh's calls, transfers and frees. All of it needs a
// guard, and none of it compiles anything.
#ifndef MESHRUN_COMPILER_MPMD_LOWERING_LOWERING_H
#define MESHRUN_COMPILER_MPMD_LOWERING_LOWERING_H

#include "compiler/mpmd/partitioned.h"
#include "meshrun/plan.h"
#include "runtime/image.h"

// What one of the plan's programs is to be made from.
typedef struct mr_program_recipe {
  int body;
  const mr_mpmd_step *first_call;
  const mr_binding *binding;  // Or NULL.
  const mr_option *overrides;
  size_t override_count;
} mr_program_recipe;

// The plan's first values are the partitioned program's, under the same numbers.
typedef struct mr_lowering {
  mr_arena *arena;  // Gets the plan and its report.
  mr_arena *scratch;
  const mr_compile_options *options;
  mr_partitioned program;
  const mr_binding **body_bindings;  // For each body, or NULL.

  mr_signature signature;
  mr_plan plan;  // Its programs have their names, argument counts and aliases.
  int *device_ids;
  MR_LIST(mr_program_recipe) recipes;
  int *step_programs;  // For each step of `program` that is a fragment.
  // For each value: the last step of `program` that reads it or -1, and what may become of it.
  int *last_uses;
  bool *is_lasting;       // It outlives the call: a result, or an argument that the caller keeps.
  bool *is_overwritable;  // After its last use.
} mr_lowering;

// Runs the phases that `module` has not been through, and lowers it. It may change `module`.
// The caller has set the first three fields.
mr_status mr_lower_pipeline(mr_lowering *lowering, mr_module *module);

// The parts of that, in their order.

// Leaves each bound function of `module` without a body.
mr_status mr_declare_bound_functions(mr_module *module, const mr_compile_options *options);

// Gives each call of a bound function a fragment of its own.
mr_status mr_isolate_bound_calls(mr_lowering *lowering);

// The signature, with its placements and donations.
mr_status mr_describe_ports(mr_lowering *lowering);

// One program for each body and set of options, with the arguments that it updates in place.
mr_status mr_choose_programs(mr_lowering *lowering);

void mr_emit_steps(mr_lowering *lowering);

// Once the programs are compiled: the timeline and the memory. `costs` has one for each program.
const mr_pipeline_plan *mr_report_plan(const mr_lowering *lowering, const mr_cost *costs);

// Whether each position holds the same part of the array under both.
bool mr_same_layout(const mr_sharding *a, const mr_sharding *b, mr_integers shape);

#endif
