// Index arithmetic, kept in a canonical form with known bounds, so that chains of reshapes,
// transposes and slices collapse to plain strides and bounds checks fold away.
//
// An index is a constant, an atom, or an affine sum of atoms. An atom is a loop variable, a
// quotient or remainder by a constant, or a clamp.
#ifndef MESHRUN_COMPILER_LOOPS_INDEX_H
#define MESHRUN_COMPILER_LOOPS_INDEX_H

#include "base/shape.h"
#include "compiler/loops/node.h"

// Variables are numbered below this. The last bit of mr_node.variables stands for parameters.
#define MR_VARIABLE_LIMIT 63

mr_node *mr_index_constant(mr_graph *graph, int64_t value);

// Runs from 0 to `extent` - 1. With an extent of 1 it is the constant 0.
mr_node *mr_index_variable(mr_graph *graph, int number, int64_t extent);

static inline int64_t mr_extent(const mr_node *variable) {
  return variable->greatest + 1;
}

mr_node *mr_index_sum(mr_graph *graph, int count, mr_node *const *terms,
                      const int64_t *coefficients, int64_t constant);

// scale * index + offset.
mr_node *mr_index_affine(mr_graph *graph, mr_node *index, int64_t scale, int64_t offset);

// first + scale * second.
mr_node *mr_index_add(mr_graph *graph, mr_node *first, mr_node *second, int64_t scale);

// Both round towards minus infinity. `divisor` is positive.
mr_node *mr_index_quotient(mr_graph *graph, mr_node *index, int64_t divisor);
mr_node *mr_index_modulo(mr_graph *graph, mr_node *index, int64_t divisor);

// `value` is an index or an integer. This is the only way from data to an index.
mr_node *mr_index_clamp(mr_graph *graph, mr_node *value, int64_t least, int64_t greatest);

// Booleans. The second takes an index or an integer.
mr_node *mr_index_nonnegative(mr_graph *graph, mr_node *index);
mr_node *mr_index_within(mr_graph *graph, mr_node *value, int64_t least, int64_t greatest);

// Between an index for each axis and one row-major index.
mr_node *mr_index_flatten(mr_graph *graph, mr_integers shape, mr_node *const *index);
void mr_index_unflatten(mr_graph *graph, mr_integers shape, mr_node *flat, mr_node **out_index);

// Any index, seen as a sum.
typedef struct mr_terms {
  int count;
  mr_node *const *atoms;
  const int64_t *coefficients;
  int64_t constant;
} mr_terms;

// The terms may point to `*index`.
mr_terms mr_index_terms(mr_node *const *index);

// Whether `second` is always the same distance past `first`, and which.
bool mr_index_distance(mr_node *first, mr_node *second, int64_t *out_distance);

// Whether `index` moves by a fixed step as `variable` goes up by one, and by which.
bool mr_index_stride(mr_node *index, const mr_node *variable, int64_t *out_stride);

#endif
