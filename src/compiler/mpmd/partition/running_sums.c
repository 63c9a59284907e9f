// Where the batch is split, each device has a part of every microbatch's gradient. A sum that
// grows from fragment to fragment is left in parts, and reduced once by whatever reads it.
#include "compiler/mpmd/partition/body.h"
#include "compiler/mpmd/partition/steps.h"
#include "compiler/spmd/spmd.h"

// A fragment adds to the first wire, and gives the second.
typedef struct link {
  int before;
  int after;
  const mr_sharding *sharding;
} link;

typedef struct finder {
  mr_flow_graph *graph;
  mr_arena *scratch;
  mr_map reports;
  MR_LIST(const void *) key;  // The piece, and the shardings of the inputs and outputs.
  MR_LIST(link) links;
} finder;

static bool may_add_to_argument(const mr_piece *piece) {
  for (int i = 0; i < piece->result_count; i++) {
    const mr_op *sum = mr_value_made_by(piece->body->last->operands[i], MR_OP_ADD);
    if (sum && !(sum->operands[0]->producer && sum->operands[1]->producer)) return true;
  }
  return false;
}

static mr_status try_partitioning(finder *pass, const mr_vertex *vertex, mr_spmd_report *report) {
  const mr_mesh *shape = pass->graph->settings.meshes.items[vertex->mesh].shape;
  const mr_sharding *const *shardings = (const mr_sharding *const *)pass->key.items + 1;
  mr_spmd_options options = {mr_mesh_size(shape), shape, shardings,
                             shardings + vertex->input_count};
  mr_module *module = NULL;
  MR_TRY(mr_make_body(pass->graph, vertex, &module));
  MR_TRY_IN(mr_partition(pass->graph->arena, module, &options, report), "in %s",
            mr_vertex_text(pass->graph, vertex));
  return MR_OK;
}

static mr_status find_links(finder *pass, const mr_vertex *vertex) {
  pass->key.count = 0;
  MR_PUSH(pass->scratch, &pass->key, vertex->piece);
  for (int i = 0; i < vertex->input_count; i++) {
    MR_PUSH(pass->scratch, &pass->key, mr_wire_at(pass->graph, vertex->inputs[i])->sharding);
  }
  for (int i = 0; i < vertex->output_count; i++) {
    MR_PUSH(pass->scratch, &pass->key, mr_wire_at(pass->graph, vertex->outputs[i])->sharding);
  }
  void **slot = mr_map_slot(pass->scratch, &pass->reports, pass->key.items,
                            (size_t)pass->key.count * sizeof(void *));
  if (!*slot) {
    *slot = MR_NEW(pass->scratch, mr_spmd_report);
    MR_TRY(try_partitioning(pass, vertex, *slot));
  }
  const mr_spmd_report *report = *slot;
  for (int i = 0; i < report->running_sums.count; i++) {
    const mr_spmd_running_sum *sum = &report->running_sums.items[i];
    MR_PUSH(pass->scratch, &pass->links,
            (link){vertex->inputs[sum->argument], vertex->outputs[sum->result], sum->sharding});
  }
  return MR_OK;
}

// What goes between fragments of one mesh, to a single reader, can be stored in any way.
static bool *find_private_wires(mr_arena *scratch, const mr_flow_graph *graph) {
  const int *uses = mr_flow_count_uses(scratch, graph);
  bool *is_private = MR_NEW_ARRAY(scratch, bool, graph->wires.count);
  for (int v = 0; v < graph->vertices.count; v++) {
    const mr_vertex *reader = graph->vertices.items[v];
    for (int i = 0; reader->piece && i < reader->input_count; i++) {
      int wire = reader->inputs[i];
      const mr_vertex *maker = mr_wire_producer(graph, wire);
      is_private[wire] =
          maker && maker->piece && uses[wire] == 1 && !mr_wire_at(graph, wire)->memory_kind;
    }
  }
  return is_private;
}

static void leave_unreduced(const finder *pass) {
  const bool *is_private = find_private_wires(pass->scratch, pass->graph);
  int *link_counts = MR_NEW_ARRAY(pass->scratch, int, pass->graph->wires.count);
  for (const link *at = pass->links.items; at < pass->links.items + pass->links.count; at++) {
    link_counts[at->before]++;
    link_counts[at->after]++;
  }
  for (const link *at = pass->links.items; at < pass->links.items + pass->links.count; at++) {
    bool follows = is_private[at->before] && link_counts[at->before] > 1;
    bool is_followed = is_private[at->after] && link_counts[at->after] > 1;
    if (!follows && !is_followed) continue;
    if (is_private[at->before]) mr_wire_at(pass->graph, at->before)->sharding = at->sharding;
    if (is_private[at->after]) mr_wire_at(pass->graph, at->after)->sharding = at->sharding;
  }
}

mr_status mr_defer_reductions(mr_flow_graph *graph) {
  finder pass = {graph, mr_arena_create_child(graph->arena)};
  for (int v = 0; v < graph->vertices.count; v++) {
    const mr_vertex *vertex = graph->vertices.items[v];
    if (!vertex->piece || mr_mesh_size(graph->settings.meshes.items[vertex->mesh].shape) == 1) {
      continue;
    }
    if (!vertex->piece->has_effect && may_add_to_argument(vertex->piece)) {
      MR_TRY(find_links(&pass, vertex));
    }
  }
  bool has_links = pass.links.count > 0;
  if (has_links) leave_unreduced(&pass);
  mr_arena_destroy(pass.scratch);
  // That makes equal shardings one object again.
  return has_links ? mr_propagate_across_fragments(graph) : MR_OK;
}
