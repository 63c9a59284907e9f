// The cheapest set of edges that parts two nodes of a directed graph. It needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_OPTIMIZE_LEAST_CUT_H
#define MESHRUN_COMPILER_MPMD_OPTIMIZE_LEAST_CUT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/list.h"

#define MR_UNCUTTABLE INT64_MAX

// The first two nodes.
enum { MR_NETWORK_SOURCE, MR_NETWORK_SINK };

typedef struct mr_network_edge {
  int target;
  int next;  // The next edge from the same node, or -1.
  int64_t room;
} mr_network_edge;

typedef struct mr_network {
  mr_arena *arena;
  MR_LIST(int) first_edges;
  MR_LIST(mr_network_edge) edges;  // Each is followed by its reverse.
} mr_network;

mr_network mr_network_start(mr_arena *arena);
int mr_network_add_node(mr_network *network);
void mr_network_connect(mr_network *network, int from, int to, int64_t cost);

// For each node, whether it stays with the source. Of equally cheap cuts, this is the one nearest
// to the source. Every path to the sink must have an edge that can be cut.
bool *mr_network_cut(mr_network *network);

#endif
