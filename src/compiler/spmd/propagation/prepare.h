// Brings a canonical module into the form that propagation reads.
//
// In the entry function, a sharding is then stated only by the signature, by
// sdy.sharding_constraint and by sdy.manual_computation. The other ops of Shardy that remain are
// sdy.sharding_group and sdy.propagation_barrier. Older manual regions begin and end at the two
// custom calls below.
#ifndef MESHRUN_COMPILER_SPMD_PROPAGATION_PREPARE_H
#define MESHRUN_COMPILER_SPMD_PROPAGATION_PREPARE_H

#include "ir/module.h"
#include "sharding/sharding.h"

#define MR_SHARDING_CONSTRAINT "sdy.sharding_constraint"
#define MR_SHARDING_GROUP "sdy.sharding_group"
#define MR_PROPAGATION_BARRIER "sdy.propagation_barrier"
#define MR_MANUAL_COMPUTATION "sdy.manual_computation"
#define MR_FULL_TO_SHARD "SPMDFullToShardShape"
#define MR_SHARD_TO_FULL "SPMDShardToFullShape"

// The attribute of an op that only this device runs, such as a print.
#define MR_ONLY_DEVICE "meshrun.only_device"

mr_status mr_prepare_for_sharding(mr_arena *scratch, mr_module *module, mr_meshes meshes);

#endif
