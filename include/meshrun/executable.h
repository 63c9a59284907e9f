// Compiled programs: what they tell about themselves, and saving and loading them.
//
// An executable is loaded, on the devices of a client, or else unloaded: then it can be inspected,
// saved and loaded, but not called. A saved executable holds native code, so trust it as you would
// a shared library.
#ifndef MESHRUN_EXECUTABLE_H
#define MESHRUN_EXECUTABLE_H

#include "meshrun/client.h"
#include "meshrun/compile.h"
#include "meshrun/cost.h"
#include "meshrun/sharding.h"
#include "meshrun/signature.h"

// Calls in flight finish, and their results stay valid.
MR_API void mr_executable_destroy(mr_executable *executable);

// For one device, and the largest where they differ.
typedef struct mr_memory_statistics {
  size_t size;
  int64_t code_bytes;
  int64_t constant_bytes;
  int64_t argument_bytes;
  int64_t result_bytes;
  int64_t aliased_bytes;  // Counted among both the arguments and the results.
  int64_t temporary_bytes;
  int64_t peak_bytes;  // Arguments, results and temporaries, less what is aliased.
} mr_memory_statistics;

// What these return lives as long as the executable.
MR_API const char *mr_executable_name(const mr_executable *executable);
MR_API const mr_signature *mr_executable_signature(const mr_executable *executable);
MR_API const mr_compile_options *mr_executable_compile_options(const mr_executable *executable);
MR_API const char *mr_executable_platform_name(const mr_executable *executable);
MR_API const mr_topology *mr_executable_topology(const mr_executable *executable);

// In hexadecimal. It is the same in every process for the same program, options and target.
MR_API const char *mr_executable_fingerprint(const mr_executable *executable);

// The `origin` of its compile options, or else the name of its program's file.
MR_API const char *mr_executable_origin(const mr_executable *executable);

// The release of meshrun that compiled it.
MR_API const char *mr_executable_release(const mr_executable *executable);

// These are NULL while the shapes are symbolic. The text is the optimised program.
MR_API const mr_memory_statistics *mr_executable_memory(const mr_executable *executable);
MR_API const mr_cost *mr_executable_cost(const mr_executable *executable);
MR_API const char *mr_executable_text(const mr_executable *executable);

// Where a call expects an argument and leaves a result, whether the program stated that or the
// partitioner chose it. NULL past the last one, and while the shapes are symbolic. An array that
// differs between replicas has a manual axis over them.
MR_API const mr_sharding *mr_executable_argument_sharding(const mr_executable *executable,
                                                          int index);
MR_API const mr_sharding *mr_executable_result_sharding(const mr_executable *executable, int index);

typedef struct mr_collective_summary {
  size_t size;
  const char *op;  // Such as "all_reduce".
  int group_size;
  bool is_in_loop;
  int64_t bytes;       // Of its results, on one device, each time it runs.
  const char *types;   // Of its results.
  const char *source;  // The place in the user's code, or empty.
} mr_collective_summary;

// An op that runs on whole operands, because it cannot be split as they are.
typedef struct mr_gathered_op {
  size_t size;
  const char *op;  // With the target, for a custom call.
  const char *source;
} mr_gathered_op;

// Those of a partitioned program, in its order. NULL past the last.
MR_API const mr_collective_summary *mr_executable_collective(const mr_executable *executable,
                                                             int index);
MR_API const mr_gathered_op *mr_executable_gathered_op(const mr_executable *executable, int index);

MR_API bool mr_executable_is_loaded(const mr_executable *executable);
MR_API mr_client *mr_executable_client(const mr_executable *executable);  // NULL if not loaded.

// The devices in the order of the compile options. A device is NULL past the last, or if the
// executable is not loaded. A portable executable gives the one that it runs on by default.
MR_API int mr_executable_device_count(const mr_executable *executable);
MR_API mr_device *mr_executable_device(const mr_executable *executable, int index);

// Calls `release(state)` once the executable is destroyed and its calls have ended.
MR_API mr_status mr_executable_keep_alive(mr_executable *executable, mr_release_function release,
                                          void *state);

// For an executable with symbolic shapes, the one that serves arguments of these types. Calls do
// this by themselves. For any other it checks the types, and gives another reference to destroy.
MR_API mr_status mr_executable_specialize(mr_executable *executable, const mr_array_type *types,
                                          int count, mr_executable **out_executable);

// The same program, options and target always give the same bytes. A file is replaced atomically.
MR_API mr_status mr_executable_serialize(const mr_executable *executable, mr_blob *out_bytes);
MR_API mr_status mr_executable_save(const mr_executable *executable, const char *path);

typedef struct mr_load_options {
  size_t size;
  const int *device_ids;  // In place of those that it was compiled with.
  size_t device_count;
} mr_load_options;

// Both check all the bytes before any code runs, and keep no pointer into them. With no client, or
// a compile-only one, the executable is not loaded.
MR_API mr_status mr_executable_deserialize(mr_client *client, const void *data, size_t size,
                                           const mr_load_options *options,
                                           mr_executable **out_executable);
MR_API mr_status mr_executable_open(mr_client *client, const char *path,
                                    const mr_load_options *options, mr_executable **out_executable);

// Makes a loaded executable from any other, which stays as it was.
MR_API mr_status mr_executable_load(mr_client *client, const mr_executable *executable,
                                    const mr_load_options *options, mr_executable **out_executable);

// MR_OK if `client` could load the executable, and otherwise the reason why not.
MR_API mr_status mr_client_can_load(mr_client *client, const mr_executable *executable);

// The version of the format that this release writes, which is also the newest that it reads.
#define MR_EXECUTABLE_FORMAT_VERSION 1

// The format version in the first 64 bytes of a saved executable, or 0 if they are not of one.
MR_API int mr_executable_format_version(const void *data, size_t size);

#endif
