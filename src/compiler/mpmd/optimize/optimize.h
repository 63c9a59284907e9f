// The second phase: the order on each mesh, the rules, and rematerialisation. Needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_OPTIMIZE_OPTIMIZE_H
#define MESHRUN_COMPILER_MPMD_OPTIMIZE_OPTIMIZE_H

#include "compiler/mpmd/graph/graph.h"

mr_status mr_optimize_graph(mr_flow_graph *graph);

#endif
