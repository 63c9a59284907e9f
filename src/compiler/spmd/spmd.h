// Sharding propagation, and partitioning into one program that every device runs on its shards.
//
// Both take a canonical module with static shapes, and need a guard. They read shardings from
// Shardy's attributes and ops and from `mhlo.sharding`. The device ids of a mesh are partition ids:
// they count from 0 within the devices that the module runs on.
#ifndef MESHRUN_COMPILER_SPMD_SPMD_H
#define MESHRUN_COMPILER_SPMD_SPMD_H

#include "ir/module.h"
#include "sharding/sharding.h"

typedef struct mr_spmd_options {
  int partition_count;
  // The mesh in which inferred shardings are spelled. NULL takes the first that is used.
  const mr_mesh *mesh;
  // Each list is NULL or has an entry for each argument or result. An entry that is not NULL takes
  // the place of what the entry function states.
  const mr_sharding *const *argument_shardings;
  const mr_sharding *const *result_shardings;
  // An argument or result for which nothing is stated is replicated, rather than inferred.
  bool replicates_arguments;
  bool replicates_results;
} mr_spmd_options;

// A stated sharding with no open dimension comes back as it was, and any other with all its
// dimensions closed. Inferred axes divide their dimensions evenly. Memory kinds are filled in from
// `mhlo.memory_kind`. Every mesh has `partition_count` devices, or is a single device.
typedef struct mr_spmd_signature {
  mr_shardings arguments;
  mr_shardings results;
} mr_spmd_signature;

// Leaves `module` as it was. What it returns lives in `arena`.
mr_status mr_propagate_shardings(mr_arena *arena, const mr_module *module,
                                 const mr_spmd_options *options, mr_spmd_signature *out_signature);

typedef struct mr_spmd_collective {
  mr_opcode opcode;
  int group_size;
  int64_t bytes;  // Of its results, on one device, each time it runs.
  bool is_in_loop;
  const char *types;   // Of its results.
  const char *source;  // The place in the user's code, or "".
} mr_spmd_collective;

// An op that ran on whole operands because it could not be split as they were.
typedef struct mr_spmd_fallback {
  const char *op;  // With the target, for a custom call.
  const char *source;
} mr_spmd_fallback;

// A result that is an argument plus a term which the devices compute in parts. If both were sharded
// as here, unreduced, the term would need no collective.
typedef struct mr_spmd_running_sum {
  int argument;
  int result;
  const mr_sharding *sharding;
} mr_spmd_running_sum;

typedef struct mr_spmd_report {
  mr_spmd_signature signature;
  MR_LIST(mr_spmd_collective) collectives;  // In program order, the program's own among them.
  MR_LIST(mr_spmd_fallback) fallbacks;
  MR_LIST(mr_spmd_running_sum) running_sums;
} mr_spmd_report;

// Propagates, and rewrites the entry function to take and return shards (mr_shard_shape). It leaves
// a canonical module that states no sharding, and in which devices differ by partition_id alone.
//
// The collectives that it adds are all_reduce, all_gather and reduce_scatter, with a channel and
// use_global_device_ids; and all_to_all, collective_permute and collective_broadcast, with a
// channel and so with partition ids. An all_reduce may have several operands.
//
// Every device passes an array for a single-device argument, but only that device's is read. All
// return a single-device result. The report lives in `arena`.
mr_status mr_partition(mr_arena *arena, mr_module *module, const mr_spmd_options *options,
                       mr_spmd_report *out_report);

#endif
