// By the greatest flow, pushed along shortest paths.
#include "compiler/mpmd/optimize/least_cut.h"

#include <string.h>

#include "base/macros.h"

mr_network mr_network_start(mr_arena *arena) {
  mr_network network = {.arena = arena};
  mr_network_add_node(&network);
  mr_network_add_node(&network);
  return network;
}

int mr_network_add_node(mr_network *network) {
  MR_PUSH(network->arena, &network->first_edges, -1);
  return network->first_edges.count - 1;
}

static void add_edge(mr_network *network, int from, int to, int64_t room) {
  MR_PUSH(network->arena, &network->edges,
          (mr_network_edge){to, network->first_edges.items[from], room});
  network->first_edges.items[from] = network->edges.count - 1;
}

void mr_network_connect(mr_network *network, int from, int to, int64_t cost) {
  add_edge(network, from, to, cost);
  add_edge(network, to, from, 0);
}

typedef struct search {
  bool *is_reached;
  int *arrivals;  // The edge by which each node was reached.
  int *queue;
} search;

static bool reaches_sink(const mr_network *network, const search *search) {
  memset(search->is_reached, 0, (size_t)network->first_edges.count);
  search->is_reached[MR_NETWORK_SOURCE] = true;
  search->queue[0] = MR_NETWORK_SOURCE;
  for (int head = 0, tail = 1; head < tail && !search->is_reached[MR_NETWORK_SINK]; head++) {
    int first = network->first_edges.items[search->queue[head]];
    for (int e = first; e >= 0; e = network->edges.items[e].next) {
      const mr_network_edge *edge = &network->edges.items[e];
      if (!edge->room || search->is_reached[edge->target]) continue;
      search->is_reached[edge->target] = true;
      search->arrivals[edge->target] = e;
      search->queue[tail++] = edge->target;
    }
  }
  return search->is_reached[MR_NETWORK_SINK];
}

static void push_flow(mr_network_edge *edges, const int *arrivals) {
  int64_t flow = MR_UNCUTTABLE;
  for (int node = MR_NETWORK_SINK; node; node = edges[arrivals[node] ^ 1].target) {
    flow = mr_min(flow, edges[arrivals[node]].room);
  }
  for (int node = MR_NETWORK_SINK; node; node = edges[arrivals[node] ^ 1].target) {
    edges[arrivals[node]].room -= flow;
    edges[arrivals[node] ^ 1].room += flow;
  }
}

bool *mr_network_cut(mr_network *network) {
  int count = network->first_edges.count;
  search search = {MR_NEW_ARRAY(network->arena, bool, count),
                   MR_NEW_ARRAY(network->arena, int, count),
                   MR_NEW_ARRAY(network->arena, int, count)};
  while (reaches_sink(network, &search)) push_flow(network->edges.items, search.arrivals);
  return search.is_reached;
}
