#include "compiler/mpmd/import/steps.h"

// Another mesh waits for it, or else another stage of the same mesh and microbatch.
static bool *find_urgent_wires(mr_arena *arena, const mr_flow_graph *graph) {
  bool *is_urgent = MR_NEW_ARRAY(arena, bool, graph->wires.count);
  for (int v = 0; v < graph->vertices.count; v++) {
    const mr_vertex *user = graph->vertices.items[v];
    for (int i = 0; i < user->input_count; i++) {
      const mr_vertex *producer = mr_wire_producer(graph, user->inputs[i]);
      if (!producer) continue;
      bool is_next_stage = mr_vertex_is_named(user) && user->info.stage != producer->info.stage &&
                           user->info.call_counter == producer->info.call_counter;
      is_urgent[user->inputs[i]] |= user->mesh != producer->mesh || is_next_stage;
    }
  }
  return is_urgent;
}

static mr_vertex *add_half(mr_flow_graph *graph, const mr_vertex *whole,
                           const mr_piece_halves *halves, bool is_first, const int *inputs) {
  const mr_piece *piece = is_first ? halves->first : halves->second;
  mr_vertex *half = mr_flow_new_compute(graph, piece, inputs, whole->mesh, whole->location);
  half->scope = whole->scope;
  half->info = whole->info;
  half->info.split = is_first ? MR_SPLIT_KEEP_TRANSFERRED : MR_SPLIT_DROP_TRANSFERRED;
  for (int i = 0; i < whole->output_count; i++) {
    if (halves->is_from_first[i] == is_first) half->outputs[i] = whole->outputs[i];
  }
  mr_flow_append(graph, half);
  return half;
}

static void add_halves(mr_flow_graph *graph, const mr_vertex *whole, const mr_piece_halves *halves,
                       mr_arena *scratch) {
  const mr_vertex *first = add_half(graph, whole, halves, true, whole->inputs);
  int *inputs = MR_NEW_ARRAY(scratch, int, halves->second->argument_count);
  for (int i = 0; i < halves->second->argument_count; i++) {
    int residual = i - whole->input_count;
    inputs[i] = residual < 0 ? whole->inputs[i] : first->outputs[whole->output_count + residual];
  }
  add_half(graph, whole, halves, false, inputs);
}

void mr_split_backward(mr_flow_graph *graph) {
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  const bool *is_urgent = find_urgent_wires(scratch, graph);
  bool *flags = MR_NEW_ARRAY(scratch, bool, graph->wires.count);
  mr_vertex_list old = mr_flow_take_vertices(graph);
  for (int v = 0; v < old.count; v++) {
    mr_vertex *vertex = old.items[v];
    const mr_fragment_info *info = &vertex->info;
    const mr_piece_halves *halves = NULL;
    if (mr_info_transpose_count(info) == 1 && info->split == MR_SPLIT_NONE && !info->is_remat) {
      for (int i = 0; i < vertex->output_count; i++) flags[i] = is_urgent[vertex->outputs[i]];
      halves = mr_piece_split(&graph->library, vertex->piece, flags);
    }
    if (halves) {
      add_halves(graph, vertex, halves, scratch);
    } else {
      mr_flow_append(graph, vertex);
    }
  }
  mr_arena_destroy(scratch);
  mr_flow_prune(graph);
}
