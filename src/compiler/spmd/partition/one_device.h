// Ops that one device runs for all, such as a callback on whole arrays.
#ifndef MESHRUN_COMPILER_SPMD_PARTITION_ONE_DEVICE_H
#define MESHRUN_COMPILER_SPMD_PARTITION_ONE_DEVICE_H

#include "compiler/spmd/partition/local_op.h"

// If the op is of that kind, puts the local op that was just built into a branch that only its
// device takes, and has that device send the results to the others.
void mr_confine_to_device(mr_local_op *op, bool is_in_manual_region);

#endif
