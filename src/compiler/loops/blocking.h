// Register and cache blocking, for nests that transpose or that multiply small matrices.
#ifndef MESHRUN_COMPILER_LOOPS_BLOCKING_H
#define MESHRUN_COMPILER_LOOPS_BLOCKING_H

#include "compiler/loops/nest.h"

// Appends nests that do the work of `nest`, whose vector axis and reductions have been planned for
// vectors of `lanes`. The blocked nest is the last. Returns false, appending nothing, if blocking
// would not help.
bool mr_block_nest(mr_graph *graph, const mr_nest *nest, int lanes, mr_nest_list *pieces);

#endif
