// The form in which the phases work: a flat list of vertices, joined by wires.
//
// Loops over microbatches are unrolled in it, but a vertex only points to its piece, so it is
// small. Between passes the list is in an order in which it could run, and each wire knows its
// producer. Everything here needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_GRAPH_GRAPH_H
#define MESHRUN_COMPILER_MPMD_GRAPH_GRAPH_H

#include "compiler/mpmd/graph/info.h"
#include "compiler/mpmd/graph/piece.h"
#include "compiler/mpmd/graph/settings.h"

typedef struct mr_wire {
  const mr_type *type;
  const mr_sharding *sharding;  // NULL until it is stated or inferred.
  const char *memory_kind;
  int mesh;      // -1 until it is known.
  int producer;  // -1 for an input.
} mr_wire;

typedef enum mr_vertex_kind {
  MR_VERTEX_COMPUTE,
  MR_VERTEX_TRANSFER,   // To the mesh, memory and sharding of its output.
  MR_VERTEX_BROADCAST,  // These two marks are gone once every vertex has a mesh.
  MR_VERTEX_REDUCE,
} mr_vertex_kind;

typedef struct mr_vertex {
  mr_vertex_kind kind;
  int mesh;   // -1 until it is known.
  int scope;  // The call or iteration that it is part of, or 0.
  int input_count;
  int output_count;
  int *inputs;
  int *outputs;
  const mr_piece *piece;
  const mr_op *op;  // If it stands for one unnamed op.
  const mr_location *location;
  mr_fragment_info info;  // Without the mesh's name.
} mr_vertex;

typedef MR_LIST(mr_vertex *) mr_vertex_list;

typedef struct mr_flow_graph {
  mr_arena *arena;
  mr_pipeline_settings settings;
  mr_piece_library library;
  const mr_function *entry;  // For the names and attributes of the inputs and outputs.
  mr_pipeline_phase phase;
  mr_vertex_list vertices;
  MR_LIST(mr_wire) wires;
  mr_int_list inputs;
  mr_int_list outputs;
  bool *is_donated;
} mr_flow_graph;

// Valid until the next wire is added.
static inline mr_wire *mr_wire_at(const mr_flow_graph *graph, int wire) {
  return &graph->wires.items[wire];
}

// NULL for an input.
static inline mr_vertex *mr_wire_producer(const mr_flow_graph *graph, int wire) {
  int producer = graph->wires.items[wire].producer;
  return producer < 0 ? NULL : graph->vertices.items[producer];
}

static inline bool mr_vertex_is_named(const mr_vertex *vertex) {
  return vertex->info.origin_count > 0;
}

static inline bool mr_flow_is_on(const mr_flow_graph *graph, mr_pipeline_switch option) {
  return graph->settings.is_on[option];
}

// `count` numbers that all start as `value`.
int *mr_filled_ints(mr_arena *arena, int count, int value);

int mr_flow_add_wire(mr_flow_graph *graph, const mr_type *type, int mesh);

// These make unnamed vertices with new output wires, in no list. They copy `inputs`.
mr_vertex *mr_flow_new_compute(mr_flow_graph *graph, const mr_piece *piece, const int *inputs,
                               int mesh, const mr_location *location);
mr_vertex *mr_flow_new_pass_on(mr_flow_graph *graph, mr_vertex_kind kind, int input,
                               mr_mesh_place place, const mr_location *location);

// The same as `model`, with new output wires, on `mesh`.
mr_vertex *mr_flow_copy_vertex(mr_flow_graph *graph, const mr_vertex *model, int mesh);

// Appends the vertex, and makes it the producer of its outputs.
void mr_flow_append(mr_flow_graph *graph, mr_vertex *vertex);

// Leaves the graph with no vertices, for a pass to append them again.
mr_vertex_list mr_flow_take_vertices(mr_flow_graph *graph);

// Takes the vertices of `ordered` as its own, and stores them and their wires anew in that order.
// After a schedule has shuffled them, every later pass would otherwise miss the cache.
void mr_flow_store_in_order(mr_flow_graph *graph, mr_vertex_list ordered);

// How many times each wire is an input of a vertex or an output of the program.
int *mr_flow_count_uses(mr_arena *arena, const mr_flow_graph *graph);

// Drops unused vertices, results and arguments, and results that only repeat another value.
void mr_flow_prune(mr_flow_graph *graph);

// With the mesh's name.
mr_fragment_info mr_vertex_info(const mr_flow_graph *graph, const mr_vertex *vertex);

// For messages: the fragment or op, and its source line.
const char *mr_vertex_text(const mr_flow_graph *graph, const mr_vertex *vertex);

#endif
