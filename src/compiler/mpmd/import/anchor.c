// Gives each unnamed vertex the mesh of its operands, going forwards.
//
// A sum or the like over several meshes is kept as one part on each for as long as it only grows.
// So the gradient of a tied weight accumulates on both of its meshes, and crosses once.
#include "compiler/mpmd/import/steps.h"
#include "compiler/passes/match.h"

typedef struct partial {
  const mr_vertex *combiner;
  mr_int_list parts;  // On different meshes.
  int total;          // Once it has been needed, or -1.
} partial;

typedef struct wire_state {
  int alias;
  int wish;         // The mesh on which it will be used, or -1.
  bool is_reduced;  // It only goes into a reduction that may cross meshes.
  bool is_mobile;   // It may be copied to another mesh, though transfers are not inferred.
  partial *partial;
} wire_state;

typedef struct anchorer {
  mr_flow_graph *graph;
  mr_arena *scratch;
  MR_LIST(wire_state) states;
} anchorer;

static wire_state *state_of(anchorer *pass, int wire) {
  while (pass->states.count <= wire) {
    MR_PUSH(pass->scratch, &pass->states, (wire_state){.alias = pass->states.count, .wish = -1});
  }
  return &pass->states.items[wire];
}

static int mesh_of(const anchorer *pass, int wire) {
  return mr_wire_at(pass->graph, wire)->mesh;
}

static int64_t bytes_of(const anchorer *pass, int wire) {
  const mr_type *type = mr_wire_at(pass->graph, wire)->type;
  return type->kind == MR_TYPE_TENSOR && mr_type_is_static(type) ? mr_type_byte_size(type) : 0;
}

static mr_opcode opcode_of(const mr_vertex *vertex) {
  return vertex->op ? vertex->op->opcode : MR_OP_UNKNOWN;
}

static bool is_combiner(const mr_vertex *vertex) {
  mr_opcode opcode = opcode_of(vertex);
  return (opcode == MR_OP_ADD || opcode == MR_OP_MAXIMUM || opcode == MR_OP_MINIMUM ||
          opcode == MR_OP_MULTIPLY || opcode == MR_OP_AND || opcode == MR_OP_OR) &&
         !vertex->op->results[0]->type->quantization;
}

// A reduction may also be written as one over a stack of the meshes' values.
static bool passes_reduction_on(anchorer *pass, const mr_vertex *vertex) {
  mr_opcode opcode = opcode_of(vertex);
  if (vertex->kind == MR_VERTEX_REDUCE) return true;
  if (opcode == MR_OP_REDUCE && mr_flow_is_on(pass->graph, MR_INFER_CROSS_MESH_REDUCTIONS)) {
    return true;
  }
  bool fits = is_combiner(vertex) || opcode == MR_OP_REDUCE || opcode == MR_OP_RESHAPE ||
              opcode == MR_OP_CONVERT || opcode == MR_OP_CONCATENATE;
  return fits && vertex->output_count && state_of(pass, vertex->outputs[0])->is_reduced;
}

static void look_ahead(anchorer *pass) {
  mr_flow_graph *graph = pass->graph;
  int *first_users = mr_filled_ints(pass->scratch, graph->wires.count, -1);
  for (int v = graph->vertices.count - 1; v >= 0; v--) {
    const mr_vertex *vertex = graph->vertices.items[v];
    bool is_reduced = passes_reduction_on(pass, vertex);
    for (int i = 0; i < vertex->input_count; i++) {
      int wire = vertex->inputs[i];
      int wish = vertex->mesh;
      if (wish < 0 && vertex->output_count &&
          bytes_of(pass, wire) == bytes_of(pass, vertex->outputs[0])) {
        wish = state_of(pass, vertex->outputs[0])->wish;
      }
      state_of(pass, wire)->is_reduced |= is_reduced;
      if (wish >= 0) state_of(pass, wire)->wish = wish;
      if (vertex->mesh >= 0 && vertex->piece) first_users[wire] = vertex->mesh;
    }
  }
  for (int i = 0; i < graph->inputs.count; i++) {
    int wire = graph->inputs.items[i];
    state_of(pass, wire)->is_mobile = true;
    if (mesh_of(pass, wire) < 0) mr_wire_at(graph, wire)->mesh = first_users[wire];
  }
}

// Reductions.

// Does what `combiner` does to two other wires, in the call and at the place of `cause`.
static int combine(anchorer *pass, const mr_vertex *combiner, const mr_vertex *cause, int left,
                   int right, int mesh) {
  mr_vertex *vertex = mr_flow_copy_vertex(pass->graph, combiner, mesh);
  vertex->inputs[0] = left;
  vertex->inputs[1] = right;
  vertex->scope = cause ? cause->scope : 0;
  vertex->info.call_counter = cause ? cause->info.call_counter : MR_UNNUMBERED;
  mr_flow_append(pass->graph, vertex);
  return vertex->outputs[0];
}

// The wire that has the whole value. `user` is NULL for an output.
static int resolve(anchorer *pass, int wire, const mr_vertex *user) {
  wire_state state = *state_of(pass, wire);
  partial *sum = state.partial;
  if (!sum) return state.alias;
  if (sum->total >= 0) return sum->total;
  // The part that is ready last stays where it is, unless the whole is wanted at another.
  int home = sum->parts.items[0];
  for (int i = 1; i < sum->parts.count && mesh_of(pass, home) != state.wish; i++) {
    int part = sum->parts.items[i];
    bool is_later =
        mr_wire_at(pass->graph, part)->producer > mr_wire_at(pass->graph, home)->producer;
    if (is_later || mesh_of(pass, part) == state.wish) home = part;
  }
  sum->total = home;
  for (int i = 0; i < sum->parts.count; i++) {
    int part = sum->parts.items[i];
    if (part == home) continue;
    sum->total = combine(pass, sum->combiner, user, sum->total, part, mesh_of(pass, home));
  }
  state_of(pass, sum->total)->is_mobile = true;
  return sum->total;
}

static bool is_zero(const anchorer *pass, int wire) {
  const mr_vertex *producer = mr_wire_producer(pass->graph, wire);
  if (!producer || !producer->piece || producer->output_count != 1) return false;
  const mr_value *value = producer->piece->body->last->operands[0];
  if (!mr_value_is_cheap_constant(value)) return false;
  while (value->producer->operand_count) value = value->producer->operands[0];
  return mr_is_splat_of(value, 0);
}

static void add_part(anchorer *pass, partial *sum, const mr_vertex *vertex, int wire,
                     bool is_left) {
  int mesh = mesh_of(pass, wire);
  // Where every part starts from the zero, the first microbatch does the same as the others.
  bool is_for_all = mesh < 0 && opcode_of(vertex) == MR_OP_ADD && is_zero(pass, wire);
  for (int i = 0; i < sum->parts.count; i++) {
    int part = sum->parts.items[i];
    if (mesh >= 0 && mesh != mesh_of(pass, part)) continue;
    sum->parts.items[i] = combine(pass, vertex, vertex, is_left ? wire : part,
                                  is_left ? part : wire, mesh_of(pass, part));
    if (!is_for_all) return;
  }
  if (!is_for_all) MR_PUSH(pass->scratch, &sum->parts, wire);
}

static const partial *open_partial(anchorer *pass, const mr_vertex *vertex, int input) {
  const partial *sum = state_of(pass, vertex->inputs[input])->partial;
  return sum && sum->total < 0 && sum->combiner->piece == vertex->piece ? sum : NULL;
}

static bool try_reduction(anchorer *pass, const mr_vertex *vertex) {
  if (!is_combiner(vertex) || vertex->input_count != 2) return false;
  const partial *sides[] = {open_partial(pass, vertex, 0), open_partial(pass, vertex, 1)};
  int wires[2];
  for (int i = 0; i < 2; i++) wires[i] = sides[i] ? -1 : resolve(pass, vertex->inputs[i], vertex);
  if (!sides[0] && !sides[1]) {
    bool is_allowed = mr_flow_is_on(pass->graph, MR_INFER_CROSS_MESH_REDUCTIONS) ||
                      state_of(pass, vertex->outputs[0])->is_reduced;
    int left = mesh_of(pass, wires[0]);
    int right = mesh_of(pass, wires[1]);
    if (!is_allowed || left < 0 || right < 0 || left == right) return false;
  }
  partial *sum = MR_NEW(pass->scratch, partial);
  *sum = (partial){.combiner = vertex, .total = -1};
  int base = !sides[0] && sides[1];
  int other = 1 - base;
  for (int i = 0; i < (sides[base] ? sides[base]->parts.count : 1); i++) {
    MR_PUSH(pass->scratch, &sum->parts, sides[base] ? sides[base]->parts.items[i] : wires[base]);
  }
  for (int i = 0; i < (sides[other] ? sides[other]->parts.count : 1); i++) {
    add_part(pass, sum, vertex, sides[other] ? sides[other]->parts.items[i] : wires[other], base);
  }
  state_of(pass, vertex->outputs[0])->partial = sum;
  return true;
}

// Other ops.

static mr_status refuse_conflict(const anchorer *pass, const mr_vertex *vertex, int a, int b) {
  const mr_flow_graph *graph = pass->graph;
  return mr_status_create(
      MR_INVALID_ARGUMENT,
      "%s: conflicting meshes: %s is outside any named computation, and its operands live on %s "
      "and on %s, made by %s and by %s. Put it in a named computation, or set the option "
      "infer_transfers",
      mr_location_text(graph->arena, vertex->location), vertex->op ? vertex->op->name : "an op",
      graph->settings.meshes.items[mesh_of(pass, a)].name,
      graph->settings.meshes.items[mesh_of(pass, b)].name,
      mr_vertex_text(graph, mr_wire_producer(graph, a)),
      mr_vertex_text(graph, mr_wire_producer(graph, b)));
}

// The mesh of the operand that would cost most to move; of equals, the wished one or the latest.
static int choose_mesh(anchorer *pass, const mr_vertex *vertex) {
  int wish = vertex->output_count ? state_of(pass, vertex->outputs[0])->wish : -1;
  int best = -1;
  int64_t best_weight = -1;
  for (int i = 0; i < vertex->input_count; i++) {
    int wire = vertex->inputs[i];
    if (mesh_of(pass, wire) < 0) continue;
    int64_t weight = bytes_of(pass, wire) * (state_of(pass, wire)->is_mobile ? 2 : 4);
    weight += mesh_of(pass, wire) == wish;
    bool is_later = best >= 0 && mr_wire_at(pass->graph, wire)->producer >
                                     mr_wire_at(pass->graph, best)->producer;
    if (weight < best_weight || (weight == best_weight && !is_later)) continue;
    best = wire;
    best_weight = weight;
  }
  return best < 0 ? -1 : mesh_of(pass, best);
}

static mr_status anchor_unnamed(anchorer *pass, mr_vertex *vertex) {
  bool may_cross = mr_flow_is_on(pass->graph, MR_INFER_TRANSFERS) ||
                   (vertex->output_count && state_of(pass, vertex->outputs[0])->is_reduced);
  int fixed = -1;
  for (int i = 0; i < vertex->input_count; i++) {
    int wire = vertex->inputs[i];
    if (mesh_of(pass, wire) < 0 || state_of(pass, wire)->is_mobile) continue;
    if (fixed >= 0 && mesh_of(pass, fixed) != mesh_of(pass, wire) && !may_cross) {
      return refuse_conflict(pass, vertex, fixed, wire);
    }
    fixed = wire;
  }
  // It is cheaper to send a value and widen it where it is used.
  bool widens = opcode_of(vertex) == MR_OP_BROADCAST_IN_DIM && vertex->input_count == 1 &&
                bytes_of(pass, vertex->outputs[0]) > bytes_of(pass, vertex->inputs[0]);
  if (widens && (fixed < 0 || may_cross)) return MR_OK;
  vertex->mesh = fixed >= 0 && !may_cross ? mesh_of(pass, fixed) : choose_mesh(pass, vertex);
  for (int i = 0; vertex->kind != MR_VERTEX_BROADCAST && i < vertex->output_count; i++) {
    mr_wire_at(pass->graph, vertex->outputs[i])->mesh = vertex->mesh;
    state_of(pass, vertex->outputs[i])->is_mobile = fixed < 0;
  }
  return MR_OK;
}

static void pass_reduce_mark(anchorer *pass, const mr_vertex *mark) {
  wire_state source = *state_of(pass, mark->inputs[0]);
  wire_state *result = state_of(pass, mark->outputs[0]);
  result->alias = source.alias;
  result->partial = source.partial;
  state_of(pass, source.alias)->is_mobile = true;
}

mr_status mr_anchor(mr_flow_graph *graph) {
  anchorer pass = {.graph = graph, .scratch = mr_arena_create_child(graph->arena)};
  look_ahead(&pass);
  mr_vertex_list old = mr_flow_take_vertices(graph);
  for (int v = 0; v < old.count; v++) {
    mr_vertex *vertex = old.items[v];
    if (vertex->kind == MR_VERTEX_REDUCE) {
      pass_reduce_mark(&pass, vertex);
      continue;
    }
    if (vertex->mesh < 0 && try_reduction(&pass, vertex)) continue;
    for (int i = 0; i < vertex->input_count; i++) {
      vertex->inputs[i] = resolve(&pass, vertex->inputs[i], vertex);
    }
    if (vertex->mesh < 0) MR_TRY(anchor_unnamed(&pass, vertex));
    mr_flow_append(graph, vertex);
  }
  for (int i = 0; i < graph->outputs.count; i++) {
    graph->outputs.items[i] = resolve(&pass, graph->outputs.items[i], NULL);
  }
  mr_arena_destroy(pass.scratch);
  return MR_OK;
}
