// Merging vertices into fragments. All of it needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_GRAPH_MERGE_H
#define MESHRUN_COMPILER_MPMD_GRAPH_MERGE_H

#include "compiler/mpmd/graph/graph.h"

// For each vertex, its own index: what mr_flow_merge takes to change nothing.
int *mr_flow_lone_leaders(mr_arena *arena, const mr_flow_graph *graph);

// Merges the vertices that have the same leader into it. A leader leads itself, and keeps its place
// and its info. Afterwards `leaders` has each old vertex's new index, and the graph needs
// mr_flow_sort, which finds any cycle that this made. No vertex is left with an input twice.
void mr_flow_merge(mr_flow_graph *graph, int *leaders);

// Adds to each group the unnamed vertices of its mesh that lie between its members.
void mr_flow_close_groups(const mr_flow_graph *graph, int *leaders);

// Merges unnamed vertices into the named ones of their call, and what is left into few fragments.
typedef struct mr_grouping {
  bool merges_named;    // Also a named vertex into the one of its pass and call that feeds it.
  bool merges_unnamed;  // Without this, unnamed vertices only merge with each other.
} mr_grouping;
mr_status mr_flow_group(mr_flow_graph *graph, mr_grouping grouping);

#endif
