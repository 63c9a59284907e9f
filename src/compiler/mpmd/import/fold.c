#include "compiler/mpmd/import/fold.h"

#include "compiler/passes/match.h"
#include "eval/eval.h"

enum { MOST_FOLDED_OPERANDS = 3 };

typedef struct row {
  int wire;
  int version;
} row;

mr_wire_fact *mr_fact_of(mr_folder *folder, int wire) {
  while (folder->facts.count <= wire) {
    MR_PUSH(folder->scratch, &folder->facts, (mr_wire_fact){.reshaped_from = -1, .stack = -1});
  }
  return &folder->facts.items[wire];
}

static const mr_type *type_of(const mr_folder *folder, int wire) {
  return mr_wire_at(folder->graph, wire)->type;
}

// Constants.

static bool is_index_type(const mr_type *type) {
  return type->kind == MR_TYPE_TENSOR && !type->shape.count && !type->quantization &&
         (mr_is_integer(type->element) || mr_traits(type->element)->kind == MR_KIND_BOOL);
}

static int constant_wire(mr_folder *folder, const mr_piece *piece) {
  int *wire = mr_number_slot(folder->scratch, &folder->constants, &piece->id, sizeof piece->id);
  if (*wire >= 0) return *wire;
  const mr_value *value = piece->body->last->operands[0];
  mr_vertex *vertex =
      mr_flow_new_compute(folder->graph, piece, NULL, -1, piece->body->first->location);
  mr_flow_append(folder->graph, vertex);
  *wire = vertex->outputs[0];
  mr_wire_fact *fact = mr_fact_of(folder, *wire);
  fact->is_constant = true;
  if (is_index_type(value->type)) fact->scalar = mr_value_constant(value);
  return *wire;
}

int mr_fold_integer(mr_folder *folder, mr_element_type element, int64_t value) {
  mr_builder builder = mr_piece_start(&folder->graph->library, NULL);
  mr_value *constant = mr_build_integer(&builder, element, (mr_integers){0}, value);
  return constant_wire(folder, mr_piece_finish(&folder->graph->library, &builder, 1, &constant));
}

static const mr_piece *bound_piece(mr_folder *folder, const mr_piece *piece, const int *inputs,
                                   const bool *is_bound) {
  mr_int_list *recipe = &folder->key;
  int bound_count = 0;
  for (int i = 0; i < piece->argument_count; i++) bound_count += is_bound[i];
  int free_count = piece->argument_count - bound_count;
  recipe->count = 0;
  MR_PUSH(folder->scratch, recipe, free_count);
  MR_PUSH(folder->scratch, recipe, bound_count + 1);
  for (int i = 0; i < piece->argument_count; i++) {
    if (!is_bound[i]) continue;
    MR_PUSH(folder->scratch, recipe, mr_wire_producer(folder->graph, inputs[i])->piece->id);
  }
  MR_PUSH(folder->scratch, recipe, piece->id);
  int next_free = 0;
  int next_bound = free_count;
  for (int i = 0; i < piece->argument_count; i++) {
    MR_PUSH(folder->scratch, recipe, is_bound[i] ? next_bound++ : next_free++);
  }
  for (int i = 0; i < piece->result_count; i++) MR_PUSH(folder->scratch, recipe, next_bound++);
  return mr_piece_compose(&folder->graph->library, recipe);
}

void mr_bind_constants(mr_folder *folder, mr_vertex *vertex, const bool *is_bound) {
  vertex->piece = bound_piece(folder, vertex->piece, vertex->inputs, is_bound);
  int kept = 0;
  for (int i = 0; i < vertex->input_count; i++) {
    if (!is_bound[i]) vertex->inputs[kept++] = vertex->inputs[i];
  }
  vertex->input_count = kept;
}

static int evaluate(mr_folder *folder, const mr_op *op, const int *inputs) {
  const mr_attribute *operands[MOST_FOLDED_OPERANDS];
  for (int i = 0; i < op->operand_count; i++) {
    operands[i] = mr_fact_of(folder, inputs[i])->scalar;
    if (!operands[i]) return -1;
  }
  const mr_attribute *result = NULL;
  mr_status status =
      mr_evaluate_op(folder->scratch, folder->graph->library.module, op, operands, &result);
  if (status) {
    mr_status_destroy(status);  // It is left for the run.
    return -1;
  }
  mr_element_type element = op->results[0]->type->element;
  return mr_fold_integer(folder, element, mr_load_integer(element, result->data, 0));
}

static int fold_constants(mr_folder *folder, const mr_op *op, const mr_piece *piece,
                          const int *inputs) {
  bool is_scalar = mr_op_is_elementwise(op) && is_index_type(op->results[0]->type);
  bool spreads = mr_opcode_spreads_constants(op->opcode);
  if ((!is_scalar && !spreads) || op->operand_count > MOST_FOLDED_OPERANDS) return -1;
  int key[MOST_FOLDED_OPERANDS + 1] = {piece->id};
  for (int i = 0; i < op->operand_count; i++) {
    if (!mr_fact_of(folder, inputs[i])->is_constant) return -1;
    key[i + 1] = inputs[i];
  }
  int *wire = mr_number_slot(folder->scratch, &folder->folds, key, sizeof key);
  if (*wire < 0 && is_scalar && op->operand_count) *wire = evaluate(folder, op, inputs);
  if (*wire < 0 && spreads) {
    const bool all[MOST_FOLDED_OPERANDS] = {true, true, true};
    *wire = constant_wire(folder, bound_piece(folder, piece, inputs, all));
  }
  return *wire;
}

// Stacks.

static bool is_row_of(const mr_type *part, const mr_type *whole) {
  if (!whole->shape.count || part->shape.items[0] != 1) return false;
  for (int i = 1; i < whole->shape.count; i++) {
    if (part->shape.items[i] != whole->shape.items[i]) return false;
  }
  return true;
}

// The row that a start index selects, clamped as a dynamic slice clamps it. Or -1.
static int64_t row_at(mr_folder *folder, int index, const mr_type *whole) {
  const mr_attribute *scalar = mr_fact_of(folder, index)->scalar;
  if (!scalar) return -1;
  return mr_max(0, mr_min(mr_dense_index(scalar, 0), whole->shape.items[0] - 1));
}

static const row *find_row(const mr_folder *folder, int stack, int64_t index) {
  int64_t key[] = {stack, index};
  return mr_map_find(&folder->rows, key, sizeof key);
}

static int read_row(mr_folder *folder, int wire, int64_t index) {
  while (wire >= 0 && index >= 0) {
    const mr_wire_fact *fact = mr_fact_of(folder, wire);
    if (fact->stack < 0) break;
    const row *found = find_row(folder, fact->stack, index);
    if (found && found->version <= fact->version) return found->wire;
    wire = folder->stacks.items[fact->stack].base;
  }
  return -1;
}

static int new_stack(mr_folder *folder, int base) {
  MR_PUSH(folder->scratch, &folder->stacks, (mr_row_stack){.base = base});
  return folder->stacks.count - 1;
}

static void write_row(mr_folder *folder, int stack, int64_t index, int value, int result) {
  row written = {value, ++folder->stacks.items[stack].version};
  int64_t key[] = {stack, index};
  *mr_map_slot(folder->scratch, &folder->rows, key, sizeof key) =
      mr_arena_copy(folder->scratch, &written, sizeof written);
  mr_wire_fact *fact = mr_fact_of(folder, result);
  fact->stack = stack;
  fact->version = written.version;
}

static void note_update(mr_folder *folder, const mr_vertex *vertex) {
  const mr_type *whole = type_of(folder, vertex->inputs[0]);
  if (!is_row_of(type_of(folder, vertex->inputs[1]), whole)) return;
  int64_t index = row_at(folder, vertex->inputs[2], whole);
  if (index < 0) return;
  mr_wire_fact base = *mr_fact_of(folder, vertex->inputs[0]);
  bool continues = base.stack >= 0 && folder->stacks.items[base.stack].version == base.version &&
                   !find_row(folder, base.stack, index);
  int stack = continues ? base.stack : new_stack(folder, vertex->inputs[0]);
  write_row(folder, stack, index, vertex->inputs[1], vertex->outputs[0]);
}

static void note_concatenation(mr_folder *folder, const mr_vertex *vertex) {
  const mr_type *whole = type_of(folder, vertex->outputs[0]);
  if (mr_get_integer(vertex->op->attributes, "dimension", 0) != 0) return;
  for (int i = 0; i < vertex->input_count; i++) {
    if (!is_row_of(type_of(folder, vertex->inputs[i]), whole)) return;
  }
  int stack = new_stack(folder, -1);
  for (int i = 0; i < vertex->input_count; i++) {
    write_row(folder, stack, i, vertex->inputs[i], vertex->outputs[0]);
  }
}

// Whether the op keeps its operand's elements, in their order.
static bool only_reshapes(const mr_op *op) {
  if (op->opcode == MR_OP_RESHAPE) return true;
  if (op->opcode != MR_OP_BROADCAST_IN_DIM) return false;
  mr_integers axes = mr_get_integers(op->attributes, "broadcast_dimensions");
  for (int i = 1; i < axes.count; i++) {
    if (axes.items[i] < axes.items[i - 1]) return false;
  }
  return mr_element_count(op->operands[0]) == mr_element_count(op->results[0]);
}

void mr_fold_note(mr_folder *folder, const mr_vertex *vertex) {
  const mr_op *op = vertex->op;
  if (!mr_op_is_plain(op)) return;
  if (op->opcode == MR_OP_DYNAMIC_UPDATE_SLICE) note_update(folder, vertex);
  if (op->opcode == MR_OP_CONCATENATE) note_concatenation(folder, vertex);
  if (!only_reshapes(op)) return;
  int earlier = mr_fact_of(folder, vertex->inputs[0])->reshaped_from;
  mr_fact_of(folder, vertex->outputs[0])->reshaped_from = earlier < 0 ? vertex->inputs[0] : earlier;
}

static int fold_read(mr_folder *folder, const mr_op *op, const int *inputs) {
  const mr_type *whole = op->operands[0]->type;
  if (!is_row_of(op->results[0]->type, whole)) return -1;
  int64_t index = op->opcode == MR_OP_SLICE
                      ? mr_get_integers(op->attributes, "start_indices").items[0]
                      : row_at(folder, inputs[1], whole);
  return read_row(folder, inputs[0], index);
}

int mr_fold_unnamed(mr_folder *folder, const mr_op *op, const mr_piece *piece, const int *inputs) {
  if (op->result_count != 1 || op->region_count || !mr_op_is_plain(op)) return -1;
  if (op->opcode == MR_OP_SLICE || op->opcode == MR_OP_DYNAMIC_SLICE) {
    return fold_read(folder, op, inputs);
  }
  int constant = fold_constants(folder, op, piece, inputs);
  if (constant >= 0) return constant;
  // JAX converts a weakly typed carry to its own type, which would hide a chain of sums.
  if (op->opcode != MR_OP_CONVERT && !only_reshapes(op)) return -1;
  if (mr_type_equal(type_of(folder, inputs[0]), op->results[0]->type)) return inputs[0];
  int earlier = mr_fact_of(folder, inputs[0])->reshaped_from;
  bool returns = op->opcode != MR_OP_CONVERT && earlier >= 0 &&
                 mr_type_equal(type_of(folder, earlier), op->results[0]->type);
  return returns ? earlier : -1;
}
