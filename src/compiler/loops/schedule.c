#include "compiler/loops/schedule.h"

#include "base/hash.h"
#include "compiler/loops/blocking.h"
#include "compiler/loops/estimate.h"
#include "compiler/loops/partition.h"

enum {
  SHORTEST_VECTOR_ROW = 4,  // Shorter rows spend more on shuffles than vectors save.
  LONGEST_UNROLLED_AXIS = 8,
  MOST_NODES_UNROLLED = 1200,
  HEAVY_ARITHMETIC = 10,  // Operations for each load.
  LONG_RUN_TIME = 100000,
  TIME_PER_TASK = 12000,  // About 1.5 us, a few times what it costs to hand a task over.
};

int mr_row_lanes(int64_t row_length, mr_element_type type, int vector_bytes) {
  if (row_length < SHORTEST_VECTOR_ROW) return 1;
  return (int)mr_min(row_length, vector_bytes / mr_max(mr_traits(type)->size, 4));
}

// Lanes of the width that most of the arithmetic has. Wider types then take two registers.
static int native_lanes(const mr_nest *nest, int vector_bytes) {
  int counts[sizeof(double) + 1] = {0};
  for (int i = 0; i < nest->nodes.count; i++) {
    const mr_node *node = nest->nodes.items[i];
    if (node->variables && node->type != MR_BOOL) counts[mr_traits(node->type)->size]++;
  }
  int size = counts[8] > counts[4] ? 8 : 4;
  if (!counts[8] && !counts[4] && (counts[2] || counts[1])) size = counts[2] ? 2 : 1;
  return (int)mr_max(vector_bytes / size, 2);
}

static double arithmetic_per_load(const mr_nest *nest) {
  int arithmetic = 0;
  int loads = 1;
  for (int i = 0; i < nest->nodes.count; i++) {
    const mr_node *node = nest->nodes.items[i];
    loads += node->kind == MR_NODE_LOAD;
    arithmetic += node->variables && node->kind < MR_NODE_VARIABLE;
  }
  return (double)arithmetic / loads;
}

static mr_vector_plan unrolled_plan(const mr_nest *nest, int vector_bytes) {
  if (!nest->loops.count) return (mr_vector_plan){NULL, 1};
  mr_node *last = nest->loops.items[nest->loops.count - 1];
  mr_element_type type = nest->writes.items[0].stores[0].value->type;
  int lanes = mr_row_lanes(mr_extent(last), type, vector_bytes);
  // Heavy arithmetic repays the packing of even a short row.
  if (lanes == 1 && arithmetic_per_load(nest) > HEAVY_ARITHMETIC) lanes = (int)mr_extent(last);
  if (lanes == 1 || (nest->ordered & last->variables)) return (mr_vector_plan){NULL, 1};
  return (mr_vector_plan){last, lanes};
}

bool mr_schedule_unrolled(mr_loops *loops, int vector_bytes, double largest_size) {
  double size = 0;
  for (mr_nest *nest = loops->nests.items; nest < loops->nests.items + loops->nests.count; nest++) {
    nest->vector = unrolled_plan(nest, vector_bytes);
    int lanes = nest->vector.variable ? nest->vector.lanes : native_lanes(nest, vector_bytes);
    size += mr_estimate_nest(loops->graph, nest, nest->vector.variable, lanes).time;
  }
  // Without loops there is nothing to save by a call.
  bool is_scalar = loops->nests.count == 1 && !loops->nests.items[0].loops.count &&
                   !loops->nests.items[0].reduction_plans.count;
  loops->is_unrolled = is_scalar || size <= largest_size;
  loops->size = size;
  loops->time = size;
  loops->most_tasks = 1;
  return loops->is_unrolled;
}

// A call is written out for each lane, even where it is rarely made, and is slow to compile.
static bool calls_functions(const mr_nest *nest) {
  for (int i = 0; i < nest->nodes.count; i++) {
    if (nest->nodes.items[i]->kind == MR_NODE_CALL) return true;
  }
  return false;
}

static bool has_masks(const mr_nest *nest, const mr_node *variable) {
  for (int i = 0; i < nest->nodes.count; i++) {
    const mr_node *node = nest->nodes.items[i];
    if (node->type == MR_BOOL && (node->variables & variable->variables)) return true;
  }
  return false;
}

// Several vectors an iteration save loop overhead, and give the core independent chains of work.
static int vectors_per_iteration(const mr_nest *nest, mr_estimate estimate, int lanes) {
  if (estimate.has_row_reduction) return 1;
  if (estimate.accumulators) {
    int vectors = (int)mr_max((calls_functions(nest) ? 2 : 8) / estimate.accumulators, 1);
    // Long reductions repay more copies of the code that follows them.
    bool is_long = estimate.time > 4 * estimate.size * mr_nest_iterations(nest) / lanes;
    double largest_size = is_long ? 512 : 128;
    while (vectors > 1 && estimate.size * vectors > largest_size) vectors /= 2;
    return vectors;
  }
  if (estimate.size <= 6) return 4;
  // A long body, such as a math function, mostly waits on itself. Twice its code pays in long runs.
  bool repays_long_body = estimate.time > LONG_RUN_TIME && !calls_functions(nest) &&
                          arithmetic_per_load(nest) > HEAVY_ARITHMETIC;
  double largest_size = repays_long_body ? 400 : 60;
  return estimate.size <= largest_size && estimate.time > 4 * estimate.size ? 2 : 1;
}

static int choose_width(const mr_nest *nest, mr_estimate estimate, int lanes, int vector_bytes) {
  enum { MOST_ROWS = 16, ROWS_OF_NARROW_ITEMS = 8 };
  const mr_node *variable = nest->vector.variable;
  int width = lanes * vectors_per_iteration(nest, estimate, lanes);
  // Each lane is then a row with a register of its own.
  if (estimate.has_row_reduction && width > MOST_ROWS) width = ROWS_OF_NARROW_ITEMS;
  // LLVM takes a mask apart into scalars between blocks, unless its lanes fit a register as bytes.
  if (width > vector_bytes && has_masks(nest, variable)) width = vector_bytes;
  return (int)mr_min(mr_extent(variable), width);
}

static mr_estimate choose_vector_axis(mr_graph *graph, mr_nest *nest, int vector_bytes) {
  int lanes = native_lanes(nest, vector_bytes);
  mr_node *best = NULL;
  double best_time = mr_estimate_nest(graph, nest, NULL, lanes).time;
  for (int i = nest->loops.count - 1; i >= 0; i--) {
    mr_node *variable = nest->loops.items[i];
    if (nest->ordered & variable->variables) continue;
    // An outer axis must win clearly, since it walks memory in a worse order.
    double penalty = i == nest->loops.count - 1 ? 1 : 1.25;
    double time = mr_estimate_nest(graph, nest, variable, lanes).time * penalty;
    if (time >= best_time) continue;
    best = variable;
    best_time = time;
  }
  mr_estimate estimate = mr_estimate_nest(graph, nest, best, lanes);
  nest->vector = (mr_vector_plan){best, 1};
  if (best) nest->vector.lanes = choose_width(nest, estimate, lanes, vector_bytes);
  return estimate;
}

static bool can_unroll(const mr_nest *nest, const mr_node *variable) {
  return mr_extent(variable) <= LONGEST_UNROLLED_AXIS && !(nest->ordered & variable->variables) &&
         nest->nodes.count * mr_extent(variable) <= MOST_NODES_UNROLLED;
}

// Short minor axes, such as the 3 of a point, are unrolled so that the next axis fills the lanes.
static void unroll_minor_axes(mr_graph *graph, mr_nest *nest, int vector_bytes) {
  mr_nest unrolled = *nest;
  double best_time = -1;
  while (unrolled.loops.count > 1 &&
         can_unroll(&unrolled, unrolled.loops.items[unrolled.loops.count - 1])) {
    if (best_time < 0) best_time = choose_vector_axis(graph, nest, vector_bytes).time;
    unrolled = mr_nest_unroll(graph, &unrolled, unrolled.loops.items[unrolled.loops.count - 1]);
    double time = choose_vector_axis(graph, &unrolled, vector_bytes).time;
    if (time >= best_time) continue;
    best_time = time;
    *nest = unrolled;
  }
}

// Appends the nest, or the pieces that blocking makes of it, with their vectors planned.
static void append_vectorized(mr_loops *loops, mr_nest *nest, int vector_bytes) {
  mr_graph *graph = loops->graph;
  int lanes = native_lanes(nest, vector_bytes);
  double time = choose_vector_axis(graph, nest, vector_bytes).time;
  int first = loops->nests.count;
  if (!mr_block_nest(graph, nest, lanes, &loops->nests)) {
    MR_PUSH(graph->arena, &loops->nests, *nest);
    loops->time += time;
    return;
  }
  loops->time += time / 2;
  mr_nest *blocked = &loops->nests.items[loops->nests.count - 1];
  mr_estimate_nest(graph, blocked, blocked->vector.variable, lanes);
  for (mr_nest *rest = &loops->nests.items[first]; rest < blocked; rest++)
    choose_vector_axis(graph, rest, vector_bytes);
}

static int64_t iterations(const mr_nest *nest, const mr_node *variable) {
  return mr_extent(variable) / (variable == nest->vector.variable ? nest->vector.lanes : 1);
}

// The outermost loop that divides evenly enough, or else the longest.
static void choose_parallel_axis(mr_nest *nest) {
  enum { ENOUGH_ITERATIONS = 8 };
  int64_t most = 1;
  for (int i = 0; i < nest->loops.count && most < ENOUGH_ITERATIONS; i++) {
    mr_node *variable = nest->loops.items[i];
    if ((nest->ordered | nest->conflicting) & variable->variables) continue;
    if (iterations(nest, variable) <= most) continue;
    nest->parallel = variable;
    most = iterations(nest, variable);
  }
}

// Updates of whole rows are shared out by the row that they go to. Each task then looks at all the
// indices, but every element still gets its updates in order.
static bool suits_sharing_by_key(const mr_nest *nest) {
  enum { SHORTEST_ROW = 16, FEWEST_KEYS = 16 };
  const mr_node *key = nest->writes.count == 1 ? nest->writes.items[0].key : NULL;
  if (!key || !nest->conflicting || key->greatest < FEWEST_KEYS) return false;
  if (nest->vector.variable && (nest->vector.variable->variables & key->variables)) return false;
  int64_t row_length = 1;
  for (int i = nest->loops.count - 1; i >= 0 && !(nest->loops.items[i]->variables & key->variables);
       i--) {
    row_length *= mr_extent(nest->loops.items[i]);
  }
  // An outer loop that is free of conflicts is shared at no cost.
  return row_length >= SHORTEST_ROW &&
         (nest->parallel != nest->loops.items[0] || iterations(nest, nest->parallel) < 8);
}

// What loads wait beyond their instructions, where they run through more than the first cache.
static double streaming_time(const mr_loops *loops) {
  enum { CACHED_BYTES = 64 << 10, BYTES_PER_TIME = 16 };
  double time = 0;
  for (int i = 0; i < loops->nests.count; i++) {
    const mr_node_list *nodes = &loops->nests.items[i].nodes;
    double extents[MR_VARIABLE_LIMIT] = {0};
    double most_bytes = 0;
    for (int j = 0; j < nodes->count; j++) {
      const mr_node *node = nodes->items[j];
      if (node->kind == MR_NODE_VARIABLE) extents[node->bits] = (double)mr_extent(node);
      if (node->kind != MR_NODE_LOAD) continue;
      double bytes = mr_traits(node->type)->size;
      for (uint64_t rest = node->variables & ~MR_PARAMETER_BIT; rest; rest &= rest - 1)
        bytes *= extents[__builtin_ctzll(rest)];
      if (bytes > most_bytes) most_bytes = bytes;
    }
    if (most_bytes > CACHED_BYTES) time += most_bytes / BYTES_PER_TIME;
  }
  return time;
}

void mr_schedule_loops(mr_loops *loops, int vector_bytes) {
  mr_graph *graph = loops->graph;
  mr_nest_list pieces = {0};
  for (int i = 0; i < loops->nests.count; i++) {
    mr_nest nest = loops->nests.items[i];
    mr_split_variables(graph, &nest);
    unroll_minor_axes(graph, &nest, vector_bytes);
    mr_cut_nest(graph, &nest, &pieces);
  }
  *loops = (mr_loops){.graph = graph};
  for (int i = 0; i < pieces.count; i++) {
    if (pieces.count > 1) unroll_minor_axes(graph, &pieces.items[i], vector_bytes);
    append_vectorized(loops, &pieces.items[i], vector_bytes);
  }

  int64_t most_iterations = 1;
  for (mr_nest *nest = loops->nests.items; nest < loops->nests.items + loops->nests.count; nest++) {
    loops->size += 20 + 3 * nest->nodes.count;
    choose_parallel_axis(nest);
    if (loops->nests.count == 1 && loops->time > 4 * TIME_PER_TASK && suits_sharing_by_key(nest)) {
      nest->parallel = NULL;
      nest->is_shared_by_key = true;
      most_iterations = 8;
    }
    loops->repeats_work |= nest->is_shared_by_key || (nest->parallel && nest->conflicting &&
                                                      nest->parallel != nest->loops.items[0]);
    if (nest->parallel) most_iterations = mr_max(most_iterations, iterations(nest, nest->parallel));
  }
  double worthwhile = (loops->time + streaming_time(loops)) / TIME_PER_TASK;
  loops->most_tasks = worthwhile < (double)most_iterations ? (int64_t)worthwhile : most_iterations;
  if (loops->most_tasks > 1) return;
  loops->most_tasks = 1;
  for (int i = 0; i < loops->nests.count; i++) loops->nests.items[i].parallel = NULL;
}

bool mr_schedule_tile(mr_loops *loops, int vector_bytes, int most_lanes) {
  mr_nest *nest = &loops->nests.items[0];
  if (loops->nests.count != 1 || nest->loops.count != 2) return false;
  mr_node *columns = nest->loops.items[1];
  for (int i = 0; i < nest->nodes.count; i++) {
    const mr_node *node = nest->nodes.items[i];
    int64_t stride = 0;
    if (node->kind == MR_NODE_REDUCE) return false;
    if (node->kind != MR_NODE_LOAD) continue;
    if (!mr_index_stride(node->operands[0], columns, &stride) || stride < 0 || stride > 2)
      return false;
  }
  if (mr_nest_is_irregular_in(nest, columns)) return false;
  int64_t lanes =
      mr_min(mr_min(2 * native_lanes(nest, vector_bytes), most_lanes), mr_extent(columns));
  nest->vector = (mr_vector_plan){columns, (int)lanes};
  loops->size = 20 + 3 * nest->nodes.count;
  loops->most_tasks = 1;
  return true;
}

uint64_t mr_loops_hash(const mr_loops *loops) {
  uint64_t hash = (uint64_t)loops->most_tasks;
  for (int i = 0; i < loops->nests.count; i++) {
    hash = mr_hash_combine(hash, mr_nest_hash(&loops->nests.items[i]));
  }
  return hash;
}
