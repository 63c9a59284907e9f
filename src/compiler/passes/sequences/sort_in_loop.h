// The general path for a sort whose comparator is no scalar expression, such as one with a loop.
#ifndef MESHRUN_COMPILER_PASSES_SEQUENCES_SORT_IN_LOOP_H
#define MESHRUN_COMPILER_PASSES_SEQUENCES_SORT_IN_LOOP_H

#include "ir/builder.h"

// The positions that sort each row stably. `rows` has a tensor for each pair of the comparator's
// arguments.
mr_value *mr_order_in_loop(const mr_builder *builder, const mr_block *comparator,
                           mr_value *const *rows);

#endif
