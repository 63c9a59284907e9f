// Which devices an op joins, however it names them. A device is known by its position:
// replica * partition_count + partition.
#ifndef MESHRUN_COMPILER_PASSES_COLLECTIVES_GROUPS_H
#define MESHRUN_COMPILER_PASSES_COLLECTIVES_GROUPS_H

#include "ir/module.h"

typedef struct mr_device_grid {
  int replica_count;
  int partition_count;
  int device_count;
} mr_device_grid;

// As the module states it.
mr_device_grid mr_module_device_grid(const mr_module *module);
void mr_state_device_counts(mr_module *module, int replica_count, int partition_count);

typedef MR_LIST(int) mr_device_group;

typedef struct mr_device_groups {
  MR_LIST(mr_device_group) list;
  int largest;  // The size of the largest.
} mr_device_groups;

// Checks them against the grid and against the op's shapes. Only a broadcast or a rooted reduction
// may leave devices out.
mr_status mr_resolve_groups(const mr_module *module, const mr_op *op, mr_device_groups *out_groups);

// For a permute, send or recv: each position's source, or -1.
mr_status mr_resolve_sources(const mr_module *module, const mr_op *op, int **out_sources);

// 0 if it has none.
int64_t mr_op_channel(const mr_op *op);

#endif
