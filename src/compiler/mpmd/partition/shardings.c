// Propagates shardings from fragment to fragment, in sweeps forwards and backwards. A wire takes
// the first split that reaches it. A fragment reshards inside itself where it needs another.
#include "compiler/mpmd/graph/dialect.h"
#include "compiler/mpmd/partition/body.h"
#include "compiler/mpmd/partition/steps.h"
#include "compiler/spmd/spmd.h"

enum { MOST_SWEEPS = 6 };

typedef struct propagator {
  mr_flow_graph *graph;
  mr_arena *scratch;
  mr_map by_text;
  mr_map moves;
  mr_map bodies;
  mr_map answers;
  MR_LIST(const void *) key;
  bool has_changed;
} propagator;

static const mr_mesh *shape_of(const propagator *pass, int mesh) {
  return pass->graph->settings.meshes.items[mesh].shape;
}

// The one object for this layout on the wire's mesh, or NULL if it says nothing there.
static const mr_sharding *unique_on(propagator *pass, const mr_sharding *sharding,
                                    const mr_wire *wire) {
  mr_arena *arena = pass->graph->arena;
  const mr_mesh *shape = shape_of(pass, wire->mesh);
  int rank = wire->type->shape.count;
  uintptr_t key[] = {(uintptr_t)sharding, (uintptr_t)shape, (uintptr_t)rank};
  void **known = mr_map_slot(pass->scratch, &pass->moves, key, sizeof key);
  if (*known) return *known;
  const mr_sharding *moved = sharding ? mr_sharding_on_mesh(arena, sharding, shape, rank)
                                      : mr_replicated_sharding(arena, shape, rank);
  if (!moved) return NULL;
  mr_writer text = {.arena = pass->scratch};
  mr_write_text(&text, mr_sharding_text(pass->scratch, moved, MR_MESH_INLINE));
  void **slot = mr_map_slot(pass->scratch, &pass->by_text, text.data, text.size);
  if (!*slot) *slot = (void *)moved;
  *known = *slot;
  return *known;
}

static bool divides_evenly(const mr_sharding *sharding, mr_integers shape) {
  for (int i = 0; i < shape.count; i++) {
    if (shape.items[i] % mr_sharding_tile_count(sharding, i)) return false;
  }
  return true;
}

// Only a value's maker can leave it unreduced.
static void offer(propagator *pass, int index, const mr_sharding *sharding, bool is_from_maker) {
  mr_wire *wire = mr_wire_at(pass->graph, index);
  if (wire->sharding || !sharding) return;
  const mr_sharding *moved = unique_on(pass, sharding, wire);
  if (!moved || !divides_evenly(moved, wire->type->shape)) return;
  if (moved->unreduced.count ? !is_from_maker : mr_sharding_is_replicated(moved)) return;
  wire->sharding = moved;
  pass->has_changed = true;
}

static mr_status ask(propagator *pass, const mr_vertex *vertex, mr_spmd_signature *out_answer) {
  mr_flow_graph *graph = pass->graph;
  const void *const *key = pass->key.items;
  void **body = mr_map_slot(pass->scratch, &pass->bodies, key, 2 * sizeof *key);
  if (!*body) {
    mr_module *module = NULL;
    MR_TRY(mr_make_body(graph, vertex, &module));
    *body = module;
  }
  const mr_sharding **given = MR_NEW_ARRAY(pass->scratch, const mr_sharding *, pass->key.count);
  for (int i = 2; i < pass->key.count; i++) given[i - 2] = key[i];
  const mr_mesh *shape = shape_of(pass, vertex->mesh);
  mr_spmd_options options = {.partition_count = mr_mesh_size(shape),
                             .mesh = shape,
                             .argument_shardings = given,
                             .result_shardings = given + vertex->input_count};
  MR_TRY_IN(mr_propagate_shardings(pass->scratch, *body, &options, out_answer), "in %s",
            mr_vertex_text(graph, vertex));
  return MR_OK;
}

static mr_status visit_fragment(propagator *pass, const mr_vertex *vertex) {
  const mr_mesh *shape = shape_of(pass, vertex->mesh);
  if (mr_mesh_size(shape) == 1) return MR_OK;
  pass->key.count = 0;
  MR_PUSH(pass->scratch, &pass->key, vertex->piece);
  MR_PUSH(pass->scratch, &pass->key, shape);
  bool is_settled = true;
  for (int i = 0; i < vertex->input_count + vertex->output_count; i++) {
    int output = i - vertex->input_count;
    const mr_wire *wire =
        mr_wire_at(pass->graph, output < 0 ? vertex->inputs[i] : vertex->outputs[output]);
    is_settled &= wire->sharding != NULL;
    MR_PUSH(pass->scratch, &pass->key, wire->sharding);
  }
  if (is_settled) return MR_OK;
  void **slot = mr_map_slot(pass->scratch, &pass->answers, pass->key.items,
                            (size_t)pass->key.count * sizeof(void *));
  if (!*slot) {
    *slot = MR_NEW(pass->scratch, mr_spmd_signature);
    MR_TRY(ask(pass, vertex, *slot));
  }
  const mr_spmd_signature *answer = *slot;
  for (int i = 0; i < vertex->input_count; i++) {
    offer(pass, vertex->inputs[i], answer->arguments.items[i], false);
  }
  for (int i = 0; i < vertex->output_count; i++) {
    offer(pass, vertex->outputs[i], answer->results.items[i], true);
  }
  return MR_OK;
}

static void visit_transfer(propagator *pass, const mr_vertex *vertex) {
  const mr_wire *from = mr_wire_at(pass->graph, vertex->inputs[0]);
  const mr_wire *to = mr_wire_at(pass->graph, vertex->outputs[0]);
  bool is_alike = mr_mesh_equal(shape_of(pass, from->mesh), shape_of(pass, to->mesh));
  offer(pass, vertex->outputs[0], from->sharding, is_alike);
  offer(pass, vertex->inputs[0], to->sharding, false);
}

static mr_status sweep(propagator *pass, bool is_forward) {
  const mr_vertex_list *vertices = &pass->graph->vertices;
  for (int i = 0; i < vertices->count; i++) {
    const mr_vertex *vertex = vertices->items[is_forward ? i : vertices->count - 1 - i];
    if (vertex->piece) {
      MR_TRY(visit_fragment(pass, vertex));
    } else {
      visit_transfer(pass, vertex);
    }
  }
  return MR_OK;
}

static void settle(propagator *pass, int index, bool replicates_unknown) {
  mr_wire *wire = mr_wire_at(pass->graph, index);
  if (wire->sharding || replicates_unknown) wire->sharding = unique_on(pass, wire->sharding, wire);
}

static void settle_all(propagator *pass, bool replicates_unknown) {
  const mr_flow_graph *graph = pass->graph;
  for (int i = 0; i < graph->inputs.count; i++) {
    settle(pass, graph->inputs.items[i], replicates_unknown);
  }
  for (int v = 0; v < graph->vertices.count; v++) {
    const mr_vertex *vertex = graph->vertices.items[v];
    for (int i = 0; i < vertex->output_count; i++) {
      settle(pass, vertex->outputs[i], replicates_unknown);
    }
  }
}

mr_status mr_propagate_across_fragments(mr_flow_graph *graph) {
  propagator pass = {.graph = graph, .scratch = mr_arena_create_child(graph->arena)};
  settle_all(&pass, false);
  for (int i = 0; i < MOST_SWEEPS; i++) {
    pass.has_changed = false;
    MR_TRY(sweep(&pass, i % 2 == 0));
    if (!pass.has_changed) break;
  }
  settle_all(&pass, true);
  mr_arena_destroy(pass.scratch);
  return MR_OK;
}
