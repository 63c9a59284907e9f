// A configuration that has been checked, with its names resolved. All of it needs a guard.
#ifndef MESHRUN_COMPILER_MPMD_GRAPH_SETTINGS_H
#define MESHRUN_COMPILER_MPMD_GRAPH_SETTINGS_H

#include "base/list.h"
#include "base/map.h"
#include "meshrun/pipeline.h"
#include "sharding/sharding.h"

typedef struct mr_mpmd_mesh {
  const char *name;
  const mr_mesh *shape;   // Its ids count from 0 within this mesh. Shardings refer to it.
  const int *device_ids;  // The client's device at each position.
} mr_mpmd_mesh;

typedef enum mr_pipeline_phase {
  MR_PHASE_NONE,
  MR_PHASE_IMPORTED,
  MR_PHASE_OPTIMIZED,
  MR_PHASE_PARTITIONED,
} mr_pipeline_phase;

typedef enum mr_pipeline_switch {
  MR_INFER_TRANSFERS,
  MR_INFER_CROSS_MESH_REDUCTIONS,
  MR_FRAGMENT_REMAT,
  MR_SPLIT_BACKWARD_FRAGMENTS,
  MR_MERGE_REMAT_FRAGMENTS,
  MR_ASSUME_HOMOGENEOUS_DEVICES,
  MR_ABSORB_ON_ENTRY_FUNCTION,
  MR_COPY_CONSTANT_CREATION,
  MR_MERGE_TRANSFERS,
  MR_MERGE_AFTER_SCHEDULING,
  MR_FAIL_ON_BACKWARD_DEPENDENCIES,
  MR_PIPELINE_SWITCH_COUNT
} mr_pipeline_switch;

typedef struct mr_mesh_place {
  int mesh;                 // Or -1.
  const char *memory_kind;  // NULL for the device's own memory.
} mr_mesh_place;

typedef struct mr_assigned_name {
  const char *name;
  mr_mesh_place place;
  int stage;
} mr_assigned_name;

typedef struct mr_pipeline_settings {
  mr_pipeline_config config;
  bool has_config;
  bool is_on[MR_PIPELINE_SWITCH_COUNT];
  bool is_stated[MR_PIPELINE_SWITCH_COUNT];
  MR_LIST(mr_mpmd_mesh) meshes;
  mr_map meshes_by_name;
  mr_map names;
} mr_pipeline_settings;

// `own_meshes` has the meshes that serve if `config` is NULL or has none.
mr_status mr_settings_create(mr_arena *arena, const mr_pipeline_config *config,
                             const mr_pipeline_config *own_meshes,
                             mr_pipeline_settings *out_settings);

// Fails, with the list of options, for a name that is none of them.
mr_status mr_find_pipeline_switch(mr_arena *arena, const char *name,
                                  mr_pipeline_switch *out_switch);

// Reads "m0" or "m0#pinned_host". The place points into `text`.
mr_status mr_settings_find_place(mr_arena *arena, const mr_pipeline_settings *settings,
                                 const char *text, mr_mesh_place *out_place);

// NULL if the name is not assigned.
const mr_assigned_name *mr_settings_find_name(const mr_pipeline_settings *settings,
                                              const char *name, size_t length);

// NULL for the spellings of the device's own memory, and any other as it is.
const char *mr_plain_memory_kind(const char *kind);
bool mr_same_memory_kind(const char *a, const char *b);

#endif
