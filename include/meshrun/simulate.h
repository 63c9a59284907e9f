// Predicts the time and the memory of a call on a cluster, from an executable's plan and costs.
// The executable need not be loaded. docs/simulator.md has the model.
#ifndef MESHRUN_SIMULATE_H
#define MESHRUN_SIMULATE_H

#include "meshrun/types.h"

typedef struct mr_link_model {
  double bytes_per_second;  // Out of each device. By default there is no bound.
  double latency_seconds;
} mr_link_model;

typedef struct mr_cluster_model {
  size_t size;
  // What one device sustains, in products and in its own memory. By default 200e9 and 100e9.
  double flops_per_second;
  double bytes_per_second;
  double fragment_seconds;  // Of starting each fragment.
  mr_link_model link;       // Between hosts.
  mr_link_model host_link;  // Within a host. By default the same as `link`.
  size_t devices_per_host;  // Hosts take the device ids in order. By default 1.
} mr_cluster_model;

// For each device of a mesh. The three times add up to that of the call.
typedef struct mr_simulated_mesh {
  size_t size;
  const char *name;
  int64_t device_count;
  double compute_seconds;
  double collective_seconds;
  double idle_seconds;
  double sent_bytes;  // In collectives and transfers.
  int64_t peak_bytes;
  int64_t host_peak_bytes;
} mr_simulated_mesh;

typedef struct mr_simulation {
  size_t size;
  double seconds;
  double utilization;  // The share of that time in which a device is doing products, on average.
  const mr_simulated_mesh *const *meshes;
  int mesh_count;
  int unknown_loop_count;  // Loops whose length depends on the data. Each counts as one step.
} mr_simulation;

// For an executable with static shapes: plain, sharded or a pipeline.
MR_API mr_status mr_simulation_create(const mr_executable *executable,
                                      const mr_cluster_model *model,
                                      mr_simulation **out_simulation);
MR_API void mr_simulation_destroy(mr_simulation *simulation);

#endif
