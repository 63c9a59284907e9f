// Counts what a device's program does, for the simulator.
#ifndef MESHRUN_COMPILER_COUNT_WORK_H
#define MESHRUN_COMPILER_COUNT_WORK_H

#include "ir/module.h"
#include "runtime/device_work.h"

// For the entry of a canonical module that is partitioned. The list lives in `arena`. Needs a
// guard.
mr_device_work mr_count_work(mr_arena *arena, const mr_module *module);

#endif
