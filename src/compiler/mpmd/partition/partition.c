#include "compiler/mpmd/partition/partition.h"

#include "compiler/mpmd/graph/merge.h"
#include "compiler/mpmd/graph/order.h"
#include "compiler/mpmd/partition/steps.h"

static mr_status refuse_backward_dependencies(const mr_flow_graph *graph) {
  for (int v = 0; v < graph->vertices.count; v++) {
    const mr_fragment_info *info = &graph->vertices.items[v]->info;
    if (info->origin_count && mr_info_transpose_count(info) != 0) return MR_OK;
  }
  for (int v = 0; v < graph->vertices.count; v++) {
    const mr_vertex *user = graph->vertices.items[v];
    for (int i = 0; user->piece && i < user->input_count; i++) {
      const mr_vertex *maker = mr_wire_producer(graph, user->inputs[i]);
      while (maker && !maker->piece) maker = mr_wire_producer(graph, maker->inputs[0]);
      if (!maker || maker->mesh <= user->mesh) continue;
      return mr_status_create(MR_INVALID_ARGUMENT,
                              "a backward dependency in a forward program: %s needs %s, whose mesh "
                              "comes later, and fail_on_backward_deps is set",
                              mr_vertex_text(graph, user), mr_vertex_text(graph, maker));
    }
  }
  return MR_OK;
}

static mr_status check_wires(const mr_flow_graph *graph) {
  for (int v = 0; v < graph->vertices.count; v++) {
    const mr_vertex *vertex = graph->vertices.items[v];
    for (int i = 0; i < vertex->output_count; i++) {
      const mr_type *type = mr_wire_at(graph, vertex->outputs[i])->type;
      if (type->kind == MR_TYPE_TOKEN) continue;
      if (type->kind == MR_TYPE_TENSOR && mr_type_is_static(type)) continue;
      return mr_status_create(MR_UNIMPLEMENTED,
                              "%s gives %s, but only arrays of known shape pass between fragments",
                              mr_vertex_text(graph, vertex), mr_type_text(graph->arena, type));
    }
  }
  return MR_OK;
}

static mr_vertex *new_copy(mr_flow_graph *graph, int index) {
  mr_wire wire = *mr_wire_at(graph, index);
  const mr_location *location = graph->entry->body->last->location;
  if (wire.memory_kind) {
    mr_mesh_place place = {wire.mesh, wire.memory_kind};
    return mr_flow_new_pass_on(graph, MR_VERTEX_TRANSFER, index, place, location);
  }
  mr_builder builder = mr_piece_start(&graph->library, location);
  mr_value *argument = mr_block_add_argument(builder.module, builder.block, wire.type);
  const mr_piece *identity = mr_piece_finish(&graph->library, &builder, 1, &argument);
  return mr_flow_new_compute(graph, identity, &index, wire.mesh, location);
}

// An output that is an input, or another output, gets an array of its own. One fragment a mesh
// makes them. This merge also leaves no fragment with an input twice.
static mr_status separate_outputs(mr_flow_graph *graph) {
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  bool *is_taken = MR_NEW_ARRAY(scratch, bool, graph->wires.count);
  int first_copy = graph->vertices.count;
  for (int i = 0; i < graph->outputs.count; i++) {
    int wire = graph->outputs.items[i];
    if (mr_wire_producer(graph, wire) && !is_taken[wire]) {
      is_taken[wire] = true;
      continue;
    }
    mr_vertex *copy = new_copy(graph, wire);
    mr_wire_at(graph, copy->outputs[0])->sharding = mr_wire_at(graph, wire)->sharding;
    mr_flow_append(graph, copy);
    graph->outputs.items[i] = copy->outputs[0];
  }
  int *leaders = mr_flow_lone_leaders(scratch, graph);
  int *firsts = mr_filled_ints(scratch, graph->settings.meshes.count, -1);
  for (int v = first_copy; v < graph->vertices.count; v++) {
    const mr_vertex *copy = graph->vertices.items[v];
    if (!copy->piece) continue;
    if (firsts[copy->mesh] < 0) firsts[copy->mesh] = v;
    leaders[v] = firsts[copy->mesh];
  }
  mr_flow_merge(graph, leaders);
  mr_arena_destroy(scratch);
  return MR_OK;
}

static bool is_reload(const mr_flow_graph *graph, const mr_vertex *vertex) {
  return !vertex->piece && mr_wire_at(graph, vertex->inputs[0])->memory_kind;
}

// A transfer goes right after the fragment that feeds it, so that it overlaps the next. One from
// the host goes right before its user instead, which the sort sees to.
static mr_status time_transfers(mr_flow_graph *graph) {
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  int count = graph->vertices.count;
  int *firsts = mr_filled_ints(scratch, count + 1, -1);  // By producer, with the inputs' first.
  int *nexts = MR_NEW_ARRAY(scratch, int, count);
  int *anchors = MR_NEW_ARRAY(scratch, int, count);
  for (int v = 0; v < count; v++) {
    const mr_vertex *vertex = graph->vertices.items[v];
    int producer = vertex->piece ? -1 : mr_wire_at(graph, vertex->inputs[0])->producer;
    anchors[v] = vertex->piece ? v + 1 : producer < 0 ? 0 : anchors[producer];
    if (is_reload(graph, vertex)) anchors[v] = count;
  }
  for (int v = count - 1; v >= 0; v--) {
    nexts[v] = firsts[anchors[v]];
    firsts[anchors[v]] = v;
  }
  mr_vertex_list old = mr_flow_take_vertices(graph);
  for (int anchor = 0; anchor <= count; anchor++) {
    for (int v = firsts[anchor]; v >= 0; v = nexts[v]) mr_flow_append(graph, old.items[v]);
  }
  mr_arena_destroy(scratch);
  return mr_flow_sort(graph, NULL);
}

mr_status mr_partition_graph(mr_flow_graph *graph) {
  if (mr_flow_is_on(graph, MR_COPY_CONSTANT_CREATION)) MR_TRY(mr_copy_constants(graph));
  mr_flow_prune(graph);
  MR_TRY(check_wires(graph));
  if (mr_flow_is_on(graph, MR_FAIL_ON_BACKWARD_DEPENDENCIES)) {
    MR_TRY(refuse_backward_dependencies(graph));
  }
  MR_TRY(mr_propagate_across_fragments(graph));
  if (mr_flow_is_on(graph, MR_MERGE_TRANSFERS)) {
    MR_TRY(mr_merge_transfers(graph));
    MR_TRY(mr_propagate_across_fragments(graph));
  }
  MR_TRY(mr_defer_reductions(graph));
  MR_TRY(separate_outputs(graph));
  graph->phase = MR_PHASE_PARTITIONED;
  return time_transfers(graph);
}
