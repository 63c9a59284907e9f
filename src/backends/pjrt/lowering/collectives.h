// Spelling rare collectives in those that every plugin has.
#ifndef MESHRUN_BACKENDS_PJRT_LOWERING_COLLECTIVES_H
#define MESHRUN_BACKENDS_PJRT_LOWERING_COLLECTIVES_H

#include "ir/module.h"

// For a module of replicas. It rewrites broadcasts, rooted reductions, and an all_to_all of several
// operands.
mr_status mr_lower_rare_collectives(mr_module *module);

#endif
