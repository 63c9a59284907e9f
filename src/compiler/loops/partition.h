// Reshapes a nest's iteration space until its indices are plain strides.
#ifndef MESHRUN_COMPILER_LOOPS_PARTITION_H
#define MESHRUN_COMPILER_LOOPS_PARTITION_H

#include "compiler/loops/nest.h"

// Splits variables that are divided by constants. A nest starts with one flat loop, so this gives
// it the fewest loops that its accesses allow.
void mr_split_variables(mr_graph *graph, mr_nest *nest);

// Appends nests that together do the work of `nest`, cut where the bounds checks of pads and
// concatenations change their outcome, so that those fold away. The pieces are limited in number.
void mr_cut_nest(mr_graph *graph, const mr_nest *nest, mr_nest_list *pieces);

// Whether a bounds check or a division depends on `variable`.
bool mr_nest_is_irregular_in(const mr_nest *nest, const mr_node *variable);

#endif
