// Putting a graph's vertices in an order in which they can run. All of it needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_GRAPH_ORDER_H
#define MESHRUN_COMPILER_MPMD_GRAPH_ORDER_H

#include "compiler/mpmd/graph/graph.h"

// One vertex must run before another, though no data says so.
typedef struct mr_precedence {
  int before;
  int after;
} mr_precedence;

typedef MR_LIST(mr_precedence) mr_precedences;

// For vertex v, `items` from `starts[v]` up to `starts[v + 1]`.
typedef struct mr_neighbours {
  int *starts;
  int *items;
} mr_neighbours;

// By wires, and by `extra`, which may be NULL.
mr_neighbours mr_flow_predecessors(mr_arena *arena, const mr_flow_graph *graph,
                                   const mr_precedences *extra);
mr_neighbours mr_flow_successors(mr_arena *arena, const mr_flow_graph *graph,
                                 const mr_precedences *extra);

// Moves each vertex before the first that waits for it, and renumbers `extra`, which may be NULL.
// Where vertices wait for each other, the error names them.
mr_status mr_flow_sort(mr_flow_graph *graph, mr_precedences *extra);

// Runs the vertices of each lane by rank, as far as wires and `extra` allow, and any other vertex
// as early as it can. The graph must be sorted with `extra`.
typedef struct mr_lane_entry {
  int lane;
  int rank;
  int vertex;
} mr_lane_entry;
void mr_flow_follow_lanes(mr_flow_graph *graph, const mr_precedences *extra, mr_lane_entry *entries,
                          int entry_count);

#endif
