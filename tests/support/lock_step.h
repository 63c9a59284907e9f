// Runs a partitioned module in the evaluator, one op at a time on all of its devices.
#ifndef MESHRUN_TESTS_SUPPORT_LOCK_STEP_H
#define MESHRUN_TESTS_SUPPORT_LOCK_STEP_H

#include "compiler/spmd/spmd.h"

// Partitions a module, and runs it on whole arguments whose shards are padded with junk. It fails
// if two devices that should hold the same part of a result do not.
mr_status mr_run_in_lock_step(mr_arena *arena, mr_module *module, int device_count,
                              const mr_attribute *const *arguments,
                              const mr_attribute **out_results, mr_spmd_report *out_report);

#endif
