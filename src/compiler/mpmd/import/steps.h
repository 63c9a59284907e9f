// The steps of the import, in their order. Each is in the file of its name.
#ifndef MESHRUN_COMPILER_MPMD_IMPORT_STEPS_H
#define MESHRUN_COMPILER_MPMD_IMPORT_STEPS_H

#include "compiler/mpmd/graph/graph.h"

typedef struct mr_flattened {
  bool has_stages;
  bool has_unplaced;  // Something is not in a fragment yet.
  bool has_fragment_calls;
} mr_flattened;

// Inlines calls and unrolls the loops around stages, with a vertex for each stage and unnamed op.
mr_status mr_flatten(mr_flow_graph *graph, mr_flattened *out_found);

// Names the vertices of a program without marks, as stages of equal cost.
mr_status mr_cut(mr_flow_graph *graph, int stage_count);

// Gives a mesh to each unnamed vertex whose operands have one.
mr_status mr_anchor(mr_flow_graph *graph);

// Puts the other vertices where they are used, and adds the transfers.
void mr_place(mr_flow_graph *graph);

// Splits from each backward fragment the work that no other stage waits for.
void mr_split_backward(mr_flow_graph *graph);

#endif
