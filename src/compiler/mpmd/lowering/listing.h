// A plan as an attribute of the module that it was lowered from. These need a guard.
#ifndef MESHRUN_COMPILER_MPMD_LOWERING_LISTING_H
#define MESHRUN_COMPILER_MPMD_LOWERING_LISTING_H

#include "compiler/mpmd/lowering/lowering.h"

#define MR_PLAN_ATTRIBUTE "meshrun.plan"

// An array with a string for each line of the plan.
const mr_attribute *mr_list_plan(mr_arena *arena, const mr_plan *plan);

// The plan follows from the module, so a listing that was edited is refused and not just ignored.
mr_status mr_check_plan_listing(const mr_lowering *lowering, const mr_module *module);

// The ids of the meshes' devices in order. It partitions the module only if `config` does not tell.
mr_status mr_list_pipeline_devices(mr_arena *arena, const mr_module *module,
                                   const mr_pipeline_config *config, mr_indices *out_ids);

#endif
