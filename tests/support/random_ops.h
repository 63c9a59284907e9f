// Each of these adds one random op of its kind to a program, and offers its results.
#ifndef MESHRUN_TESTS_SUPPORT_RANDOM_OPS_H
#define MESHRUN_TESTS_SUPPORT_RANDOM_OPS_H

#include "support/random_values.h"

void mr_add_elementwise(mr_generator *state);
void mr_add_index_map(mr_generator *state);
void mr_add_gather(mr_generator *state);
void mr_add_scatter(mr_generator *state);
void mr_add_reduction(mr_generator *state);
void mr_add_select_and_scatter(mr_generator *state);
void mr_add_sort(mr_generator *state);
void mr_add_dot(mr_generator *state);
void mr_add_convolution(mr_generator *state);

// Reads a part of some value, with the i32 `position` as one start.
void mr_add_slice_at(mr_generator *state, mr_value *position);

// A maximum or minimum over floats with NaNs or infinities among them. Only a result may be one.
mr_value *mr_random_extreme(mr_generator *state);

// Gives `operand` with a part overwritten. `position` is an i32 to use as one start, or NULL.
mr_value *mr_random_update(mr_generator *state, mr_value *operand, mr_value *position);

// A combiner for which the order of `count` terms does not matter. May tame the operand, and
// gives the bound of the result.
mr_opcode mr_draw_combiner(mr_generator *state, mr_value **operand, int64_t count,
                           double *out_bound);

#endif
