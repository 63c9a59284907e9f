// The plan of a pipeline: how to steer its compiling, and what it tells before it runs.
// docs/schedules.md explains the terms.
#ifndef MESHRUN_PLAN_H
#define MESHRUN_PLAN_H

#include "meshrun/client.h"
#include "meshrun/executable.h"
#include "meshrun/pipeline.h"

// Settings of the back end for a part of a pipeline. A fragment's win over its mesh's, and those
// over the `overrides` of the compile options.
typedef struct mr_scoped_overrides {
  const char *mesh;  // For all of this mesh's fragments, unless it is NULL.
  // Or else for those with these origins. Its other fields narrow that, unless they are NULL,
  // MR_UNNUMBERED or MR_SPLIT_NONE.
  const mr_fragment_info *fragment;
  const mr_option *overrides;
  size_t override_count;
} mr_scoped_overrides;

// Makes the calls of a function run an executable that was built earlier for the same back end. Its
// code is copied into the pipeline. The function needs no body.
typedef struct mr_binding {
  const char *function;
  const mr_executable *executable;
} mr_binding;

// The step between mr_pipeline_partition and mr_compile, which runs the phases before it if need
// be. The new program is the partitioned one, with each mesh's calls, transfers and frees listed in
// the attribute `meshrun.plan`. It can be printed, read back and compiled. Not in libmeshrun_rt.
MR_API mr_status mr_pipeline_lower(const mr_program *program, const mr_pipeline_config *config,
                                   mr_program **out_program);

// How many devices a client needs for the pipeline, or 0 if the program is none and `config` is
// NULL. Not in libmeshrun_rt.
MR_API mr_status mr_pipeline_count_devices(const mr_program *program,
                                           const mr_pipeline_config *config, int *out_count);

// What one or more equal fragments run. The cost is for the whole mesh, and the memory for each of
// its devices.
typedef struct mr_fragment_program {
  size_t size;
  const char *name;
  const char *text;  // As optimised.
  const mr_cost *cost;
  const mr_memory_statistics *memory;
  const char *bound_function;  // NULL unless it comes from a binding.
  const mr_option *overrides;  // All that it was compiled with.
  size_t override_count;
} mr_fragment_program;

typedef struct mr_planned_fragment {
  size_t size;
  mr_fragment_info info;
  const mr_fragment_program *program;
  // If each fragment took its cost's optimal_seconds, and transfers took no time.
  double start_seconds;
  double end_seconds;
} mr_planned_fragment;

typedef struct mr_planned_mesh {
  size_t size;
  const char *name;
  const int *devices;                           // Indices for mr_executable_device.
  const mr_planned_fragment *const *fragments;  // In their running order.
  const int *transfers_to;                      // For each mesh, the arrays that this sends there.
  int device_count;
  int fragment_count;
  double busy_seconds;
  // The most forward fragments whose values wait for a backward fragment at one time.
  int64_t most_live_activations;
  // For each of its devices, in the device's own memory and in host memory.
  int64_t argument_bytes;
  int64_t result_bytes;
  int64_t peak_bytes;
  int64_t host_argument_bytes;
  int64_t host_result_bytes;
  int64_t host_peak_bytes;
  const char *peak_place;  // The fragment at which the peak is reached, and its source line.
} mr_planned_mesh;

typedef struct mr_pipeline_plan {
  size_t size;
  const mr_planned_mesh *const *meshes;
  const mr_fragment_program *const *programs;
  // The mesh of each argument and result. The signature has their shardings and layouts.
  const int *argument_meshes;
  const int *result_meshes;
  int mesh_count;
  int program_count;
  int64_t transfer_count;  // Of arrays that go from one mesh to another.
  double seconds;          // When the last fragment ends.
  double bubble;           // The meshes' idle time over their busy time.
} mr_pipeline_plan;

// NULL unless the executable is a pipeline with static shapes. It lives as long as the executable.
MR_API const mr_pipeline_plan *mr_executable_plan(const mr_executable *executable);

// What a device's memory limit leaves at the peak of a call. MR_ABSENT if the device has no limit,
// or the executable is not loaded or its shapes are symbolic.
MR_API int64_t mr_executable_least_free_bytes(const mr_executable *executable, int device_index);

// Each mesh's calls, transfers and frees, one a line.
MR_API mr_status mr_executable_print_plan(const mr_executable *executable, mr_blob *out_text);

#endif
