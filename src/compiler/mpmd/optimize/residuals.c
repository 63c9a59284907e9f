// Makes a forward fragment keep less for the backward pass.
//
// JAX's residuals are often views or cheap functions of each other, which a whole program fuses
// away. Between fragments each is stored. So the backward fragment computes them again, from the
// values of the fewest bytes that suffice.
#include "compiler/mpmd/graph/merge.h"
#include "compiler/mpmd/optimize/least_cut.h"
#include "compiler/mpmd/optimize/steps.h"
#include "compiler/passes/match.h"

// More arithmetic in a row than this, as in a random generator, costs more than a load.
enum { LONGEST_REPEATED_CHAIN = 8, LARGEST_REPEATED_CONSTANT = 1024 };

static bool is_free(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_CONSTANT:
      return mr_get(op->attributes, "value")->size <= LARGEST_REPEATED_CONSTANT;
    case MR_OP_BROADCAST_IN_DIM:
    case MR_OP_IOTA:
    case MR_OP_RESHAPE:
    case MR_OP_SLICE:
    case MR_OP_TRANSPOSE:
      return true;
    default:
      return false;
  }
}

static bool is_cheap_arithmetic(mr_opcode opcode) {
  static const mr_opcode cheap[] = {MR_OP_ABS,     MR_OP_ADD,     MR_OP_AND,     MR_OP_COMPARE,
                                    MR_OP_CONVERT, MR_OP_MAXIMUM, MR_OP_MINIMUM, MR_OP_MULTIPLY,
                                    MR_OP_NEGATE,  MR_OP_NOT,     MR_OP_OR,      MR_OP_SELECT,
                                    MR_OP_SQUARE,  MR_OP_SUBTRACT};
  for (size_t i = 0; i < MR_COUNT_OF(cheap); i++) {
    if (cheap[i] == opcode) return true;
  }
  return false;
}

// A product reads its operands from memory, in the backward pass too.
static bool feeds_product(const mr_value *value) {
  for (const mr_use *use = value->uses; use; use = use->next) {
    if (use->op->opcode == MR_OP_DOT_GENERAL || use->op->opcode == MR_OP_CONVOLUTION) return true;
  }
  return false;
}

// Each value is two nodes in a row, and to cut between them is to keep it.
typedef struct chooser {
  mr_arena *scratch;
  mr_network network;
  mr_map nodes;
  MR_LIST(mr_value *) values;
  mr_int_list chains;  // For each of them, the arithmetic ops since one that must be kept.
} chooser;

static int number_of(const chooser *chooser, const mr_value *value) {
  return *(const int *)mr_map_get(&chooser->nodes, value);
}

static int entrance(int number) {
  return 2 + 2 * number;
}

static int64_t bytes_of(const mr_value *value) {
  bool is_sized = value->type->kind == MR_TYPE_TENSOR && mr_type_is_static(value->type);
  return is_sized ? mr_type_byte_size(value->type) : 0;
}

static int add_value(chooser *chooser, mr_value *value, int64_t cost, int chain) {
  int number = chooser->values.count;
  mr_map_put(chooser->scratch, &chooser->nodes, value,
             mr_arena_copy(chooser->scratch, &number, sizeof number));
  MR_PUSH(chooser->scratch, &chooser->values, value);
  MR_PUSH(chooser->scratch, &chooser->chains, chain);
  int first = mr_network_add_node(&chooser->network);
  mr_network_connect(&chooser->network, first, mr_network_add_node(&chooser->network), cost);
  return first;
}

static void add_unrepeatable(chooser *chooser, mr_value *value, int64_t cost) {
  int node = add_value(chooser, value, cost, 0);
  mr_network_connect(&chooser->network, MR_NETWORK_SOURCE, node, MR_UNCUTTABLE);
}

// The length of the chain that the op ends, or -1 if it is not to be repeated.
static int measure_chain(const chooser *chooser, const mr_op *op) {
  bool is_cheap = is_cheap_arithmetic(op->opcode) && !feeds_product(op->results[0]);
  if (!mr_op_is_plain(op) || !(is_cheap || is_free(op))) return -1;
  int chain = 0;
  for (int i = 0; i < op->operand_count; i++) {
    chain = (int)mr_max(chain, chooser->chains.items[number_of(chooser, op->operands[i])]);
  }
  return chain + is_cheap <= LONGEST_REPEATED_CHAIN ? chain + is_cheap : -1;
}

static void add_op(chooser *chooser, const mr_op *op) {
  int chain = measure_chain(chooser, op);
  if (chain < 0) {
    for (int i = 0; i < op->result_count; i++) {
      add_unrepeatable(chooser, op->results[i], bytes_of(op->results[i]));
    }
    return;
  }
  int node = add_value(chooser, op->results[0], bytes_of(op->results[0]), chain);
  for (int i = 0; i < op->operand_count; i++) {
    int operand = entrance(number_of(chooser, op->operands[i])) + 1;
    mr_network_connect(&chooser->network, operand, node, MR_UNCUTTABLE);
  }
}

// `flags` says which results are residuals, and then which arguments stay in memory anyway. The
// halves are empty if nothing is gained.
static mr_piece_halves choose_kept(mr_piece_library *library, const mr_piece *piece,
                                   const bool *flags, mr_arena *scratch) {
  const bool *is_resident = flags + piece->result_count;
  chooser chooser = {scratch, mr_network_start(scratch)};
  for (int i = 0; i < piece->argument_count; i++) {
    mr_value *argument = piece->body->arguments.items[i];
    add_unrepeatable(&chooser, argument, is_resident[i] ? 0 : bytes_of(argument));
  }
  for (const mr_op *op = piece->body->first; op->next; op = op->next) add_op(&chooser, op);
  double saved = 0;
  for (int i = 0; i < piece->result_count; i++) {
    if (!flags[i]) continue;
    const mr_value *residual = piece->body->last->operands[i];
    int node = entrance(number_of(&chooser, residual)) + 1;
    mr_network_connect(&chooser.network, node, MR_NETWORK_SINK, MR_UNCUTTABLE);
    saved += (double)bytes_of(residual);
  }
  const bool *is_before_cut = mr_network_cut(&chooser.network);
  mr_residual_list kept = {0};
  for (int i = 0; i < chooser.values.count; i++) {
    mr_value *value = chooser.values.items[i];
    if (!is_before_cut[entrance(i)] || is_before_cut[entrance(i) + 1]) continue;
    if (value->producer) MR_PUSH(scratch, &kept, value);
    if (value->producer || !is_resident[value->index]) saved -= (double)bytes_of(value);
  }
  return saved > 0 ? mr_piece_split_at(library, piece, kept) : (mr_piece_halves){0};
}

// What makes a forward vertex's residuals from what it keeps.
typedef struct remaker {
  const mr_piece *piece;
  int *inputs;
} remaker;

typedef struct shrinker {
  mr_flow_graph *graph;
  mr_arena *scratch;
  mr_map choices;
  bool *is_residual;  // By wire, as are the next two.
  const remaker **remakers;
  int *positions;  // Among the remaker's results.
} shrinker;

static bool has_transposes(const mr_vertex *vertex, int count) {
  return vertex && vertex->piece && mr_info_transpose_count(&vertex->info) == count;
}

// Only backward fragments use them, so they are on the same mesh.
static bool *find_residuals(mr_arena *scratch, const mr_flow_graph *graph) {
  int *other_uses = mr_flow_count_uses(scratch, graph);
  for (int v = 0; v < graph->vertices.count; v++) {
    const mr_vertex *user = graph->vertices.items[v];
    for (int i = 0; has_transposes(user, 1) && i < user->input_count; i++) {
      other_uses[user->inputs[i]]--;
    }
  }
  bool *is_residual = MR_NEW_ARRAY(scratch, bool, graph->wires.count);
  for (int i = 0; i < graph->wires.count; i++) {
    const mr_wire *wire = mr_wire_at(graph, i);
    is_residual[i] = !other_uses[i] && !wire->sharding && !wire->memory_kind;
  }
  return is_residual;
}

static const mr_piece_halves *find_halves(shrinker *pass, const mr_vertex *forward) {
  const mr_piece *piece = forward->piece;
  size_t size = sizeof piece->id + (size_t)(piece->result_count + piece->argument_count);
  int *key = MR_NEW_ARRAY(pass->scratch, int, size / sizeof(int) + 1);
  *key = piece->id;
  bool *flags = (bool *)(key + 1);
  for (int i = 0; i < piece->result_count; i++) flags[i] = pass->is_residual[forward->outputs[i]];
  for (int i = 0; i < piece->argument_count; i++) {
    flags[piece->result_count + i] = !mr_wire_producer(pass->graph, forward->inputs[i]);
  }
  void **slot = mr_map_slot(pass->scratch, &pass->choices, key, size);
  if (!*slot) {
    mr_piece_halves halves = choose_kept(&pass->graph->library, piece, flags, pass->scratch);
    *slot = mr_arena_copy(pass->scratch, &halves, sizeof halves);
  }
  return *slot;
}

// Gives the vertex the kept values as further outputs. Its residuals will be pruned.
static void shrink(shrinker *pass, mr_vertex *forward, const mr_piece_halves *halves) {
  mr_flow_graph *graph = pass->graph;
  int *outputs = MR_NEW_ARRAY(graph->arena, int, halves->first->result_count);
  remaker *maker = MR_NEW(pass->scratch, remaker);
  *maker =
      (remaker){halves->second, MR_NEW_ARRAY(pass->scratch, int, halves->second->argument_count)};
  int input_count = 0;
  for (int i = 0; i < forward->input_count; i++) maker->inputs[input_count++] = forward->inputs[i];
  for (int i = 0; i < forward->output_count; i++) {
    outputs[i] = forward->outputs[i];
    if (pass->is_residual[outputs[i]]) pass->remakers[outputs[i]] = maker;
    pass->positions[outputs[i]] = i;
  }
  for (int i = forward->output_count; i < halves->first->result_count; i++) {
    outputs[i] = mr_flow_add_wire(graph, mr_piece_result_type(halves->first, i), forward->mesh);
    maker->inputs[input_count++] = outputs[i];
  }
  forward->piece = halves->first;
  forward->outputs = outputs;
  forward->output_count = halves->first->result_count;
}

// Appends a vertex for each forward one whose residuals `user` takes, and takes them from that.
static void remake_inputs(shrinker *pass, mr_vertex *user, int old_wire_count) {
  for (int i = 0; i < user->input_count; i++) {
    const remaker *maker =
        user->inputs[i] < old_wire_count ? pass->remakers[user->inputs[i]] : NULL;
    if (!maker) continue;
    mr_vertex *made =
        mr_flow_new_compute(pass->graph, maker->piece, maker->inputs, user->mesh, user->location);
    mr_flow_append(pass->graph, made);
    for (int j = i; j < user->input_count; j++) {
      int wire = user->inputs[j];
      if (wire >= old_wire_count || pass->remakers[wire] != maker) continue;
      user->inputs[j] = made->outputs[pass->positions[wire]];
    }
  }
}

void mr_shrink_residuals(mr_flow_graph *graph) {
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  int wire_count = graph->wires.count;
  shrinker pass = {.graph = graph,
                   .scratch = scratch,
                   .is_residual = find_residuals(scratch, graph),
                   .remakers = MR_NEW_ARRAY(scratch, const remaker *, wire_count),
                   .positions = MR_NEW_ARRAY(scratch, int, wire_count)};
  mr_int_list leaders = {0};
  mr_vertex_list old = mr_flow_take_vertices(graph);
  for (int v = 0; v < old.count; v++) {
    mr_vertex *vertex = old.items[v];
    remake_inputs(&pass, vertex, wire_count);
    if (has_transposes(vertex, 0) && !vertex->piece->has_effect) {
      const mr_piece_halves *halves = find_halves(&pass, vertex);
      if (halves->first) shrink(&pass, vertex, halves);
    }
    int own = graph->vertices.count;
    mr_flow_append(graph, vertex);
    while (leaders.count <= own) MR_PUSH(scratch, &leaders, own);
  }
  if (leaders.count > old.count) {
    mr_flow_merge(graph, leaders.items);
    mr_flow_prune(graph);
  }
  mr_arena_destroy(scratch);
}
