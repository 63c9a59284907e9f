// Taking a tensor from one tiling to another.
#ifndef MESHRUN_COMPILER_SPMD_PARTITION_RESHARD_H
#define MESHRUN_COMPILER_SPMD_PARTITION_RESHARD_H

#include "compiler/spmd/partition/devices.h"

// `type` is that of the whole tensor.
mr_value *mr_build_reshard(const mr_spmd_builder *builder, mr_value *shard, const mr_type *type,
                           const mr_tiling *from, const mr_tiling *to);

// The bytes that a device receives on the way, and a charge for each collective.
double mr_reshard_cost(const mr_grid *grid, const mr_type *type, const mr_tiling *from,
                       const mr_tiling *to);

#endif
