#include "compiler/loops/node.h"

#include <string.h>

#include "base/hash.h"
#include "compiler/loops/fold.h"

enum { FIRST_TABLE_SIZE = 64 };

mr_graph *mr_graph_create(mr_arena *arena) {
  mr_graph *graph = MR_NEW(arena, mr_graph);
  graph->arena = arena;
  graph->table_size = FIRST_TABLE_SIZE;
  graph->table = MR_NEW_ARRAY(arena, mr_node *, graph->table_size);
  return graph;
}

static uint64_t hash_node(const mr_node *node) {
  uint64_t hash = mr_hash_combine((uint64_t)node->kind << 8 | node->type, node->bits);
  hash = mr_hash_combine(mr_hash_combine(hash, (uint64_t)node->least), (uint64_t)node->greatest);
  if (node->name) hash = mr_hash_combine(hash, mr_hash_bytes(node->name, strlen(node->name)));
  for (int i = 0; i < node->operand_count; i++) {
    hash = mr_hash_combine(hash, node->operands[i]->hash);
    if (node->coefficients) hash = mr_hash_combine(hash, (uint64_t)node->coefficients[i]);
  }
  return hash;
}

static bool nodes_equal(const mr_node *a, const mr_node *b) {
  if (a->kind != b->kind || a->type != b->type || a->bits != b->bits) return false;
  if (a->least != b->least || a->greatest != b->greatest) return false;
  if (a->operand_count != b->operand_count || (a->name && strcmp(a->name, b->name) != 0))
    return false;
  for (int i = 0; i < a->operand_count; i++) {
    if (a->operands[i] != b->operands[i]) return false;
    if (a->coefficients && a->coefficients[i] != b->coefficients[i]) return false;
  }
  return true;
}

static mr_node **find_slot(const mr_graph *graph, const mr_node *node, uint64_t hash) {
  for (uint64_t i = hash;; i++) {
    mr_node **slot = &graph->table[i & (uint64_t)(graph->table_size - 1)];
    if (!*slot || ((*slot)->hash == hash && nodes_equal(*slot, node))) return slot;
  }
}

static void grow_table(mr_graph *graph) {
  mr_node **old_table = graph->table;
  int old_size = graph->table_size;
  graph->table = MR_NEW_ARRAY(graph->arena, mr_node *, (int64_t)old_size * 4);
  graph->table_size = old_size * 4;
  for (int i = 0; i < old_size; i++) {
    if (old_table[i]) *find_slot(graph, old_table[i], old_table[i]->hash) = old_table[i];
  }
}

mr_node *mr_node_intern(mr_graph *graph, const mr_node *model) {
  if (graph->node_count * 2 >= graph->table_size) grow_table(graph);
  uint64_t hash = hash_node(model);
  mr_node **slot = find_slot(graph, model, hash);
  if (*slot) return *slot;

  size_t count = (size_t)model->operand_count;
  mr_node *node = mr_arena_copy(graph->arena, model, sizeof *model);
  node->id = graph->node_count++;
  node->hash = hash;
  if (count)
    node->operands = mr_arena_copy(graph->arena, model->operands, count * sizeof(mr_node *));
  if (model->coefficients) {
    node->coefficients = mr_arena_copy(graph->arena, model->coefficients, count * sizeof(int64_t));
  }
  for (size_t i = 0; i < count && node->kind != MR_NODE_REDUCE; i++) {
    node->variables |= node->operands[i]->variables;
  }
  *slot = node;
  return node;
}

mr_node *mr_node_bits(mr_graph *graph, mr_element_type type, uint64_t bits) {
  mr_node model = {MR_NODE_CONSTANT, type, .bits = bits};
  if (type == MR_INDEX) {
    model.least = (int64_t)bits;
    model.greatest = (int64_t)bits;
  } else {
    model.bits &= UINT64_MAX >> (64 - mr_traits(type)->bits);
  }
  return mr_node_intern(graph, &model);
}

mr_node *mr_node_integer(mr_graph *graph, mr_element_type type, int64_t value) {
  if (mr_is_float(type)) return mr_node_real(graph, type, (double)value);
  return mr_node_bits(graph, type, (uint64_t)value);
}

mr_node *mr_node_real(mr_graph *graph, mr_element_type type, double value) {
  if (!mr_is_float(type)) return mr_node_bits(graph, type, (uint64_t)(int64_t)value);
  return mr_node_bits(graph, type, mr_float_encode(type, value));
}

mr_node *mr_node_bool(mr_graph *graph, bool value) {
  return mr_node_bits(graph, MR_BOOL, value);
}

static mr_node *fold_or_intern(mr_graph *graph, const mr_node *model) {
  for (int i = 0; i < model->operand_count; i++) {
    if (!mr_node_is_constant(model->operands[i])) return mr_node_intern(graph, model);
  }
  return mr_node_bits(graph, model->type, mr_fold(model));
}

static mr_node *with_one_operand(mr_graph *graph, mr_node_kind kind, mr_element_type type,
                                 mr_node *operand) {
  return fold_or_intern(graph, &(mr_node){kind, type, .operand_count = 1, .operands = &operand});
}

mr_node *mr_node_unary(mr_graph *graph, mr_node_kind kind, mr_node *operand) {
  if (kind == MR_NODE_NEGATE && operand->kind == kind) return operand->operands[0];
  mr_element_type type = operand->type;
  if (kind == MR_NODE_HALF_TO_FLOAT) type = MR_F32;
  if (kind == MR_NODE_FLOAT_TO_HALF) type = MR_U16;
  if (kind == MR_NODE_FLOAT_TO_HALF && operand->kind == MR_NODE_HALF_TO_FLOAT) {
    return operand->operands[0];
  }
  return with_one_operand(graph, kind, type, operand);
}

// What `other OP constant` is equal to for any value of `other`, or NULL.
static mr_node *apply_identity(mr_node_kind kind, mr_node *other, mr_node *constant) {
  if (!mr_node_is_constant(constant)) return NULL;
  bool is_float = mr_is_float(constant->type);
  double value = mr_node_real_value(constant);
  bool is_all_ones = constant->bits == UINT64_MAX >> (64 - mr_traits(constant->type)->bits);
  switch (kind) {
    case MR_NODE_ADD:  // Among floats, only -0 leaves every sum unchanged.
      return value == 0 && (constant->bits != 0) == is_float ? other : NULL;
    case MR_NODE_MULTIPLY:
    case MR_NODE_DIVIDE:
      return value == 1 ? other : NULL;
    case MR_NODE_AND:
      if (is_all_ones) return other;
      return constant->bits == 0 ? constant : NULL;
    case MR_NODE_OR:
      if (is_all_ones) return constant;
      return constant->bits == 0 ? other : NULL;
    case MR_NODE_SUBTRACT:
    case MR_NODE_XOR:
    case MR_NODE_SHIFT_LEFT:
    case MR_NODE_SHIFT_RIGHT:
      return constant->bits == 0 ? other : NULL;
    default:
      return NULL;
  }
}

static bool is_commutative(mr_node_kind kind) {
  return kind == MR_NODE_ADD || kind == MR_NODE_MULTIPLY || kind == MR_NODE_AND ||
         kind == MR_NODE_OR || kind == MR_NODE_XOR;
}

mr_node *mr_node_binary(mr_graph *graph, mr_node_kind kind, mr_node *left, mr_node *right) {
  mr_node *same = apply_identity(kind, left, right);
  if (!same && is_commutative(kind)) same = apply_identity(kind, right, left);
  if (same) return same;
  mr_node *operands[] = {left, right};
  mr_node model = {kind, mr_is_comparison(kind) ? MR_BOOL : left->type, .operand_count = 2,
                   .operands = operands};
  return fold_or_intern(graph, &model);
}

mr_node *mr_node_ternary(mr_graph *graph, mr_node_kind kind, mr_node *a, mr_node *b, mr_node *c) {
  bool chooses = kind == MR_NODE_SELECT || kind == MR_NODE_FALLBACK;
  if (chooses && mr_node_is_constant(a)) return a->bits ? b : c;
  if (chooses && b == c) return b;
  mr_node *operands[] = {a, b, c};
  return fold_or_intern(graph, &(mr_node){kind, b->type, .operand_count = 3, .operands = operands});
}

mr_node *mr_node_convert(mr_graph *graph, mr_node *operand, mr_element_type type) {
  if (operand->type == type) return operand;
  return with_one_operand(graph, MR_NODE_CONVERT, type, operand);
}

mr_node *mr_node_bitcast(mr_graph *graph, mr_node *operand, mr_element_type type) {
  if (operand->kind == MR_NODE_BITCAST) operand = operand->operands[0];
  if (operand->type == type) return operand;
  return with_one_operand(graph, MR_NODE_BITCAST, type, operand);
}

mr_node *mr_node_call(mr_graph *graph, const char *name, int count, mr_node *const *operands) {
  mr_node model = {MR_NODE_CALL, MR_F64, .operand_count = count, .operands = (mr_node **)operands,
                   .name = name};
  return fold_or_intern(graph, &model);
}

mr_node *mr_node_fallback(mr_graph *graph, mr_node *is_rare, mr_node *slow, mr_node *usual) {
  return mr_node_ternary(graph, MR_NODE_FALLBACK, is_rare, slow, usual);
}
