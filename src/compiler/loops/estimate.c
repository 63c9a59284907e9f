#include "compiler/loops/estimate.h"

enum {
  DEEPEST = MR_VARIABLE_LIMIT + 16,
  LARGEST_JAMMED_BODY = 48,  // A row reduction's body is repeated for each lane.
  LATENCY_COPIES = 4,        // Independent chains that keep an adder busy.
};

// One loop around the node in hand. The first level stands for the code before all loops.
typedef struct level {
  uint64_t variables;
  double executions;
  int mark;
} level;

typedef struct estimator {
  mr_graph *graph;
  mr_nest *nest;
  int native_lanes;
  level levels[DEEPEST];
  int depth;
  const mr_node *variable;  // The vector axis.
  int lanes;
  mr_estimate total;
} estimator;

static void push_level(estimator *e, uint64_t variables, double iterations) {
  double executions = e->depth ? e->levels[e->depth - 1].executions * iterations : 1;
  e->levels[e->depth++] = (level){variables, executions, ++e->graph->last_mark};
}

static void push_loop(estimator *e, const mr_node *variable, uint64_t also_bound) {
  int lanes = variable == e->variable ? e->lanes : 1;
  push_level(e, variable->variables | also_bound, (double)mr_divide_up(mr_extent(variable), lanes));
}

static bool varies(const estimator *e, const mr_node *node) {
  return e->variable && (node->variables & e->variable->variables);
}

static double access_cost(const estimator *e, mr_node *index) {
  int64_t stride = 0;
  if (!varies(e, index)) return 1;
  if (!mr_index_stride(index, e->variable, &stride)) return 2.0 * e->lanes;
  if (stride == 1) return 1;
  if (stride == -1) return 2;
  if (stride > 1 && stride <= MR_LARGEST_SHUFFLED_STRIDE) return 2 + 0.5 * (double)stride;
  return 1.5 * e->lanes;
}

static double node_cost(const estimator *e, const mr_node *node) {
  int lanes = varies(e, node) ? e->lanes : 1;
  switch (node->kind) {
    case MR_NODE_CONSTANT:
    case MR_NODE_VARIABLE:
    case MR_NODE_PARAMETER:
    case MR_NODE_RESULT:
    case MR_NODE_BITCAST:
      return 0;
    case MR_NODE_AFFINE:
      return 0.25;
    case MR_NODE_LOAD:
      return access_cost(e, node->operands[0]);
    case MR_NODE_QUOTIENT:
    case MR_NODE_MODULO:
    case MR_NODE_SQRT:
      return 5;
    case MR_NODE_DIVIDE:
    case MR_NODE_REMAINDER:
      return mr_is_float(node->type) ? 4 : 6 * lanes;
    case MR_NODE_CALL:
      return 40 * lanes;
    default:
      return 1;
  }
}

static void charge(estimator *e, const level *at, double cost) {
  e->total.time += at->executions * cost;
  if (at == &e->levels[e->depth - 1]) e->total.size += cost;
}

static void visit(estimator *e, mr_node *node);

// The cost of a reduction that is `rows` lanes wide, with `along` or else those lanes as its axis.
static mr_estimate try_reduction(const estimator *outer, int depth, const mr_node *reduce,
                                 mr_node *along, int rows) {
  mr_reduction reduction = mr_node_reduction(reduce);
  estimator e = *outer;
  e.total = (mr_estimate){0};
  e.depth = depth;
  if (along) {
    e.variable = along;
    e.lanes = (int)mr_min(e.native_lanes, mr_extent(along));
    push_level(&e, rows > 1 ? outer->variable->variables : 0, rows);
    charge(&e, &e.levels[depth], (rows > 1 ? 3 : 8) * reduction.count);
  } else if (rows == 1) {
    e.variable = NULL;
  }
  mr_node *innermost = along ? along : reduction.variables[reduction.variable_count - 1];
  for (int i = 0; i < reduction.variable_count; i++) {
    if (reduction.variables[i] != innermost) push_loop(&e, reduction.variables[i], 0);
  }
  push_loop(&e, innermost, MR_PARAMETER_BIT);
  for (int i = 0; i < reduction.count; i++) visit(&e, reduction.step[i]);
  return e.total;
}

static mr_vector_plan plan_reduction(const estimator *e, const mr_reduction *reduction,
                                     mr_node *along, int rows, mr_estimate body) {
  bool is_light = body.size <= 24 && !body.accumulators && !body.has_row_reduction;
  int copies = is_light && reduction->order != MR_IN_ORDER ? LATENCY_COPIES : 1;
  if (!along) return (mr_vector_plan){NULL, 1, copies};
  if (rows > 1 || mr_extent(along) < 8 * (int64_t)e->native_lanes) copies = 1;
  if (reduction->count > 1) copies = (copies + 1) / 2;
  int64_t lanes = mr_min(mr_extent(along), (int64_t)e->native_lanes * copies);
  return (mr_vector_plan){along, (int)mr_power_of_two_above(lanes), 1};
}

// Estimates what the reduction's body takes from the loops outside, where it will be computed.
static void visit_invariants(estimator *e, mr_node *node, uint64_t bound, int mark) {
  if (!(node->variables & bound)) {
    visit(e, node);
    return;
  }
  if (node->mark == mark || node->kind == MR_NODE_REDUCE) return;
  node->mark = mark;
  for (int i = 0; i < node->operand_count; i++) {
    if (node->kind != MR_NODE_FALLBACK || i != 1)
      visit_invariants(e, node->operands[i], bound, mark);
  }
}

static void visit_reduction(estimator *e, mr_node *reduce, int depth) {
  mr_reduction reduction = mr_node_reduction(reduce);
  uint64_t bound = MR_PARAMETER_BIT;
  for (int i = 0; i < reduction.variable_count; i++) bound |= reduction.variables[i]->variables;
  int mark = ++e->graph->last_mark;
  for (int i = 0; i < reduction.count; i++) {
    visit(e, reduction.initial[i]);
    visit_invariants(e, reduction.step[i], bound, mark);
  }

  int rows = varies(e, reduce) ? e->lanes : 1;
  mr_node *best_axis = NULL;
  double best_time = try_reduction(e, depth, reduce, NULL, rows).time;
  for (int i = 0; i < reduction.variable_count && reduction.order != MR_IN_ORDER; i++) {
    mr_estimate tried = try_reduction(e, depth, reduce, reduction.variables[i], rows);
    bool is_too_long = rows > 1 && (tried.size > LARGEST_JAMMED_BODY || tried.has_row_reduction);
    if (is_too_long || tried.time >= best_time) continue;
    best_axis = reduction.variables[i];
    best_time = tried.time;
  }
  // The winner runs last, so that the plans of the reductions inside it are the ones to stay.
  mr_estimate body = try_reduction(e, depth, reduce, best_axis, rows);
  mr_vector_plan plan = plan_reduction(e, &reduction, best_axis, rows, body);
  mr_map_put(e->graph->arena, &e->nest->reduction_plans, reduce,
             mr_arena_copy(e->graph->arena, &plan, sizeof plan));
  e->total.time += body.time;
  if (rows == 1) return;
  e->total.size += body.size;
  e->total.accumulators += best_axis ? 0 : reduction.count;
  e->total.has_row_reduction |= best_axis || body.has_row_reduction;
}

static void visit(estimator *e, mr_node *node) {
  int depth = e->depth;
  while (depth > 1 && !(e->levels[depth - 1].variables & node->variables)) depth--;
  const level *at = &e->levels[depth - 1];
  if (node->mark == at->mark) return;
  node->mark = at->mark;
  if (node->kind == MR_NODE_REDUCE) {
    visit_reduction(e, node, depth);
    return;
  }
  for (int i = 0; i < node->operand_count; i++) {
    if (node->kind != MR_NODE_FALLBACK || i != 1) visit(e, node->operands[i]);
  }
  charge(e, at, node_cost(e, node));
}

static void visit_write(estimator *e, const mr_store_set *write) {
  visit(e, write->condition);
  for (const mr_store *store = write->stores; store < write->stores + write->count; store++) {
    visit(e, store->index);
    visit(e, store->value);
    double cost = access_cost(e, store->index);
    bool is_plain = !store->combined && mr_node_is_constant(write->condition);
    if (!is_plain) cost = cost > 1 || varies(e, write->condition) ? 4.0 * e->lanes : 3;
    charge(e, &e->levels[e->depth - 1], cost);
  }
}

mr_estimate mr_estimate_nest(mr_graph *graph, mr_nest *nest, mr_node *variable, int lanes) {
  estimator e = {graph, nest, lanes, .variable = variable};
  e.lanes = variable ? (int)mr_min(lanes, mr_extent(variable)) : 1;
  push_level(&e, 0, 1);
  for (int i = 0; i < nest->loops.count; i++) push_loop(&e, nest->loops.items[i], 0);
  for (int i = 0; i < nest->writes.count; i++) visit_write(&e, &nest->writes.items[i]);
  return e.total;
}
