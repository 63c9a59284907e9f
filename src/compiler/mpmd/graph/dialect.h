// The types and attributes of Shardy's mpmd dialect, which the IR keeps as text. Needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_GRAPH_DIALECT_H
#define MESHRUN_COMPILER_MPMD_GRAPH_DIALECT_H

#include "compiler/mpmd/graph/settings.h"
#include "ir/module.h"

#define MR_PHASE_ATTRIBUTE "meshrun.phase"
#define MR_DEVICES_ATTRIBUTE "meshrun.device_ids"

bool mr_op_is_named(const mr_op *op, const char *name);
bool mr_op_is_mpmd(const mr_op *op);
bool mr_module_uses_mpmd(const mr_module *module);

// The last phase that a printed module has been through.
mr_pipeline_phase mr_read_phase(const mr_module *module);
const char *mr_phase_name(mr_pipeline_phase phase);

typedef struct mr_mesh_tensor {
  const mr_type *type;
  const char *mesh;      // NULL for a plain type, like the rest.
  const char *sharding;  // Its text.
  const char *memory_kind;
} mr_mesh_tensor;

// Takes any type. `cache` starts zeroed.
mr_status mr_read_mesh_tensor(mr_arena *arena, mr_map *cache, const mr_type *type,
                              const mr_mesh_tensor **out_tensor);

mr_status mr_read_origin(mr_arena *arena, const mr_attribute *attribute, mr_origin *out_origin);
const mr_attribute *mr_origin_attribute(mr_arena *arena, mr_origin origin);

// The meshes that the entry function states, if any, as a configuration.
mr_status mr_read_topology(mr_arena *arena, const mr_function *entry,
                           mr_pipeline_config *out_config);

// The meshes that the module's shardings may name: its sdy.mesh ops, and then the pipeline's.
mr_status mr_read_sharding_meshes(mr_arena *arena, const mr_module *module,
                                  const mr_pipeline_settings *settings, mr_meshes *out_meshes);

// The same layout on another mesh, closed. Axes go by name, or by position between meshes of one
// shape, and those that `mesh` lacks are dropped. NULL if the sharding says nothing.
const mr_sharding *mr_sharding_on_mesh(mr_arena *arena, const mr_sharding *sharding,
                                       const mr_mesh *mesh, int rank);

#endif
