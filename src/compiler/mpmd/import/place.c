// A vertex whose operands tie it to no mesh is repeated on each mesh that uses it. Then every value
// is brought to its users, once for each mesh.
#include "compiler/mpmd/graph/dialect.h"
#include "compiler/mpmd/import/steps.h"

typedef struct item {
  int value;
  struct item *next;
} item;

// The wires that hold one value in the devices' own memory are a family.
typedef struct kin {
  int root;
  item *members;  // Of a root.
} kin;

typedef struct placer {
  mr_flow_graph *graph;
  mr_arena *scratch;
  item **demands;  // By vertex: the meshes that use it, the earliest user's first.
  int *current;    // By old wire: the one that stands for it now.
  MR_LIST(kin) kins;
} placer;

static void push(mr_arena *arena, item **list, int value) {
  *list = mr_arena_copy(arena, &(item){value, *list}, sizeof(item));
}

// Demands.

static void add_demand(placer *pass, int vertex, int mesh) {
  for (item *known = pass->demands[vertex]; known; known = known->next) {
    if (known->value != mesh) continue;
    known->value = pass->demands[vertex]->value;
    pass->demands[vertex]->value = mesh;
    return;
  }
  push(pass->scratch, &pass->demands[vertex], mesh);
}

static bool runs_once(const mr_vertex *vertex) {
  return !vertex->piece || vertex->piece->has_effect;
}

static void spread_demands(placer *pass, int *input_meshes, bool has_default) {
  mr_flow_graph *graph = pass->graph;
  for (int v = graph->vertices.count - 1; v >= 0; v--) {
    mr_vertex *vertex = graph->vertices.items[v];
    if (vertex->mesh < 0 && !pass->demands[v] && has_default) vertex->mesh = 0;
    if (vertex->mesh < 0 && pass->demands[v] && runs_once(vertex)) {
      vertex->mesh = pass->demands[v]->value;
    }
    item own = {vertex->mesh, NULL};
    const item *meshes = vertex->mesh < 0 ? pass->demands[v] : &own;
    for (int i = 0; meshes && i < vertex->input_count; i++) {
      int producer = mr_wire_at(graph, vertex->inputs[i])->producer;
      if (producer < 0) input_meshes[vertex->inputs[i]] = meshes->value;
      if (producer < 0 || graph->vertices.items[producer]->mesh >= 0) continue;
      for (const item *mesh = meshes; mesh; mesh = mesh->next) {
        add_demand(pass, producer, mesh->value);
      }
      add_demand(pass, producer, meshes->value);
    }
  }
}

static void settle_inputs(mr_flow_graph *graph, const int *input_meshes) {
  for (int i = 0; i < graph->inputs.count; i++) {
    mr_wire *wire = mr_wire_at(graph, graph->inputs.items[i]);
    if (wire->mesh < 0) wire->mesh = input_meshes[graph->inputs.items[i]];
  }
}

static int some_mesh_of(const placer *pass, int wire) {
  const mr_wire *known = mr_wire_at(pass->graph, wire);
  if (known->producer < 0) return known->mesh;
  int mesh = pass->graph->vertices.items[known->producer]->mesh;
  const item *demand = pass->demands[known->producer];
  return mesh < 0 && demand ? demand->value : mesh;
}

// What only goes to the outputs runs beside an operand. So does a slice of an input, such as one
// layer of stacked weights, since the slice is less to send.
static void follow_operands(placer *pass) {
  mr_flow_graph *graph = pass->graph;
  for (int v = 0; v < graph->vertices.count; v++) {
    mr_vertex *vertex = graph->vertices.items[v];
    bool slices_input = vertex->op && vertex->op->opcode == MR_OP_SLICE && vertex->input_count &&
                        !mr_wire_producer(graph, vertex->inputs[0]);
    if (pass->demands[v] && !slices_input) continue;
    for (int i = 0; vertex->mesh < 0 && i < vertex->input_count; i++) {
      vertex->mesh = some_mesh_of(pass, vertex->inputs[i]);
    }
  }
}

static void find_meshes(placer *pass) {
  mr_flow_graph *graph = pass->graph;
  int *input_meshes = mr_filled_ints(pass->scratch, graph->wires.count, -1);
  spread_demands(pass, input_meshes, false);
  settle_inputs(graph, input_meshes);
  follow_operands(pass);
  spread_demands(pass, input_meshes, true);
  settle_inputs(graph, input_meshes);
  for (int i = 0; i < graph->inputs.count; i++) {
    mr_wire *wire = mr_wire_at(graph, graph->inputs.items[i]);
    if (wire->mesh < 0) wire->mesh = 0;  // Nothing uses it.
    if (!wire->sharding) continue;
    const mr_mesh *shape = graph->settings.meshes.items[wire->mesh].shape;
    wire->sharding =
        mr_sharding_on_mesh(graph->arena, wire->sharding, shape, wire->type->shape.count);
  }
}

// Transfers.

static kin *kin_of(placer *pass, int wire) {
  while (pass->kins.count <= wire) MR_PUSH(pass->scratch, &pass->kins, (kin){pass->kins.count});
  return &pass->kins.items[wire];
}

static void join_family(placer *pass, int wire, int relative) {
  int root = kin_of(pass, relative)->root;
  kin_of(pass, wire)->root = root;
  push(pass->scratch, &kin_of(pass, root)->members, wire);
}

static int find_relative(placer *pass, int wire, int mesh) {
  int root = kin_of(pass, wire)->root;
  if (mr_wire_at(pass->graph, wire)->memory_kind) return -1;
  if (mr_wire_at(pass->graph, wire)->mesh == mesh) return wire;
  if (mr_wire_at(pass->graph, root)->mesh == mesh) return root;
  for (const item *member = kin_of(pass, root)->members; member; member = member->next) {
    if (mr_wire_at(pass->graph, member->value)->mesh == mesh) return member->value;
  }
  return -1;
}

static int add_transfer(placer *pass, int wire, mr_mesh_place place, const mr_location *location) {
  mr_vertex *transfer = mr_flow_new_pass_on(pass->graph, MR_VERTEX_TRANSFER, wire, place, location);
  mr_flow_append(pass->graph, transfer);
  return transfer->outputs[0];
}

// Each user loads an offloaded value anew, since keeping it would defeat the purpose.
static int bring(placer *pass, int wire, int mesh, const mr_location *location) {
  int relative = find_relative(pass, wire, mesh);
  if (relative >= 0) return relative;
  int copy = add_transfer(pass, wire, (mr_mesh_place){mesh}, location);
  if (!mr_wire_at(pass->graph, wire)->memory_kind) join_family(pass, copy, wire);
  return copy;
}

static int place_transfer(placer *pass, const mr_vertex *vertex) {
  mr_flow_graph *graph = pass->graph;
  mr_wire wanted = *mr_wire_at(graph, vertex->outputs[0]);
  const mr_sharding *sharding = wanted.sharding;
  if (sharding) {
    const mr_mesh *shape = graph->settings.meshes.items[vertex->mesh].shape;
    sharding = mr_sharding_on_mesh(graph->arena, sharding, shape, wanted.type->shape.count);
  }
  int wire = pass->current[vertex->inputs[0]];
  int relative = find_relative(pass, wire, vertex->mesh);
  if (relative >= 0) wire = relative;
  if (!wanted.memory_kind) wire = bring(pass, wire, vertex->mesh, vertex->location);
  const mr_wire *found = mr_wire_at(graph, wire);
  bool fits = found->mesh == vertex->mesh &&
              mr_same_memory_kind(found->memory_kind, wanted.memory_kind) &&
              (!sharding || !found->sharding || mr_sharding_equal(sharding, found->sharding));
  mr_mesh_place place = {vertex->mesh, wanted.memory_kind};
  if (!fits) wire = add_transfer(pass, wire, place, vertex->location);
  if (sharding) mr_wire_at(graph, wire)->sharding = sharding;
  return wire;
}

static void append_compute(placer *pass, mr_vertex *vertex, int mesh) {
  vertex->mesh = mesh;
  for (int i = 0; i < vertex->input_count; i++) {
    vertex->inputs[i] = bring(pass, pass->current[vertex->inputs[i]], mesh, vertex->location);
  }
  for (int i = 0; i < vertex->output_count; i++) {
    mr_wire_at(pass->graph, vertex->outputs[i])->mesh = mesh;
  }
  mr_flow_append(pass->graph, vertex);
}

static void place_compute(placer *pass, mr_vertex *vertex, const item *demands) {
  if (vertex->mesh >= 0) {
    append_compute(pass, vertex, vertex->mesh);
    return;
  }
  for (const item *demand = demands->next; demand; demand = demand->next) {
    mr_vertex *copy = mr_flow_copy_vertex(pass->graph, vertex, demand->value);
    append_compute(pass, copy, demand->value);
    for (int i = 0; i < copy->output_count; i++) {
      join_family(pass, copy->outputs[i], vertex->outputs[i]);
    }
  }
  append_compute(pass, vertex, demands->value);
}

void mr_place(mr_flow_graph *graph) {
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  placer pass = {.graph = graph,
                 .scratch = scratch,
                 .demands = MR_NEW_ARRAY(scratch, item *, graph->vertices.count),
                 .current = MR_NEW_ARRAY(scratch, int, graph->wires.count)};
  for (int i = 0; i < graph->wires.count; i++) pass.current[i] = i;
  find_meshes(&pass);
  mr_vertex_list old = mr_flow_take_vertices(graph);
  for (int v = 0; v < old.count; v++) {
    mr_vertex *vertex = old.items[v];
    if (vertex->piece) {
      place_compute(&pass, vertex, pass.demands[v]);
    } else if (vertex->kind == MR_VERTEX_TRANSFER) {
      pass.current[vertex->outputs[0]] = place_transfer(&pass, vertex);
    } else {
      pass.current[vertex->outputs[0]] = pass.current[vertex->inputs[0]];
    }
  }
  for (int i = 0; i < graph->outputs.count; i++) {
    graph->outputs.items[i] = pass.current[graph->outputs.items[i]];
  }
  mr_arena_destroy(scratch);
  mr_flow_prune(graph);
}
