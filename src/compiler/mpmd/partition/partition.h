// The third phase: transfers, shardings and outputs take their final form. Needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_PARTITION_PARTITION_H
#define MESHRUN_COMPILER_MPMD_PARTITION_PARTITION_H

#include "compiler/mpmd/graph/graph.h"

// Doing it again changes nothing.
mr_status mr_partition_graph(mr_flow_graph *graph);

#endif
