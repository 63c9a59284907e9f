#include <limits.h>

#include "compiler/mpmd/graph/dialect.h"
#include "compiler/mpmd/graph/order.h"
#include "compiler/mpmd/import/ports.h"
#include "compiler/mpmd/import/reverse.h"
#include "compiler/mpmd/import/site.h"
#include "compiler/mpmd/import/steps.h"
#include "compiler/passes/match.h"

enum { MOST_UNROLLED_OPS = 10000000 };
// What a site's `first_inputs` may have in place of a constant.
enum { OTHER_CONSTANTS = -1, NOT_CONSTANT = -2 };

// A block, as one path of calls reaches it.
typedef struct mr_frame {
  mr_site *sites;
  const mr_piece **constraints;  // For a function's arguments and then its results.
} mr_frame;

typedef struct scope {
  int counter;
  const mr_site *loop;  // Or NULL.
} scope;

// What the calls and loops around an op say about it.
typedef struct context {
  int scope;
  int depth;
  mr_jax_scope jax;
  bool is_in_loop;
  bool is_in_transposed_loop;
} context;

typedef struct visit {
  mr_vertex *vertex;
  const mr_site *site;
} visit;

typedef struct flattener {
  mr_flow_graph *graph;
  mr_arena *scratch;
  mr_marks marks;
  mr_folder folder;
  int *wires;  // By the id of a value of the source.
  mr_map microbatch_frames;
  MR_LIST(scope) scopes;
  mr_int_list loop_starts;  // By scope.
  MR_LIST(visit) visits;
  mr_int_list gathered;
  int op_count;
  bool has_transposed_loop;
  mr_flattened found;
} flattener;

static mr_status walk_op(flattener *walk, const mr_op *op, mr_site *site, context around);

// Valid until the next call. It has room for one more.
static int *gather(flattener *walk, int count, const mr_value *const *values) {
  walk->gathered.count = 0;
  for (int i = 0; i <= count; i++) {
    MR_PUSH(walk->scratch, &walk->gathered, i < count ? walk->wires[values[i]->id] : -1);
  }
  return walk->gathered.items;
}

static int *gather_operands(flattener *walk, const mr_op *op) {
  return gather(walk, op->operand_count, (const mr_value *const *)op->operands);
}

static void define(flattener *walk, int count, mr_value *const *values, const int *wires) {
  for (int i = 0; i < count; i++) walk->wires[values[i]->id] = wires[i];
}

static int append(flattener *walk, mr_vertex *vertex, context around) {
  vertex->scope = around.scope;
  mr_flow_append(walk->graph, vertex);
  return vertex->output_count ? vertex->outputs[0] : -1;
}

// Blocks.

static mr_frame *new_frame(flattener *walk, const mr_block *block) {
  int op_count = 0;
  MR_FOR_EACH_OP (op, block) op_count++;
  mr_frame *frame = MR_NEW(walk->scratch, mr_frame);
  frame->sites = MR_NEW_ARRAY(walk->scratch, mr_site, op_count);
  const mr_function *function = block->function;
  if (!function || function == walk->graph->entry) return frame;
  int count = block->arguments.count;
  frame->constraints =
      MR_NEW_ARRAY(walk->scratch, const mr_piece *, count + function->results.count);
  for (int i = 0; i < count; i++) {
    frame->constraints[i] = mr_outline_constraint(&walk->marks, block->arguments.items[i]->type,
                                                  function->argument_attributes.items[i]);
  }
  for (int i = 0; i < function->results.count; i++) {
    const mr_function_result *result = &function->results.items[i];
    frame->constraints[count + i] =
        mr_outline_constraint(&walk->marks, result->type, result->attributes);
  }
  return frame;
}

static void constrain(flattener *walk, const mr_piece *const *constraints, int count, int *wires,
                      context around) {
  for (int i = 0; i < count; i++) {
    if (!constraints[i]) continue;
    mr_vertex *vertex = mr_flow_new_compute(walk->graph, constraints[i], &wires[i], -1, NULL);
    wires[i] = append(walk, vertex, around);
  }
}

// Takes the arguments from `walk->gathered`, and leaves the results there.
static mr_status walk_block(flattener *walk, const mr_block *block, mr_frame **frame,
                            context around) {
  if (++around.depth > MR_DEEPEST_CALLS || ++walk->op_count > MOST_UNROLLED_OPS) {
    return mr_op_error(block->last, MR_RESOURCE_EXHAUSTED,
                       "calls recurse, or the loops around the stages unroll to more than %d ops; "
                       "keep only the loop over microbatches in the program",
                       MOST_UNROLLED_OPS);
  }
  if (!*frame) *frame = new_frame(walk, block);
  const mr_piece *const *constraints = (*frame)->constraints;
  int count = block->arguments.count;
  if (constraints) constrain(walk, constraints, count, walk->gathered.items, around);
  define(walk, count, block->arguments.items, walk->gathered.items);
  mr_site *site = (*frame)->sites;
  for (const mr_op *op = block->first; op->next; op = op->next) {
    MR_TRY(walk_op(walk, op, site++, around));
  }
  int *results = gather_operands(walk, block->last);
  if (constraints)
    constrain(walk, constraints + count, block->last->operand_count, results, around);
  return MR_OK;
}

static mr_frame **frame_of(flattener *walk, const mr_op *op, mr_site *site, int index) {
  if (!site->frames) site->frames = MR_NEW_ARRAY(walk->scratch, mr_frame *, op->region_count + 1);
  return &site->frames[index];
}

// Vertices.

static void note_inputs(flattener *walk, mr_site *site, mr_vertex *vertex) {
  if (!site->first_inputs) {
    site->first_inputs =
        mr_arena_copy(walk->scratch, vertex->inputs, (size_t)vertex->input_count * sizeof(int));
  }
  for (int i = 0; i < vertex->input_count; i++) {
    int *first = &site->first_inputs[i];
    if (!mr_fact_of(&walk->folder, vertex->inputs[i])->is_constant) {
      *first = NOT_CONSTANT;
      continue;
    }
    if (*first >= 0 && *first != vertex->inputs[i]) *first = OTHER_CONSTANTS;
  }
  MR_PUSH(walk->scratch, &walk->visits, (visit){vertex, site});
}

static mr_vertex *add_vertex(flattener *walk, const mr_op *op, mr_site *site, context around) {
  const int *inputs = gather(walk, site->outline.inputs.count, site->outline.inputs.items);
  mr_vertex *vertex =
      mr_flow_new_compute(walk->graph, site->outline.piece, inputs, site->place.mesh, op->location);
  vertex->info = site->info;
  append(walk, vertex, around);
  note_inputs(walk, site, vertex);
  define(walk, op->result_count, op->results, vertex->outputs);
  return vertex;
}

static bool repeats(const mr_vertex *last, const int *inputs) {
  for (int i = 0; last && i < last->input_count; i++) {
    if (last->inputs[i] != inputs[i]) return false;
  }
  return last && !last->piece->has_effect;
}

static void walk_unnamed(flattener *walk, const mr_op *op, mr_site *site, context around) {
  walk->found.has_unplaced = true;
  const int *inputs = gather(walk, site->outline.inputs.count, site->outline.inputs.items);
  if (repeats(site->last, inputs)) {
    site->last->scope = 0;  // It serves every microbatch.
    define(walk, op->result_count, op->results, site->last->outputs);
    return;
  }
  int known = mr_fold_unnamed(&walk->folder, op, site->outline.piece, inputs);
  if (known >= 0) {
    walk->wires[op->results[0]->id] = known;
    return;
  }
  site->last = add_vertex(walk, op, site, around);
  site->last->op = op;
  mr_fold_note(&walk->folder, site->last);
}

static void walk_named(flattener *walk, const mr_op *op, mr_site *site, context around) {
  walk->found.has_stages = true;
  walk->found.has_unplaced = true;
  if (!site->first_inputs && !mr_op_is_mpmd(op)) {
    mr_origin origin = site->info.origins[0];
    origin.transpose_count = (int)mr_max(origin.transpose_count, around.jax.transpose_count);
    site->info.origins = mr_arena_copy(walk->graph->arena, &origin, sizeof origin);
    site->info.is_remat = around.jax.is_remat;
  }
  const mr_vertex *vertex = add_vertex(walk, op, site, around);
  mr_wire stated = {.mesh = site->place.mesh, .memory_kind = site->place.memory_kind};
  for (int i = 0; stated.memory_kind && i < op->result_count; i++) {
    walk->wires[op->results[i]->id] =
        mr_pin_wire(walk->graph, vertex->outputs[i], &stated, op->location);
  }
}

static void walk_fragment(flattener *walk, const mr_op *op, mr_site *site, context around) {
  walk->found.has_stages = true;
  walk->found.has_fragment_calls |= site->callee != NULL;
  const mr_vertex *vertex = add_vertex(walk, op, site, around);
  for (int i = 0; i < op->result_count; i++) {
    mr_wire_at(walk->graph, vertex->outputs[i])->sharding = site->results[i].sharding;
    if (!site->results[i].memory_kind) continue;
    walk->wires[op->results[i]->id] =
        mr_pin_wire(walk->graph, vertex->outputs[i], &site->results[i], op->location);
  }
}

static void walk_mark(flattener *walk, const mr_op *op, const mr_site *site, context around) {
  mr_flow_graph *graph = walk->graph;
  int wire = walk->wires[op->operands[0]->id];
  if (site->kind == MR_SITE_PIN) {
    walk->found.has_stages |= site->results->mesh >= 0;
    walk->wires[op->results[0]->id] = mr_pin_wire(graph, wire, site->results, op->location);
    return;
  }
  for (int i = 1; i < op->operand_count; i++) {
    int pair[] = {wire, walk->wires[op->operands[i]->id]};
    mr_vertex *step = mr_flow_new_compute(graph, site->outline.piece, pair, -1, op->location);
    step->op = step->piece->body->first;
    wire = append(walk, step, around);
  }
  mr_vertex_kind kind = site->kind == MR_SITE_REDUCE ? MR_VERTEX_REDUCE : MR_VERTEX_BROADCAST;
  mr_vertex *mark = mr_flow_new_pass_on(graph, kind, wire, (mr_mesh_place){-1}, op->location);
  walk->wires[op->results[0]->id] = append(walk, mark, around);
  walk->found.has_unplaced = true;
}

// Calls and loops.

static context enter_scope(flattener *walk, context around, int counter, const mr_site *loop) {
  around.scope = walk->scopes.count;
  around.is_in_loop |= loop != NULL;
  MR_PUSH(walk->scratch, &walk->scopes, (scope){counter, loop});
  MR_PUSH(walk->scratch, &walk->loop_starts, -1);
  return around;
}

// All the calls of one function share their sites, and so are found to be alike.
static mr_status walk_microbatch(flattener *walk, const mr_op *op, const mr_site *site,
                                 context around) {
  int64_t counter = mr_get_integer(op->attributes, "call_counter", MR_UNNUMBERED);
  if (!around.is_in_loop && (counter >= 0 || !around.scope)) {
    around = enter_scope(walk, around, (int)mr_max(mr_min(counter, INT_MAX), MR_UNNUMBERED), NULL);
  }
  mr_frame *frame = mr_map_get(&walk->microbatch_frames, site->callee);
  gather_operands(walk, op);
  MR_TRY(walk_block(walk, site->callee->body, &frame, around));
  mr_map_put(walk->scratch, &walk->microbatch_frames, site->callee, frame);
  return MR_OK;
}

static mr_status walk_for(flattener *walk, const mr_op *op, mr_site *site, context around) {
  const mr_block *body = op->regions[0];
  mr_element_type index_type = body->arguments.items[op->operand_count]->type->element;
  gather_operands(walk, op);
  for (int64_t i = 0; i < mr_get_integer(op->attributes, "iterations", 0); i++) {
    walk->gathered.items[op->operand_count] = mr_fold_integer(&walk->folder, index_type, i);
    context inside = enter_scope(walk, around, site->iteration_count++, site);
    MR_TRY(walk_block(walk, body, frame_of(walk, op, site, 0), inside));
  }
  return MR_OK;
}

// Iteration j of a transposed scan belongs to the microbatch that is j from the end.
static void count_from_end(flattener *walk, int first_scope, int first_vertex) {
  mr_map firsts = {0};
  walk->has_transposed_loop = true;
  for (int s = first_scope; s < walk->scopes.count; s++) {
    scope *scope = &walk->scopes.items[s];
    walk->loop_starts.items[s] = first_vertex;
    if (!scope->loop) continue;
    uintptr_t key = (uintptr_t)scope->loop;
    int *first = mr_number_slot(walk->scratch, &firsts, &key, sizeof key);
    if (*first < 0) *first = scope->counter;
    scope->counter = *first + scope->loop->iteration_count - 1 - scope->counter;
  }
}

static mr_status keep_whole(flattener *walk, const mr_op *op, mr_site *site, context around) {
  MR_TRY(mr_site_keep_whole(&walk->marks, op, site));
  MR_TRY(walk_op(walk, op, site, around));
  gather(walk, op->result_count, (const mr_value *const *)op->results);
  return MR_OK;
}

// What was unrolled of a loop that then stays whole is dead, and must not be kept for its effects.
static void forget_effects(flattener *walk, int first_vertex) {
  for (int v = first_vertex; v < walk->graph->vertices.count; v++) {
    mr_vertex *vertex = walk->graph->vertices.items[v];
    if (!vertex->piece || !vertex->piece->has_effect) continue;
    vertex->piece = NULL;
    vertex->input_count = 0;
  }
}

static mr_status walk_while(flattener *walk, const mr_op *op, mr_site *site, context around) {
  // Within a microbatch, a loop on one mesh is one over layers.
  if (around.scope && !site->inside.is_mixed) return keep_whole(walk, op, site, around);
  bool is_transposed =
      around.jax.transpose_count && !around.jax.is_remat && !around.is_in_transposed_loop;
  context loop = around;
  loop.is_in_transposed_loop |= is_transposed;
  int first_scope = walk->scopes.count;
  int first_vertex = walk->graph->vertices.count;
  const mr_block *test = op->regions[0];
  gather_operands(walk, op);
  while (true) {
    MR_TRY(walk_block(walk, test, frame_of(walk, op, site, 0), around));
    const mr_attribute *goes_on = mr_fact_of(&walk->folder, walk->gathered.items[0])->scalar;
    if (!goes_on) {
      forget_effects(walk, first_vertex);
      return keep_whole(walk, op, site, around);
    }
    gather(walk, test->arguments.count, (const mr_value *const *)test->arguments.items);
    if (!mr_dense_index(goes_on, 0)) break;
    context inside = enter_scope(walk, loop, site->iteration_count++, site);
    MR_TRY(walk_block(walk, op->regions[1], frame_of(walk, op, site, 1), inside));
  }
  if (is_transposed) count_from_end(walk, first_scope, first_vertex);
  return MR_OK;
}

static mr_status walk_branch(flattener *walk, const mr_op *op, mr_site *site, context around) {
  const mr_attribute *choice = mr_fact_of(&walk->folder, walk->wires[op->operands[0]->id])->scalar;
  if (!choice) return keep_whole(walk, op, site, around);
  int64_t index = mr_dense_index(choice, 0);
  if (op->opcode == MR_OP_IF) index = !index;
  if (index < 0 || index >= op->region_count) index = op->region_count - 1;
  return walk_block(walk, op->regions[index], frame_of(walk, op, site, (int)index), around);
}

// These leave the op's results in `walk->gathered`.
static mr_status walk_through(flattener *walk, const mr_op *op, mr_site *site, context around) {
  if (site->kind == MR_SITE_MICROBATCH) return walk_microbatch(walk, op, site, around);
  if (site->kind == MR_SITE_FOR) return walk_for(walk, op, site, around);
  if (site->kind == MR_SITE_WHILE) return walk_while(walk, op, site, around);
  if (site->kind == MR_SITE_BRANCH) return walk_branch(walk, op, site, around);
  gather_operands(walk, op);
  if (site->kind == MR_SITE_IDENTITY) return MR_OK;
  return walk_block(walk, site->callee->body, frame_of(walk, op, site, 0), around);
}

static mr_status walk_op(flattener *walk, const mr_op *op, mr_site *site, context around) {
  walk->op_count++;
  if (site->kind == MR_SITE_UNSEEN) MR_TRY(mr_site_prepare(&walk->marks, op, site));
  around.jax.transpose_count = (int)mr_max(around.jax.transpose_count, site->jax.transpose_count);
  around.jax.is_remat |= site->jax.is_remat;
  switch (site->kind) {
    case MR_SITE_UNNAMED:
      walk_unnamed(walk, op, site, around);
      return MR_OK;
    case MR_SITE_NAMED:
      walk_named(walk, op, site, around);
      return MR_OK;
    case MR_SITE_FRAGMENT:
      walk_fragment(walk, op, site, around);
      return MR_OK;
    case MR_SITE_PIN:
    case MR_SITE_BROADCAST:
    case MR_SITE_REDUCE:
      walk_mark(walk, op, site, around);
      return MR_OK;
    default:
      MR_TRY(walk_through(walk, op, site, around));
      define(walk, op->result_count, op->results, walk->gathered.items);
      return MR_OK;
  }
}

// A constant is copied into its user if every microbatch has it. Otherwise it stays an input, so
// that they still share one body. An accumulator's first value gets a vertex of its own, or else
// the first microbatch would have two accumulators in one input.
static mr_status settle_constants(flattener *walk) {
  mr_flow_graph *graph = walk->graph;
  MR_LIST(bool) flags = {0};
  for (int k = 0; k < walk->visits.count; k++) {
    mr_vertex *vertex = walk->visits.items[k].vertex;
    const int *firsts = walk->visits.items[k].site->first_inputs;
    bool binds = false;
    flags.count = 0;
    for (int i = 0; i < vertex->input_count; i++) {
      int wire = vertex->inputs[i];
      bool is_constant = mr_fact_of(&walk->folder, wire)->is_constant;
      MR_PUSH(walk->scratch, &flags, is_constant && (firsts[i] >= 0 || !vertex->scope));
      binds |= flags.items[i];
      if (!is_constant || flags.items[i] || firsts[i] != NOT_CONSTANT) continue;
      mr_vertex *own = mr_flow_copy_vertex(graph, mr_wire_producer(graph, wire), -1);
      mr_flow_append(graph, own);
      vertex->inputs[i] = own->outputs[0];
    }
    if (binds) mr_bind_constants(&walk->folder, vertex, flags.items);
  }
  return mr_flow_sort(graph, NULL);
}

mr_status mr_flatten(mr_flow_graph *graph, mr_flattened *out_found) {
  mr_arena *scratch = mr_arena_create_child(graph->arena);
  const mr_module *module = graph->library.module;
  flattener walk = {.graph = graph,
                    .scratch = scratch,
                    .marks.graph = graph,
                    .folder = {.graph = graph, .scratch = scratch},
                    .wires = MR_NEW_ARRAY(scratch, int, module->value_count)};
  MR_TRY(mr_read_sharding_meshes(graph->arena, module, &graph->settings, &walk.marks.meshes));
  MR_TRY(mr_read_inputs(&walk.marks));
  for (int i = 0; i < graph->inputs.count; i++) {
    MR_PUSH(scratch, &walk.gathered, graph->inputs.items[i]);
  }
  mr_frame *frame = NULL;
  context outermost = enter_scope(&walk, (context){0}, MR_UNNUMBERED, NULL);
  MR_TRY(walk_block(&walk, graph->entry->body, &frame, outermost));
  MR_TRY(mr_read_outputs(&walk.marks, walk.gathered.items));
  for (int v = 0; v < graph->vertices.count; v++) {
    mr_vertex *vertex = graph->vertices.items[v];
    if (vertex->info.call_counter != MR_UNNUMBERED) continue;
    vertex->info.call_counter = walk.scopes.items[vertex->scope].counter;
  }
  if (walk.has_transposed_loop && mr_wants_ascending_backward(graph)) {
    MR_TRY(mr_reverse_scans(&walk.folder, walk.loop_starts.items));
  }
  MR_TRY(settle_constants(&walk));
  *out_found = walk.found;
  mr_arena_destroy(scratch);
  mr_flow_prune(graph);
  return MR_OK;
}
