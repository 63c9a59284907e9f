#include "compiler/mpmd/graph/merge.h"
#include "compiler/mpmd/optimize/steps.h"

static bool may_repeat(const mr_vertex *forward, const mr_vertex *backward) {
  return mr_info_transpose_count(&forward->info) == 0 && !forward->info.is_remat &&
         !forward->piece->has_effect && forward->info.stage == backward->info.stage &&
         forward->info.call_counter == backward->info.call_counter;
}

static void repeat(mr_flow_graph *graph, const mr_vertex *forward, mr_vertex *backward) {
  mr_vertex *copy = mr_flow_copy_vertex(graph, forward, forward->mesh);
  copy->info.is_remat = true;
  for (int i = 0; i < backward->input_count; i++) {
    if (mr_wire_producer(graph, backward->inputs[i]) != forward) continue;
    int result = 0;
    while (forward->outputs[result] != backward->inputs[i]) result++;
    backward->inputs[i] = copy->outputs[result];
  }
  mr_flow_append(graph, copy);
}

mr_status mr_rematerialize(mr_flow_graph *graph) {
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  const mr_vertex **latest = MR_NEW_ARRAY(scratch, const mr_vertex *, graph->settings.meshes.count);
  bool merges = mr_flow_is_on(graph, MR_MERGE_REMAT_FRAGMENTS);
  mr_int_list leaders = {0};
  mr_vertex_list old = mr_flow_take_vertices(graph);
  for (int v = 0; v < old.count; v++) {
    mr_vertex *vertex = old.items[v];
    bool is_backward = mr_info_transpose_count(&vertex->info) == 1;
    for (int i = 0; is_backward && i < vertex->input_count; i++) {
      const mr_vertex *forward = mr_wire_producer(graph, vertex->inputs[i]);
      if (!forward || forward == latest[vertex->mesh] || !may_repeat(forward, vertex)) continue;
      repeat(graph, forward, vertex);
    }
    int own = graph->vertices.count;
    mr_flow_append(graph, vertex);
    if (mr_vertex_is_named(vertex)) latest[vertex->mesh] = vertex;
    for (int copy = leaders.count; copy <= own; copy++) {
      MR_PUSH(scratch, &leaders, merges ? own : copy);
      if (!merges || copy == own) continue;
      const mr_fragment_info *info = &graph->vertices.items[copy]->info;
      mr_info_add_origins(graph->arena, &vertex->info, info->origins, info->origin_count);
      vertex->info.is_remat = true;
    }
  }
  if (merges) mr_flow_merge(graph, leaders.items);
  mr_arena_destroy(scratch);
  mr_flow_prune(graph);
  return MR_OK;
}
