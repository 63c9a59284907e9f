// The three phases in their order, and their result as a module. Needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_PHASES_H
#define MESHRUN_COMPILER_MPMD_PHASES_H

#include "compiler/mpmd/graph/graph.h"

// Runs those up to `last` that the module has not been through.
mr_status mr_run_phases(mr_arena *arena, const mr_module *module, const mr_pipeline_config *config,
                        mr_pipeline_phase last, mr_flow_graph **out_graph);

// In Shardy's dialect: a call of a function for each fragment, and transfers, on mesh tensors.
mr_module *mr_module_from_graph(const mr_flow_graph *graph);

// `attributes`, with a mark if the input is donated.
const mr_attribute *mr_input_attributes(const mr_flow_graph *graph, int input,
                                        const mr_attribute *attributes);

#endif
