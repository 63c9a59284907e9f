// The first phase, from a module to fragments with transfers between them. Needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_IMPORT_IMPORT_H
#define MESHRUN_COMPILER_MPMD_IMPORT_IMPORT_H

#include "compiler/mpmd/graph/graph.h"

// A module that a phase printed comes back as it was then, with that phase.
mr_status mr_import_graph(mr_arena *arena, const mr_module *module,
                          const mr_pipeline_config *config, mr_flow_graph **out_graph);

#endif
