// Halo exchange: giving each tile a run of an axis that reaches beyond its own elements.
#ifndef MESHRUN_COMPILER_SPMD_PARTITION_HALO_H
#define MESHRUN_COMPILER_SPMD_PARTITION_HALO_H

#include "compiler/spmd/partition/devices.h"

typedef struct mr_halo {
  int axis;
  mr_split split;
  bool is_whole;          // Every device has the whole axis already.
  int64_t size;           // The elements of the axis that count.
  const int64_t *starts;  // For each tile. They may lie outside the axis.
  int64_t length;
  int64_t gap;     // `starts` and `length` count this many fills between any two elements.
  mr_value *fill;  // What lies outside the axis. NULL if that may be anything.
} mr_halo;

// `known` remembers exchanges, so that equal ones are made once.
mr_value *mr_build_halo(const mr_spmd_builder *builder, mr_map *known, mr_value *shard,
                        const mr_halo *halo);

#endif
