// Groups of devices, and reading those that an op spells as axes of a mesh.
#ifndef MESHRUN_COMPILER_PASSES_COLLECTIVES_MESH_GROUPS_H
#define MESHRUN_COMPILER_PASSES_COLLECTIVES_MESH_GROUPS_H

#include "ir/module.h"

typedef MR_LIST(int) mr_device_group;

typedef struct mr_device_groups {
  MR_LIST(mr_device_group) list;
  int largest;  // The size of the largest.
} mr_device_groups;

// Appends the groups of ids that a #stablehlo.replica_group_mesh_axes stands for.
mr_status mr_groups_from_mesh_axes(const mr_module *module, const mr_op *op,
                                   const mr_attribute *spelled, mr_device_groups *groups);

#endif
