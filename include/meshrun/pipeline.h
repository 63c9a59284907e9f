// Cutting a program into a pipeline across meshes. docs/pipelines.md explains the terms.
// These functions are not in libmeshrun_rt.
#ifndef MESHRUN_PIPELINE_H
#define MESHRUN_PIPELINE_H

#include "meshrun/types.h"

// A stage or call counter that is absent.
#define MR_UNNUMBERED (-1)

// Fragments.

typedef struct mr_origin {
  const char *name;
  int transpose_count;  // 0 for the forward pass and 1 for the backward pass.
} mr_origin;

typedef enum mr_split {
  MR_SPLIT_NONE,
  MR_SPLIT_KEEP_TRANSFERRED,  // The part of a backward fragment that another mesh waits for.
  MR_SPLIT_DROP_TRANSFERRED,  // The rest.
} mr_split;

// What identifies a fragment, in a listing and in a rule.
typedef struct mr_fragment_info {
  const char *mesh;
  const mr_origin *origins;  // Listed by name. A fragment of unnamed ops has none.
  int origin_count;
  int stage;
  int call_counter;
  mr_split split;
  bool is_remat;  // It repeats a forward fragment. Rules ignore this.
} mr_fragment_info;

// The configuration.

typedef struct mr_pipeline_axis {
  const char *name;
  int size;
} mr_pipeline_axis;

typedef struct mr_pipeline_mesh {
  const char *name;
  const mr_pipeline_axis *axes;
  int axis_count;
  const int *device_ids;  // In row-major order. NULL takes those after the meshes before it.
  int device_count;
} mr_pipeline_mesh;

// Here and for inputs and outputs, "m0#pinned_host" names a kind of memory of the mesh "m0".
typedef struct mr_name_assignment {
  const char *name;
  const char *mesh;
  int stage;
} mr_name_assignment;

typedef struct mr_fragment_list {
  const mr_fragment_info *items;
  int count;
} mr_fragment_list;

typedef struct mr_merge_rule {
  mr_fragment_list sources;
  mr_fragment_info target;
} mr_merge_rule;

typedef struct mr_pipeline_config {
  size_t size;
  const mr_pipeline_mesh *meshes;  // In the order of the pipeline.
  const mr_name_assignment *assignments;
  // Each list is empty, or has a mesh name or NULL for every argument or result.
  const char *const *input_meshes;
  const char *const *output_meshes;
  const int *donated_arguments;
  const char *schedule;      // By default "GPipe".
  const mr_option *options;  // Bools such as "infer_transfers".
  const mr_merge_rule *merge_rules;
  const mr_fragment_list *schedule_rules;  // Each is an order to keep on one mesh.
  int mesh_count;
  int assignment_count;
  int input_mesh_count;
  int output_mesh_count;
  int donated_argument_count;
  int option_count;
  int merge_rule_count;
  int schedule_rule_count;
  // If not zero, a program without marks is cut into this many stages of equal cost. Without
  // meshes, each stage gets one device.
  int64_t automatic_stage_count;
} mr_pipeline_config;

// Reads a configuration from JSON, or from the text "auto:N". `allocator` may be NULL.
MR_API mr_status mr_pipeline_config_read(const char *text, size_t size,
                                         const mr_allocator *allocator,
                                         mr_pipeline_config **out_config);

// The same from a file. "auto:N" stands for itself.
MR_API mr_status mr_pipeline_config_read_file(const char *path, const mr_allocator *allocator,
                                              mr_pipeline_config **out_config);

// For what the two above made. Accepts NULL.
MR_API void mr_pipeline_config_destroy(mr_pipeline_config *config);

// The three phases. Each makes a new program in Shardy's mpmd dialect, which can be printed, read
// back and handed to a later phase or to the compiler. Each first runs the earlier phases that
// `program` has not been through. A program that has meshes of its own needs no `config`.

// Gives every op a mesh, and groups the ops into fragments with transfers between them.
MR_API mr_status mr_pipeline_import(const mr_program *program, const mr_pipeline_config *config,
                                    mr_program **out_program);

// Orders the fragments by the schedule and its rules, applies merge rules and rematerialises.
MR_API mr_status mr_pipeline_optimize(const mr_program *program, const mr_pipeline_config *config,
                                      mr_program **out_program);

// Propagates shardings, and settles the transfers, inputs and outputs.
MR_API mr_status mr_pipeline_partition(const mr_program *program, const mr_pipeline_config *config,
                                       mr_program **out_program);

// Where an input or output lives.
typedef struct mr_pipeline_port {
  const char *mesh;
  const char *sharding;  // In Shardy's text, with its mesh inline. NULL before the last phase.
  const char *const *unreduced_axes;
  int unreduced_axis_count;
  const char *memory_kind;  // NULL for the device's own memory.
  bool is_donated;
} mr_pipeline_port;

typedef struct mr_pipeline_listing {
  size_t size;
  mr_fragment_list fragments;  // Each mesh's are in their running order.
  const mr_pipeline_port *inputs;
  const mr_pipeline_port *outputs;
  int input_count;
  int output_count;
  int64_t transfer_count;  // Of arrays copied from one mesh to another.
} mr_pipeline_listing;

// Lists a program that one of the phases made. Rules name fragments as they are after the import.
MR_API mr_status mr_pipeline_list(const mr_program *program, mr_pipeline_listing **out_listing);

// Accepts NULL.
MR_API void mr_pipeline_listing_destroy(mr_pipeline_listing *listing);

#endif
