#include "compiler/loops/blocking.h"

#include <stdlib.h>

#include "compiler/loops/estimate.h"

enum { STRIP_LANES = 32, MOST_BLOCKED_NODES = 600, BLOCK_ROWS = 4, BLOCK_VECTORS = 3 };

// Splits `variable` by `factor`, after cutting off what is left over as a nest of its own.
// Returns the inner variable, or NULL if it could not be split.
static mr_node *split_evenly(mr_graph *graph, mr_nest *nest, mr_node *variable, int64_t factor,
                             mr_nest_list *pieces) {
  int64_t extent = mr_extent(variable);
  int64_t covered = extent / factor * factor;
  if (covered < extent) {
    MR_PUSH(graph->arena, pieces, mr_nest_restrict(graph, nest, variable, covered, extent));
    *nest = mr_nest_restrict(graph, nest, variable, 0, covered);
  }
  int number = (int)variable->bits;
  if (!mr_nest_split(graph, nest, mr_index_variable(graph, number, covered), factor, nest))
    return NULL;
  return mr_index_variable(graph, number, factor);
}

static void unroll_by(mr_graph *graph, mr_nest *nest, mr_node *variable, int64_t factor,
                      mr_nest_list *pieces) {
  mr_node *inner = split_evenly(graph, nest, variable, factor, pieces);
  if (inner) *nest = mr_nest_unroll(graph, nest, inner);
}

// The loop along which a load is contiguous that strides far along the last loop. Or NULL.
static mr_node *find_transposed_loop(const mr_nest *nest, int lanes) {
  const mr_node *last = nest->loops.items[nest->loops.count - 1];
  for (int i = 0; i < nest->nodes.count; i++) {
    const mr_node *load = nest->nodes.items[i];
    int64_t stride = 0;
    if (load->kind != MR_NODE_LOAD || !mr_index_stride(load->operands[0], last, &stride)) continue;
    for (int loop = 0; llabs(stride) > MR_LARGEST_SHUFFLED_STRIDE && loop < nest->loops.count - 1;
         loop++) {
      mr_node *variable = nest->loops.items[loop];
      int64_t step = 0;
      bool is_contiguous = mr_index_stride(load->operands[0], variable, &step) && step == 1;
      if (is_contiguous && mr_extent(variable) >= lanes) return variable;
    }
  }
  return NULL;
}

// Square blocks turn over in registers, and strips of them use up each cache line while it is near.
static bool block_transpose(mr_graph *graph, mr_nest *nest, int lanes, mr_nest_list *pieces) {
  mr_node *columns = nest->loops.items[nest->loops.count - 1];
  mr_node *rows = mr_extent(columns) >= lanes ? find_transposed_loop(nest, lanes) : NULL;
  if (!rows) return false;
  int row_loop = mr_nest_find_loop(nest, rows);
  if (nest->nodes.count * lanes <= MOST_BLOCKED_NODES) unroll_by(graph, nest, rows, lanes, pieces);
  mr_node *inner = mr_extent(columns) >= 4 * STRIP_LANES
                       ? split_evenly(graph, nest, columns, STRIP_LANES, pieces)
                       : NULL;
  if (inner) {
    columns = inner;
    mr_node *strips = nest->loops.items[nest->loops.count - 2];
    for (int loop = nest->loops.count - 2; loop > row_loop; loop--)
      nest->loops.items[loop] = nest->loops.items[loop - 1];
    nest->loops.items[row_loop] = strips;
  }
  nest->vector = (mr_vector_plan){columns, lanes};
  return true;
}

// Whether a reduction across the lanes loads vectors that all values of `variable` could share.
static bool shares_vectors(const mr_nest *nest, const mr_node *variable) {
  uint64_t loop_variables = 0;
  for (int i = 0; i < nest->loops.count; i++) loop_variables |= nest->loops.items[i]->variables;
  int reductions = 0;
  bool has_shared_load = false;
  for (int i = 0; i < nest->nodes.count; i++) {
    const mr_node *node = nest->nodes.items[i];
    bool is_vector = node->variables & nest->vector.variable->variables;
    bool is_shared = !(node->variables & variable->variables);
    has_shared_load |=
        node->kind == MR_NODE_LOAD && is_vector && is_shared && (node->variables & ~loop_variables);
    if (node->kind != MR_NODE_REDUCE) continue;
    const mr_vector_plan *plan = mr_map_get(&nest->reduction_plans, node);
    if (!is_vector || is_shared || !plan || plan->variable || mr_node_reduction(node).count > 1)
      return false;
    reductions++;
  }
  return reductions == 1 && has_shared_load;
}

// Several rows of a product at once load each vector of the other factor once.
static bool block_product(mr_graph *graph, mr_nest *nest, int lanes, mr_nest_list *pieces) {
  mr_node *columns = nest->vector.variable;
  if (!columns || nest->nodes.count * BLOCK_ROWS > MOST_BLOCKED_NODES) return false;
  for (int loop = nest->loops.count - 1; loop >= 0; loop--) {
    mr_node *rows = nest->loops.items[loop];
    if (rows == columns || mr_extent(rows) < 3 || !shares_vectors(nest, rows)) continue;
    int64_t extent = mr_extent(rows);
    unroll_by(graph, nest, rows, extent % BLOCK_ROWS && extent % 3 == 0 ? 3 : BLOCK_ROWS, pieces);
    int vectors = mr_extent(columns) <= BLOCK_VECTORS * lanes ? BLOCK_VECTORS : BLOCK_VECTORS - 1;
    nest->vector = (mr_vector_plan){columns, (int)mr_min(mr_extent(columns), vectors * lanes)};
    return true;
  }
  return false;
}

bool mr_block_nest(mr_graph *graph, const mr_nest *nest, int lanes, mr_nest_list *pieces) {
  if (nest->loops.count < 2 || nest->ordered || nest->conflicting) return false;
  mr_nest blocked = *nest;
  blocked.loops.items =
      mr_arena_copy(graph->arena, nest->loops.items, (size_t)nest->loops.count * sizeof(mr_node *));
  bool is_blocked = nest->reduction_plans.count ? block_product(graph, &blocked, lanes, pieces)
                                                : block_transpose(graph, &blocked, lanes, pieces);
  if (is_blocked) MR_PUSH(graph->arena, pieces, blocked);
  return is_blocked;
}
