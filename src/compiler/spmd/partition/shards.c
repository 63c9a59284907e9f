#include "compiler/spmd/partition/shards.h"

#include <math.h>

#include "compiler/spmd/partition/reshard.h"

// Looking further would make a value with very many users cost more than linear time.
#define MAX_VERSIONS_TRIED 16

void mr_define_shard(mr_partitioner *partitioner, const mr_value *value, mr_value *shard,
                     const mr_tiling *tiling) {
  mr_shard_version **end = &partitioner->versions[value->id];
  if (*end) end = &(*end)->next;
  mr_shard_version version = {shard, *tiling, *end};
  *end = mr_arena_copy(partitioner->builder.scratch, &version, sizeof version);
}

bool mr_may_stay_partial(const mr_partitioner *partitioner, const mr_value *value) {
  return mr_computed_tiling(partitioner, value)->unreduced &&
         (mr_value_has_one_use(value) || mr_slot_of(partitioner->slots, value)->tiling.unreduced);
}

static bool must_settle(const mr_partitioner *partitioner, const mr_value *value,
                        const mr_tiling *tiling) {
  const mr_shard_version *computed = partitioner->versions[value->id];
  return computed->tiling.unreduced && !computed->next && !tiling->unreduced &&
         !mr_may_stay_partial(partitioner, value);
}

static const mr_shard_version *find_nearest(const mr_partitioner *partitioner,
                                            const mr_value *value, const mr_tiling *tiling,
                                            double *out_cost) {
  const mr_shard_version *nearest = partitioner->versions[value->id];
  const mr_shard_version *version = nearest;
  *out_cost = INFINITY;
  for (int tries = 0; version && tries < MAX_VERSIONS_TRIED; version = version->next, tries++) {
    bool is_equal = mr_tiling_equal(&version->tiling, tiling);
    double cost = mr_reshard_cost(partitioner->builder.grid, value->type, &version->tiling, tiling);
    if (cost >= *out_cost && !is_equal) continue;
    *out_cost = cost;
    nearest = version;
    if (is_equal) break;
  }
  return nearest;
}

static mr_value *reshard(mr_partitioner *partitioner, const mr_value *value,
                         const mr_tiling *tiling) {
  double cost = 0;
  const mr_shard_version *nearest = find_nearest(partitioner, value, tiling, &cost);
  if (mr_tiling_equal(&nearest->tiling, tiling)) return nearest->shard;
  mr_spmd_builder beside = mr_builder_beside(&partitioner->builder, nearest->shard);
  mr_value *shard =
      mr_build_reshard(&beside, nearest->shard, value->type, &nearest->tiling, tiling);
  mr_define_shard(partitioner, value, shard, tiling);
  return shard;
}

mr_value *mr_fetch_shard(mr_partitioner *partitioner, const mr_value *value,
                         const mr_tiling *tiling) {
  if (must_settle(partitioner, value, tiling)) {
    reshard(partitioner, value, &mr_slot_of(partitioner->slots, value)->tiling);
  }
  return reshard(partitioner, value, tiling);
}

double mr_fetch_cost(const mr_partitioner *partitioner, const mr_value *value,
                     const mr_tiling *tiling) {
  if (must_settle(partitioner, value, tiling)) {
    const mr_tiling *settled = &mr_slot_of(partitioner->slots, value)->tiling;
    return mr_reshard_cost(partitioner->builder.grid, value->type, settled, tiling);
  }
  double cost = 0;
  find_nearest(partitioner, value, tiling, &cost);
  return cost;
}
