// The parts of the third phase.
#ifndef MESHRUN_COMPILER_MPMD_PARTITION_STEPS_H
#define MESHRUN_COMPILER_MPMD_PARTITION_STEPS_H

#include "compiler/mpmd/graph/graph.h"

// A constant that a named fragment gives is made in its users instead, on whatever mesh.
mr_status mr_copy_constants(mr_flow_graph *graph);

// Small arrays of one element type that go from one fragment to another travel as one.
mr_status mr_merge_transfers(mr_flow_graph *graph);

// Gives every wire a closed sharding. Equal shardings on meshes of one shape are one object.
mr_status mr_propagate_across_fragments(mr_flow_graph *graph);

// After that, leaves the sums that fragments hand on to each other unreduced.
mr_status mr_defer_reductions(mr_flow_graph *graph);

#endif
