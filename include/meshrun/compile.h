// Turning a program into an executable. These functions are not in libmeshrun_rt.
#ifndef MESHRUN_COMPILE_H
#define MESHRUN_COMPILE_H

#include "meshrun/types.h"

typedef enum mr_partitioner { MR_PARTITIONER_SHARDY, MR_PARTITIONER_GSPMD } mr_partitioner;

// LLVM IR as text or bitcode, such as `clang -emit-llvm` writes.
typedef struct mr_llvm_module {
  const char *name;  // For messages. Or NULL.
  const void *data;
  size_t size;
} mr_llvm_module;

typedef struct mr_compile_options {
  size_t size;
  // The devices in order, a replica's partitions together. By default the client's first ones.
  const int *device_ids;
  int device_count;
  int replica_count;  // By default, what the program states.
  int partition_count;
  // Only recorded: on every back end, one partitioner reads the annotations of both.
  mr_partitioner partitioner;
  // Whether the partitioner may choose the sharding of an argument or result that states none.
  // A list has one flag for each, or one for all.
  const bool *propagate_to_arguments;
  const bool *propagate_to_results;
  int propagate_to_argument_count;
  int propagate_to_result_count;
  // Arguments to donate, beside those that the program marks.
  const int *donated_arguments;
  int donated_argument_count;
  bool is_portable;  // For one device, which each call chooses.
  bool skips_cache;
  const char *shapes;                   // Binds the symbolic dimensions now, such as "b=8,n=3".
  const mr_array_type *argument_types;  // Binds them by example instead.
  size_t argument_type_count;
  const char *cuda_directory;
  // Settings of the back end. The CPU has two bools. Without "keep_subnormals", a program reads and
  // writes subnormal numbers as zero, as under XLA. With "omit_probes", profiles show no kernels.
  const mr_option *overrides;
  size_t override_count;
  const char *dump_directory;  // Gets the program as text at each stage. It skips the cache.
  const char *origin;          // Where the caller is, such as "train.py:12". For people to read.
  // Cuts the program into a pipeline (pipeline.h). The meshes then name the devices.
  const struct mr_pipeline_config *pipeline;
  const struct mr_scoped_overrides *scoped_overrides;  // For a pipeline, as are bindings (plan.h).
  size_t scoped_override_count;
  const struct mr_binding *bindings;  // When they are read back, their executables are NULL.
  size_t binding_count;
  // On the CPU, their functions serve the custom calls and callbacks of the same names, and become
  // a part of the executable. docs/extending.md has the signatures.
  const mr_llvm_module *llvm_modules;
  size_t llvm_module_count;
} mr_compile_options;

// Blocks. A program with symbolic shapes is compiled at the first call with each shape, unless
// the options bind them. On a compile-only client the executable is not loaded.
MR_API mr_status mr_compile(mr_client *client, const mr_program *program,
                            const mr_compile_options *options, mr_executable **out_executable);

// Reads a program and compiles it. A saved executable is loaded as it is.
MR_API mr_status mr_compile_file(mr_client *client, const char *path,
                                 const mr_compile_options *options, mr_executable **out_executable);

// Passes one of LLVM's own options, such as "-inline-threshold=500". It holds for the whole
// process from then on, and no other thread may be compiling meanwhile.
MR_API mr_status mr_set_llvm_option(const char *option);

// Opens the libraries that compiling needs, which the first compile would otherwise do.
MR_API mr_status mr_client_prepare_compiler(mr_client *client);

#endif
