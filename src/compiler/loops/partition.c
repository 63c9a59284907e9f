#include "compiler/loops/partition.h"

enum { MOST_PIECES = 64, MOST_NODES_IN_PIECES = 3000 };

static bool is_division(const mr_node *node) {
  return node->kind == MR_NODE_QUOTIENT || node->kind == MR_NODE_MODULO;
}

// A variable that `division` divides, and the period after which the remainder repeats.
static mr_node *find_period(const mr_node *division, bool must_divide, int64_t *out_period) {
  mr_terms terms = mr_index_terms(division->operands);
  int64_t divisor = (int64_t)division->bits;
  for (int i = 0; i < terms.count; i++) {
    mr_node *variable = terms.atoms[i];
    *out_period = divisor / mr_common_divisor(divisor, terms.coefficients[i]);
    if (variable->kind != MR_NODE_VARIABLE || *out_period >= mr_extent(variable)) continue;
    if (*out_period > 1 && (!must_divide || mr_extent(variable) % *out_period == 0))
      return variable;
  }
  return NULL;
}

static bool split_once(mr_graph *graph, mr_nest *nest) {
  for (int i = 0; i < nest->nodes.count; i++) {
    if (!is_division(nest->nodes.items[i])) continue;
    int64_t period = 0;
    mr_node *variable = find_period(nest->nodes.items[i], true, &period);
    if (variable) return mr_nest_split(graph, nest, variable, period, nest);
  }
  return false;
}

void mr_split_variables(mr_graph *graph, mr_nest *nest) {
  while (split_once(graph, nest)) continue;
}

typedef struct cut {
  int loop;  // The position of the loop to cut, or the number of loops for none.
  int64_t at;
} cut;

// Outer loops go first, which leaves the fewest pieces with short rows.
static void propose(const mr_nest *nest, mr_node *variable, int64_t at, cut *best) {
  int loop = mr_nest_find_loop(nest, variable);
  if (loop < 0 || loop >= best->loop || at <= 0 || at >= mr_extent(variable)) return;
  if (!(nest->ordered & variable->variables)) *best = (cut){loop, at};
}

// The first value of v at which scale * v + offset >= 0 changes its outcome.
static int64_t turning_point(int64_t scale, int64_t offset) {
  return scale > 0 ? -mr_floor_divide(offset, scale) : mr_floor_divide(offset, -scale) + 1;
}

static void propose_for_check(const mr_nest *nest, const mr_node *check, cut *best) {
  const mr_node *index = check->operands[0];
  mr_terms terms = mr_index_terms(check->operands);
  for (int i = 0; i < terms.count; i++) {
    if (terms.atoms[i]->kind != MR_NODE_VARIABLE) return;
  }
  for (int i = 0; i < terms.count; i++) {
    int64_t scale = terms.coefficients[i];
    int64_t span = scale * terms.atoms[i]->greatest;
    int64_t others_least = index->least - mr_min(span, 0);
    int64_t others_greatest = index->greatest - mr_max(span, 0);
    propose(nest, terms.atoms[i], turning_point(scale, others_least), best);
    propose(nest, terms.atoms[i], turning_point(scale, others_greatest), best);
  }
}

static cut find_cut(const mr_nest *nest) {
  cut best = {nest->loops.count, 0};
  for (int i = 0; i < nest->nodes.count; i++) {
    const mr_node *node = nest->nodes.items[i];
    if (node->kind == MR_NODE_NONNEGATIVE) propose_for_check(nest, node, &best);
  }
  // With the checks gone, cut off the part that keeps a variable from being split.
  for (int i = 0; i < nest->nodes.count && best.loop == nest->loops.count; i++) {
    int64_t period = 0;
    const mr_node *node = nest->nodes.items[i];
    mr_node *variable = is_division(node) ? find_period(node, false, &period) : NULL;
    if (variable) propose(nest, variable, mr_extent(variable) / period * period, &best);
  }
  return best;
}

static mr_nest restrict_loop(mr_graph *graph, const mr_nest *nest, mr_node *variable, int64_t begin,
                             int64_t end) {
  mr_nest piece = mr_nest_restrict(graph, nest, variable, begin, end);
  mr_split_variables(graph, &piece);
  return piece;
}

typedef struct candidate {
  mr_nest nest;
  cut cut;
} candidate;

typedef MR_LIST(candidate) candidate_list;

// The piece with the most iterations among those that can be cut, or NULL.
static candidate *largest_candidate(const candidate_list *list) {
  candidate *largest = NULL;
  for (candidate *item = list->items; item < list->items + list->count; item++) {
    if (item->cut.loop == item->nest.loops.count) continue;
    if (!largest || mr_nest_iterations(&item->nest) > mr_nest_iterations(&largest->nest))
      largest = item;
  }
  return largest;
}

void mr_cut_nest(mr_graph *graph, const mr_nest *nest, mr_nest_list *pieces) {
  candidate_list list = {0};
  MR_PUSH(graph->arena, &list, (candidate){*nest, find_cut(nest)});
  // Thin borders keep their checks: they cost little time, and cutting them costs much code.
  double least_worthwhile = mr_nest_iterations(nest) / (4 * MOST_PIECES);
  int node_count = 0;
  while (list.count < MOST_PIECES && node_count < MOST_NODES_IN_PIECES && !nest->conflicting) {
    candidate *largest = largest_candidate(&list);
    if (!largest || mr_nest_iterations(&largest->nest) < least_worthwhile) break;
    mr_node *variable = largest->nest.loops.items[largest->cut.loop];
    mr_nest first = restrict_loop(graph, &largest->nest, variable, 0, largest->cut.at);
    mr_nest second =
        restrict_loop(graph, &largest->nest, variable, largest->cut.at, mr_extent(variable));
    node_count += (int)mr_min(first.nodes.count, second.nodes.count);
    *largest = (candidate){first, find_cut(&first)};
    MR_PUSH(graph->arena, &list, (candidate){second, find_cut(&second)});
  }
  for (int i = 0; i < list.count; i++) MR_PUSH(graph->arena, pieces, list.items[i].nest);
}

bool mr_nest_is_irregular_in(const mr_nest *nest, const mr_node *variable) {
  for (int i = 0; i < nest->nodes.count; i++) {
    const mr_node *node = nest->nodes.items[i];
    if (!(node->variables & variable->variables)) continue;
    if (is_division(node)) return true;
    int64_t stride = 0;
    if (node->kind == MR_NODE_NONNEGATIVE &&
        mr_index_stride(node->operands[0], variable, &stride)) {
      return true;
    }
  }
  return false;
}
