// What is known about wires while loops are unrolled, and the ops that it makes unnecessary.
//
// A scan writes each microbatch's values into a row of a stack, and its transpose reads them back.
// Handing the rows over directly is what lets one microbatch go on before the last has been
// written. Everything here needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_IMPORT_FOLD_H
#define MESHRUN_COMPILER_MPMD_IMPORT_FOLD_H

#include "compiler/mpmd/graph/graph.h"

typedef struct mr_wire_fact {
  const mr_attribute *scalar;  // Its value, for an integer or boolean that is known.
  bool is_constant;            // Its vertex has no inputs, and is cheap to repeat.
  int reshaped_from;           // Or -1.
  int stack;                   // Or -1. The wires of one stack write different rows.
  int version;                 // How many of the stack's rows had been written.
} mr_wire_fact;

typedef struct mr_row_stack {
  int base;  // The wire that has the other rows, or -1.
  int version;
} mr_row_stack;

// Start one as `{.graph = graph, .scratch = arena}`.
typedef struct mr_folder {
  mr_flow_graph *graph;
  mr_arena *scratch;
  MR_LIST(mr_wire_fact) facts;
  MR_LIST(mr_row_stack) stacks;
  mr_map rows;
  mr_map folds;
  mr_map constants;
  mr_int_list key;
} mr_folder;

// Valid until a later wire is asked about.
mr_wire_fact *mr_fact_of(mr_folder *folder, int wire);

int mr_fold_integer(mr_folder *folder, mr_element_type element, int64_t value);

// The wire that already has the result of an unnamed op, or a constant one, or -1.
int mr_fold_unnamed(mr_folder *folder, const mr_op *op, const mr_piece *piece, const int *inputs);

// Records what a new vertex of one unnamed op makes.
void mr_fold_note(mr_folder *folder, const mr_vertex *vertex);

// Moves into the vertex's piece the inputs whose flags are set, each of which has no inputs itself.
void mr_bind_constants(mr_folder *folder, mr_vertex *vertex, const bool *is_bound);

#endif
