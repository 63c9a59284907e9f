#include "compiler/loops/nest.h"

#include "base/hash.h"

mr_node *mr_node_load(mr_graph *graph, mr_element_type type, int buffer, int64_t size,
                      mr_node *index) {
  mr_node model = {
      MR_NODE_LOAD,    type, .operand_count = 1, .operands = &index, .bits = (uint64_t)buffer,
      .greatest = size};
  return mr_node_intern(graph, &model);
}

mr_node *mr_node_parameter(mr_graph *graph, mr_element_type type, int number) {
  mr_node model = {MR_NODE_PARAMETER, type, .bits = (uint64_t)number,
                   .variables = MR_PARAMETER_BIT};
  return mr_node_intern(graph, &model);
}

// The operands are the four lists in order. `bits` is the order, and `least` the variable count.
mr_node *mr_node_reduce(mr_graph *graph, const mr_reduction *reduction) {
  mr_node_list operands = {0};
  uint64_t bound = MR_PARAMETER_BIT;
  for (int i = 0; i < reduction->variable_count; i++) {
    MR_PUSH(graph->arena, &operands, reduction->variables[i]);
    bound |= reduction->variables[i]->variables;
  }
  uint64_t variables = 0;
  mr_node *const *lists[] = {reduction->initial, reduction->step, reduction->merge};
  for (size_t list = 0; list < MR_COUNT_OF(lists); list++) {
    for (int i = 0; i < reduction->count; i++) {
      MR_PUSH(graph->arena, &operands, lists[list][i]);
      variables |= lists[list][i]->variables & ~bound;
    }
  }
  mr_node model = {MR_NODE_REDUCE,
                   reduction->initial[0]->type,
                   .operand_count = operands.count,
                   .operands = operands.items,
                   .bits = reduction->order,
                   .variables = variables,
                   .least = reduction->variable_count};
  return mr_node_intern(graph, &model);
}

mr_reduction mr_node_reduction(const mr_node *reduce) {
  int variable_count = (int)reduce->least;
  int count = (reduce->operand_count - variable_count) / 3;
  mr_node *const *initial = reduce->operands + variable_count;
  return (mr_reduction){(mr_reduce_order)reduce->bits,
                        variable_count,
                        count,
                        reduce->operands,
                        initial,
                        initial + count,
                        initial + count + count};
}

mr_node *mr_node_result(mr_graph *graph, mr_node *reduce, int number) {
  mr_node model = {MR_NODE_RESULT, mr_node_reduction(reduce).initial[number]->type,
                   .operand_count = 1, .operands = &reduce, .bits = (uint64_t)number};
  return mr_node_intern(graph, &model);
}

void mr_nest_roots(mr_arena *arena, const mr_nest *nest, mr_node_list *roots) {
  for (int i = 0; i < nest->writes.count; i++) {
    const mr_store_set *write = &nest->writes.items[i];
    MR_PUSH(arena, roots, write->condition);
    if (write->key) MR_PUSH(arena, roots, write->key);
    for (int j = 0; j < write->count; j++) {
      MR_PUSH(arena, roots, write->stores[j].index);
      MR_PUSH(arena, roots, write->stores[j].value);
      if (write->stores[j].combined) MR_PUSH(arena, roots, write->stores[j].combined);
    }
  }
}

static void collect(mr_graph *graph, mr_node *node, mr_node_list *nodes) {
  if (node->mark == graph->last_mark) return;
  node->mark = graph->last_mark;
  for (int i = 0; i < node->operand_count; i++) collect(graph, node->operands[i], nodes);
  MR_PUSH(graph->arena, nodes, node);
}

void mr_nest_collect(mr_graph *graph, mr_nest *nest) {
  mr_node_list roots = {0};
  mr_nest_roots(graph->arena, nest, &roots);
  nest->nodes = (mr_node_list){0};
  graph->last_mark++;
  for (int i = 0; i < roots.count; i++) collect(graph, roots.items[i], &nest->nodes);
}

// Appends the variables of `index`, larger steps first. It has at most two.
static void append_variables(mr_graph *graph, mr_node *index, mr_node_list *variables) {
  mr_terms terms = mr_index_terms(&index);
  bool is_reversed = terms.count == 2 && terms.coefficients[0] < terms.coefficients[1];
  for (int i = 0; i < terms.count; i++) {
    MR_PUSH(graph->arena, variables, terms.atoms[is_reversed ? 1 - i : i]);
  }
}

static mr_node *rebuild_reduce(mr_graph *graph, const mr_node *model) {
  mr_reduction reduction = mr_node_reduction(model);
  mr_node_list variables = {0};
  for (int i = 0; i < reduction.variable_count; i++) {
    append_variables(graph, reduction.variables[i], &variables);
  }
  reduction.variables = variables.items;
  reduction.variable_count = variables.count;
  return mr_node_reduce(graph, &reduction);
}

// Makes `model` again through its constructor, which may now simplify it.
static mr_node *rebuild(mr_graph *graph, const mr_node *model) {
  mr_node **operands = model->operands;
  int64_t constant = (int64_t)model->bits;
  switch (model->kind) {
    case MR_NODE_AFFINE:
      return mr_index_sum(graph, model->operand_count, operands, model->coefficients, constant);
    case MR_NODE_QUOTIENT:
      return mr_index_quotient(graph, operands[0], constant);
    case MR_NODE_MODULO:
      return mr_index_modulo(graph, operands[0], constant);
    case MR_NODE_CLAMP:
      return mr_index_clamp(graph, operands[0], model->least, model->greatest);
    case MR_NODE_NONNEGATIVE:
      return mr_index_nonnegative(graph, operands[0]);
    case MR_NODE_LOAD:
      return mr_node_load(graph, model->type, (int)constant, model->greatest, operands[0]);
    case MR_NODE_REDUCE:
      return rebuild_reduce(graph, model);
    case MR_NODE_RESULT:
      return mr_node_result(graph, operands[0], (int)constant);
    case MR_NODE_CONVERT:
      return mr_node_convert(graph, operands[0], model->type);
    case MR_NODE_BITCAST:
      return mr_node_bitcast(graph, operands[0], model->type);
    case MR_NODE_CALL:
      return mr_node_call(graph, model->name, model->operand_count, operands);
    default:
      break;
  }
  if (model->operand_count == 1) return mr_node_unary(graph, model->kind, operands[0]);
  if (model->operand_count == 2)
    return mr_node_binary(graph, model->kind, operands[0], operands[1]);
  return mr_node_ternary(graph, model->kind, operands[0], operands[1], operands[2]);
}

static void find_replacements(mr_graph *graph, const mr_nest *nest, mr_node *variable,
                              mr_node *index) {
  mr_node_list operands = {0};
  for (int i = 0; i < nest->nodes.count; i++) {
    mr_node *node = nest->nodes.items[i];
    bool changes = false;
    operands.count = 0;
    for (int j = 0; j < node->operand_count; j++) {
      MR_PUSH(graph->arena, &operands, node->operands[j]->replacement);
      changes |= operands.items[j] != node->operands[j];
    }
    mr_node model = *node;
    model.operands = operands.items;
    node->replacement = changes ? rebuild(graph, &model) : node;
    if (node == variable) node->replacement = index;
  }
}

static void append_substituted_writes(mr_graph *graph, const mr_nest *nest, mr_node *variable,
                                      mr_node *index, mr_nest *copy) {
  find_replacements(graph, nest, variable, index);
  for (int i = 0; i < nest->writes.count; i++) {
    mr_store_set write = nest->writes.items[i];
    write.condition = write.condition->replacement;
    if (write.key) write.key = write.key->replacement;
    write.stores =
        mr_arena_copy(graph->arena, write.stores, (size_t)write.count * sizeof(mr_store));
    for (mr_store *store = write.stores; store < write.stores + write.count; store++) {
      store->index = store->index->replacement;
      store->value = store->value->replacement;
      if (store->combined) store->combined = store->combined->replacement;
    }
    MR_PUSH(graph->arena, &copy->writes, write);
  }
}

static mr_nest substitute_loops(mr_graph *graph, const mr_nest *nest, mr_node *variable,
                                mr_node *index) {
  mr_nest copy = {.ordered = nest->ordered, .conflicting = nest->conflicting};
  for (int i = 0; i < nest->loops.count; i++) {
    mr_node *loop = nest->loops.items[i];
    append_variables(graph, loop == variable ? index : loop, &copy.loops);
  }
  if (nest->ordered & variable->variables) copy.ordered |= index->variables;
  if (nest->conflicting & variable->variables) copy.conflicting |= index->variables;
  return copy;
}

mr_nest mr_nest_substitute(mr_graph *graph, const mr_nest *nest, mr_node *variable,
                           mr_node *index) {
  mr_nest copy = substitute_loops(graph, nest, variable, index);
  append_substituted_writes(graph, nest, variable, index, &copy);
  mr_nest_collect(graph, &copy);
  return copy;
}

mr_nest mr_nest_restrict(mr_graph *graph, const mr_nest *nest, mr_node *variable, int64_t begin,
                         int64_t end) {
  mr_node *shorter = mr_index_variable(graph, (int)variable->bits, end - begin);
  return mr_nest_substitute(graph, nest, variable, mr_index_affine(graph, shorter, 1, begin));
}

mr_nest mr_nest_unroll(mr_graph *graph, const mr_nest *nest, mr_node *variable) {
  mr_nest copy = substitute_loops(graph, nest, variable, mr_index_constant(graph, 0));
  for (int64_t i = 0; i < mr_extent(variable); i++) {
    append_substituted_writes(graph, nest, variable, mr_index_constant(graph, i), &copy);
  }
  mr_nest_collect(graph, &copy);
  return copy;
}

bool mr_nest_split(mr_graph *graph, const mr_nest *nest, mr_node *variable, int64_t factor,
                   mr_nest *out_nest) {
  uint64_t taken = nest->ordered | nest->conflicting | MR_PARAMETER_BIT;
  for (int i = 0; i < nest->loops.count; i++) taken |= nest->loops.items[i]->variables;
  for (int i = 0; i < nest->nodes.count; i++) taken |= nest->nodes.items[i]->variables;
  if (taken == UINT64_MAX) return false;
  mr_node *outer = mr_index_variable(graph, __builtin_ctzll(~taken), mr_extent(variable) / factor);
  mr_node *inner = mr_index_variable(graph, (int)variable->bits, factor);
  *out_nest = mr_nest_substitute(graph, nest, variable, mr_index_add(graph, inner, outer, factor));
  return true;
}

int mr_nest_find_loop(const mr_nest *nest, const mr_node *variable) {
  for (int i = 0; i < nest->loops.count; i++) {
    if (nest->loops.items[i] == variable) return i;
  }
  return -1;
}

double mr_nest_iterations(const mr_nest *nest) {
  double count = 1;
  for (int i = 0; i < nest->loops.count; i++) count *= (double)mr_extent(nest->loops.items[i]);
  return count;
}

uint64_t mr_nest_hash(const mr_nest *nest) {
  uint64_t hash = mr_hash_combine(nest->ordered, nest->conflicting);
  for (int i = 0; i < nest->loops.count; i++)
    hash = mr_hash_combine(hash, nest->loops.items[i]->hash);
  for (int i = 0; i < nest->writes.count; i++) {
    const mr_store_set *write = &nest->writes.items[i];
    hash = mr_hash_combine(mr_hash_combine(hash, write->condition->hash),
                           write->key ? write->key->hash : 0);
    for (const mr_store *store = write->stores; store < write->stores + write->count; store++) {
      hash = mr_hash_combine(hash, (uint64_t)store->buffer);
      hash = mr_hash_combine(mr_hash_combine(hash, store->index->hash), store->value->hash);
      hash = mr_hash_combine(hash, store->combined ? store->combined->hash : 0);
    }
  }
  return hash;
}
