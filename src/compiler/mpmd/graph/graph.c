#include "compiler/mpmd/graph/graph.h"

int *mr_filled_ints(mr_arena *arena, int count, int value) {
  int *items = MR_NEW_ARRAY(arena, int, count);
  for (int i = 0; i < count; i++) items[i] = value;
  return items;
}

int mr_flow_add_wire(mr_flow_graph *graph, const mr_type *type, int mesh) {
  MR_PUSH(graph->arena, &graph->wires, (mr_wire){.type = type, .mesh = mesh, .producer = -1});
  return graph->wires.count - 1;
}

static mr_vertex *new_vertex(mr_flow_graph *graph, mr_vertex model, const int *inputs) {
  mr_vertex *vertex = mr_arena_copy(graph->arena, &model, sizeof model);
  vertex->inputs = MR_NEW_ARRAY(graph->arena, int, model.input_count + model.output_count);
  vertex->outputs = vertex->inputs + model.input_count;
  for (int i = 0; i < model.input_count; i++) vertex->inputs[i] = inputs[i];
  return vertex;
}

mr_vertex *mr_flow_new_compute(mr_flow_graph *graph, const mr_piece *piece, const int *inputs,
                               int mesh, const mr_location *location) {
  mr_vertex model = {.kind = MR_VERTEX_COMPUTE,
                     .mesh = mesh,
                     .input_count = inputs ? piece->argument_count : 0,
                     .output_count = piece->result_count,
                     .piece = piece,
                     .location = location,
                     .info = mr_unnamed_info()};
  mr_vertex *vertex = new_vertex(graph, model, inputs);
  for (int i = 0; i < piece->result_count; i++) {
    vertex->outputs[i] = mr_flow_add_wire(graph, mr_piece_result_type(piece, i), mesh);
  }
  return vertex;
}

mr_vertex *mr_flow_new_pass_on(mr_flow_graph *graph, mr_vertex_kind kind, int input,
                               mr_mesh_place place, const mr_location *location) {
  mr_vertex model = {.kind = kind,
                     .mesh = place.mesh,
                     .input_count = 1,
                     .output_count = 1,
                     .location = location,
                     .info = mr_unnamed_info()};
  mr_vertex *vertex = new_vertex(graph, model, &input);
  vertex->outputs[0] = mr_flow_add_wire(graph, mr_wire_at(graph, input)->type, place.mesh);
  mr_wire_at(graph, vertex->outputs[0])->memory_kind = place.memory_kind;
  return vertex;
}

mr_vertex *mr_flow_copy_vertex(mr_flow_graph *graph, const mr_vertex *model, int mesh) {
  mr_vertex *vertex = new_vertex(graph, *model, model->inputs);
  vertex->mesh = mesh;
  for (int i = 0; i < model->output_count; i++) {
    mr_wire wire = *mr_wire_at(graph, model->outputs[i]);
    wire.mesh = mesh;
    vertex->outputs[i] = graph->wires.count;
    MR_PUSH(graph->arena, &graph->wires, wire);
  }
  return vertex;
}

void mr_flow_append(mr_flow_graph *graph, mr_vertex *vertex) {
  for (int i = 0; i < vertex->output_count; i++) {
    mr_wire_at(graph, vertex->outputs[i])->producer = graph->vertices.count;
  }
  MR_PUSH(graph->arena, &graph->vertices, vertex);
}

mr_vertex_list mr_flow_take_vertices(mr_flow_graph *graph) {
  mr_vertex_list taken = graph->vertices;
  int capacity = taken.count + 1;
  graph->vertices =
      (mr_vertex_list){MR_NEW_ARRAY(graph->arena, mr_vertex *, capacity), 0, capacity};
  return taken;
}

// Each of the three loads needs the one before it, so each starts further ahead than the next.
static void prefetch_ahead(mr_vertex_list vertices, int v, const mr_wire *wires) {
  enum { STEP = 8 };
  if (v + 3 * STEP >= vertices.count) return;
  __builtin_prefetch(vertices.items[v + 3 * STEP]);
  __builtin_prefetch(vertices.items[v + 3 * STEP] + 1);
  __builtin_prefetch(vertices.items[v + 2 * STEP]->outputs);
  const mr_vertex *near = vertices.items[v + STEP];
  if (near->output_count) __builtin_prefetch(&wires[near->outputs[0]]);
}

void mr_flow_store_in_order(mr_flow_graph *graph, mr_vertex_list ordered) {
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  const mr_wire *old = graph->wires.items;
  int *numbers = MR_NEW_ARRAY(scratch, int, graph->wires.count);
  graph->wires.items = MR_NEW_ARRAY(graph->arena, mr_wire, graph->wires.count);
  graph->wires.capacity = graph->wires.count;
  graph->wires.count = 0;
  for (int i = 0; i < graph->inputs.count; i++) {
    int wire = graph->inputs.items[i];
    graph->inputs.items[i] = numbers[wire] = graph->wires.count;
    MR_PUSH(graph->arena, &graph->wires, old[wire]);
  }
  graph->vertices.count = 0;
  for (int v = 0; v < ordered.count; v++) {
    prefetch_ahead(ordered, v, old);
    const mr_vertex *model = ordered.items[v];
    mr_vertex *vertex = new_vertex(graph, *model, model->inputs);
    for (int i = 0; i < model->input_count; i++) vertex->inputs[i] = numbers[model->inputs[i]];
    for (int i = 0; i < model->output_count; i++) {
      vertex->outputs[i] = numbers[model->outputs[i]] = graph->wires.count;
      MR_PUSH(graph->arena, &graph->wires, old[model->outputs[i]]);
    }
    mr_flow_append(graph, vertex);
  }
  for (int i = 0; i < graph->outputs.count; i++) {
    graph->outputs.items[i] = numbers[graph->outputs.items[i]];
  }
  mr_arena_destroy(scratch);
}

int *mr_flow_count_uses(mr_arena *arena, const mr_flow_graph *graph) {
  int *counts = MR_NEW_ARRAY(arena, int, graph->wires.count);
  for (int v = 0; v < graph->vertices.count; v++) {
    const mr_vertex *vertex = graph->vertices.items[v];
    for (int i = 0; i < vertex->input_count; i++) counts[vertex->inputs[i]]++;
  }
  for (int i = 0; i < graph->outputs.count; i++) counts[graph->outputs.items[i]]++;
  return counts;
}

// The wire that a result repeats, or else its own. One that states a sharding may reshard.
static int original_of(const mr_flow_graph *graph, const mr_vertex *vertex, int result) {
  int wire = vertex->outputs[result];
  int argument = vertex->piece->echoed_arguments[result];
  int original = argument >= 0 ? vertex->inputs[argument]
                               : vertex->outputs[vertex->piece->first_results[result]];
  const mr_sharding *stated = mr_wire_at(graph, wire)->sharding;
  const mr_sharding *given = mr_wire_at(graph, original)->sharding;
  return !stated || (given && mr_sharding_equal(stated, given)) ? original : wire;
}

static void bypass_repeats(mr_flow_graph *graph, mr_arena *scratch) {
  int *originals = MR_NEW_ARRAY(scratch, int, graph->wires.count);
  for (int i = 0; i < graph->wires.count; i++) originals[i] = i;
  for (int v = 0; v < graph->vertices.count; v++) {
    mr_vertex *vertex = graph->vertices.items[v];
    for (int i = 0; i < vertex->input_count; i++) vertex->inputs[i] = originals[vertex->inputs[i]];
    for (int i = 0; vertex->piece && i < vertex->output_count; i++) {
      originals[vertex->outputs[i]] = original_of(graph, vertex, i);
    }
  }
  for (int i = 0; i < graph->outputs.count; i++) {
    graph->outputs.items[i] = originals[graph->outputs.items[i]];
  }
}

// False if nothing is left of the vertex.
static bool trim(mr_flow_graph *graph, mr_vertex *vertex, const bool *is_live, bool *is_wanted) {
  int kept = 0;
  for (int i = 0; i < vertex->output_count; i++) {
    is_wanted[i] = is_live[vertex->outputs[i]];
    if (is_wanted[i]) vertex->outputs[kept++] = vertex->outputs[i];
  }
  vertex->output_count = kept;
  if (!vertex->piece) return kept > 0;
  if (!kept && !vertex->piece->has_effect) return false;
  mr_piece_slice slice = mr_piece_keep(&graph->library, vertex->piece, is_wanted);
  vertex->piece = slice.piece;
  vertex->input_count = slice.piece->argument_count;
  for (int i = 0; i < vertex->input_count; i++) {
    vertex->inputs[i] = vertex->inputs[slice.arguments[i]];
  }
  return true;
}

void mr_flow_prune(mr_flow_graph *graph) {
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  bypass_repeats(graph, scratch);
  bool *is_live = MR_NEW_ARRAY(scratch, bool, graph->wires.count);
  bool *is_wanted = MR_NEW_ARRAY(scratch, bool, graph->wires.count);
  for (int i = 0; i < graph->outputs.count; i++) is_live[graph->outputs.items[i]] = true;
  mr_vertex_list old = mr_flow_take_vertices(graph);
  for (int v = old.count - 1; v >= 0; v--) {
    mr_vertex *vertex = old.items[v];
    if (!trim(graph, vertex, is_live, is_wanted)) {
      old.items[v] = NULL;
      continue;
    }
    for (int i = 0; i < vertex->input_count; i++) is_live[vertex->inputs[i]] = true;
  }
  for (int v = 0; v < old.count; v++) {
    if (old.items[v]) mr_flow_append(graph, old.items[v]);
  }
  mr_arena_destroy(scratch);
}

mr_fragment_info mr_vertex_info(const mr_flow_graph *graph, const mr_vertex *vertex) {
  mr_fragment_info info = vertex->info;
  info.mesh = vertex->mesh < 0 ? NULL : graph->settings.meshes.items[vertex->mesh].name;
  return info;
}

const char *mr_vertex_text(const mr_flow_graph *graph, const mr_vertex *vertex) {
  mr_arena *arena = graph->arena;
  mr_fragment_info info = mr_vertex_info(graph, vertex);
  const char *what = mr_fragment_info_text(arena, &info);
  if (vertex->kind != MR_VERTEX_COMPUTE) {
    what = mr_arena_format(arena, "a transfer to %s", info.mesh ? info.mesh : "another memory");
  } else if (vertex->op && !mr_vertex_is_named(vertex)) {
    what = mr_arena_format(arena, "%s on %s", vertex->op->name, info.mesh ? info.mesh : "no mesh");
  }
  return mr_arena_format(arena, "%s (%s)", what, mr_location_text(arena, vertex->location));
}
