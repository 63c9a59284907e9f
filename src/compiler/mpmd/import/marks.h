// Finding the marks that name stages: Shardy's ops, and calls of JAX's inner jits. Needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_IMPORT_MARKS_H
#define MESHRUN_COMPILER_MPMD_IMPORT_MARKS_H

#include "compiler/mpmd/graph/graph.h"

// Walks that follow calls recurse, so this bounds their stack.
enum { MR_DEEPEST_CALLS = 200 };

// Start one as `{.graph = graph}`, and set `meshes` with mr_read_sharding_meshes.
typedef struct mr_marks {
  mr_flow_graph *graph;
  mr_meshes meshes;
  mr_map summaries;
  mr_map tensors;
  mr_map pieces;  // By the function that a fragment calls.
} mr_marks;

// What the scope in a JAX location says about an op.
typedef struct mr_jax_scope {
  int transpose_count;
  bool is_remat;
} mr_jax_scope;

mr_jax_scope mr_jax_scope_of(const mr_op *op);

// The function that any kind of call calls. NULL for other ops, and for one with no body.
const mr_function *mr_callee_of(const mr_marks *marks, const mr_op *op);

typedef struct mr_mark {
  mr_origin origin;                  // No name if the op has no mark.
  const mr_assigned_name *assigned;  // NULL for a name that the assignment lacks.
} mr_mark;

mr_status mr_mark_of(mr_marks *marks, const mr_op *op, mr_mark *out_mark);

typedef struct mr_mark_summary {
  const mr_op *first;  // The first op that is marked or is one of Shardy's, or NULL.
  mr_mark mark;        // The first assigned name.
  bool is_mixed;       // The marks differ in mesh or stage, or one is not assigned.
} mr_mark_summary;

// The marks in an op's regions, and in the functions that they call.
mr_status mr_summarize_regions(mr_marks *marks, const mr_op *op, mr_mark_summary *out_summary);

// The error for a program in which no assigned name was found.
mr_status mr_refuse_unmarked(const mr_flow_graph *graph);

#endif
