// Specialises a program with symbolic shapes.
#ifndef MESHRUN_COMPILER_PASSES_REFINE_SHAPES_H
#define MESHRUN_COMPILER_PASSES_REFINE_SHAPES_H

#include "ir/module.h"

// Gives the entry's arguments these static shapes, one for each, and makes every shape in the
// module static. Calls are inlined on the way. A shape that does not fit its argument, or a failed
// shape assertion, is MR_INVALID_ARGUMENT, the latter with the exporter's message. The module is
// of no further use after a failure, so refine a clone. Run it before mr_canonicalize, and after
// binding a platform index. Needs a guard.
mr_status mr_refine_shapes(mr_module *module, int argument_count, const mr_integers *shapes);

#endif
