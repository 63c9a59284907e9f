// Fills in the open axes of every slot from those that are stated.
#ifndef MESHRUN_COMPILER_SPMD_PROPAGATION_PROPAGATE_H
#define MESHRUN_COMPILER_SPMD_PROPAGATION_PROPAGATE_H

#include "compiler/spmd/propagation/slots.h"

// Also makes the rule of each op.
mr_status mr_propagate_slots(mr_tiling_slots *slots);

#endif
