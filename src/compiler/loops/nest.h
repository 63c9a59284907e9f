// Loop nests: loops over variables around stores of scalar expressions. Every load is in bounds
// for all values of the variables, so any node may be computed early.
#ifndef MESHRUN_COMPILER_LOOPS_NEST_H
#define MESHRUN_COMPILER_LOOPS_NEST_H

#include "base/map.h"
#include "compiler/loops/index.h"

#define MR_PARAMETER_BIT ((uint64_t)1 << MR_VARIABLE_LIMIT)

// Item `index` of buffer number `buffer` (kept in `bits`), which holds `size` items (`greatest`).
mr_node *mr_node_load(mr_graph *graph, mr_element_type type, int buffer, int64_t size,
                      mr_node *index);

// An input of a reduction's step or of a combiner. `bits` is its number.
mr_node *mr_node_parameter(mr_graph *graph, mr_element_type type, int number);

typedef enum mr_reduce_order {
  MR_IN_ORDER,
  MR_ANY_ORDER,
  // The last accumulator is a position, as in argmax. Partial results merge lowest position first.
  MR_BY_POSITION,
} mr_reduce_order;

// A loop of its own inside an expression. With n accumulators:
typedef struct mr_reduction {
  mr_reduce_order order;
  int variable_count;
  int count;
  mr_node *const *variables;  // Outermost first.
  mr_node *const *initial;    // Unless it runs in order, each partial result starts from these.
  mr_node *const *step;   // The next accumulators, from the current ones as parameters 0 to n - 1.
  mr_node *const *merge;  // Two partial results, as parameters 0 to 2n - 1, made one.
} mr_reduction;

mr_node *mr_node_reduce(mr_graph *graph, const mr_reduction *reduction);
mr_reduction mr_node_reduction(const mr_node *reduce);

// Accumulator `number` (kept in `bits`) of a finished reduction.
mr_node *mr_node_result(mr_graph *graph, mr_node *reduce, int number);

typedef struct mr_store {
  int buffer;
  mr_node *index;
  mr_node *value;
  // NULL, or what to store in place of `value`. With n stores in the write, parameters 0 to n - 1
  // are what memory holds at their indices, and the next n are their values.
  mr_node *combined;
} mr_store;

typedef struct mr_store_set {
  mr_node *condition;
  mr_store *stores;
  int count;
  // NULL, or an index such that iterations with different values of it never write to one place.
  mr_node *key;
} mr_store_set;

// How a loop or a reduction runs.
typedef struct mr_vector_plan {
  mr_node *variable;  // The one that is spread over lanes, or NULL.
  int lanes;
  int copies;  // Of a reduction without such a variable: partial results that hide latency.
} mr_vector_plan;

typedef MR_LIST(mr_node *) mr_node_list;

// One iteration computes all its values, and then does its writes in order.
typedef struct mr_nest {
  mr_node_list loops;  // Outermost first.
  MR_LIST(mr_store_set) writes;
  uint64_t ordered;      // Variables whose iterations read what earlier ones wrote.
  uint64_t conflicting;  // Variables whose iterations may write to the same place.
  // The schedule.
  mr_vector_plan vector;
  mr_node *parallel;       // The variable whose loop is shared among tasks, or NULL.
  bool is_shared_by_key;   // Or each task runs all the loops, for its share of the keys.
  mr_map reduction_plans;  // From a reduce node to its mr_vector_plan.
  mr_node_list nodes;      // All that the writes need, operands first.
} mr_nest;

typedef MR_LIST(mr_nest) mr_nest_list;

// Fills in `nest->nodes`.
void mr_nest_collect(mr_graph *graph, mr_nest *nest);

// Appends the nodes that the nest's writes use directly.
void mr_nest_roots(mr_arena *arena, const mr_nest *nest, mr_node_list *roots);

// A copy with `index` in the place of a loop's or a reduction's variable, simplified anew. The
// variables in `index` take over its loop, the one with the larger step outside.
mr_nest mr_nest_substitute(mr_graph *graph, const mr_nest *nest, mr_node *variable, mr_node *index);

// A copy in which `variable` runs only from `begin` up to `end`. It keeps its number.
mr_nest mr_nest_restrict(mr_graph *graph, const mr_nest *nest, mr_node *variable, int64_t begin,
                         int64_t end);

// A copy without the loop over `variable`, which does the writes of all its iterations.
mr_nest mr_nest_unroll(mr_graph *graph, const mr_nest *nest, mr_node *variable);

// A copy in which `variable` is factor * outer + inner, or false if no variable is left for that.
// The inner variable keeps the number.
bool mr_nest_split(mr_graph *graph, const mr_nest *nest, mr_node *variable, int64_t factor,
                   mr_nest *out_nest);

// The position of a variable among the nest's loops, or -1.
int mr_nest_find_loop(const mr_nest *nest, const mr_node *variable);

double mr_nest_iterations(const mr_nest *nest);

// Equal for nests that compute the same.
uint64_t mr_nest_hash(const mr_nest *nest);

#endif
