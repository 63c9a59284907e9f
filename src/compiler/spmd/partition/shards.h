// The shards that stand for each value of the whole program, in each tiling that has been needed.
#ifndef MESHRUN_COMPILER_SPMD_PARTITION_SHARDS_H
#define MESHRUN_COMPILER_SPMD_PARTITION_SHARDS_H

#include "compiler/spmd/partition/devices.h"
#include "compiler/spmd/propagation/slots.h"

typedef struct mr_shard_version {
  mr_value *shard;
  mr_tiling tiling;
  struct mr_shard_version *next;
} mr_shard_version;

typedef struct mr_partitioner {
  mr_spmd_builder builder;
  const mr_tiling_slots *slots;
  mr_shard_version **versions;  // By value id. The first is the one that was computed.
  mr_map halos;
} mr_partitioner;

void mr_define_shard(mr_partitioner *partitioner, const mr_value *value, mr_value *shard,
                     const mr_tiling *tiling);

// Reshards from the nearest version, beside that version, unless there is one with this tiling.
mr_value *mr_fetch_shard(mr_partitioner *partitioner, const mr_value *value,
                         const mr_tiling *tiling);
double mr_fetch_cost(const mr_partitioner *partitioner, const mr_value *value,
                     const mr_tiling *tiling);

static inline const mr_tiling *mr_computed_tiling(const mr_partitioner *partitioner,
                                                  const mr_value *value) {
  return &partitioner->versions[value->id]->tiling;
}

// Whether a value is partial, and may reach its user so. One with several users is combined first,
// once, unless it was stated to be unreduced.
bool mr_may_stay_partial(const mr_partitioner *partitioner, const mr_value *value);

#endif
