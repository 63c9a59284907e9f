// What a pipeline's plan tells its user.
#ifndef MESHRUN_RUNTIME_PLAN_REPORT_H
#define MESHRUN_RUNTIME_PLAN_REPORT_H

#include "meshrun/plan.h"
#include "runtime/plan.h"

// Fills in whatever follows from `plan`: names, texts, devices, each fragment's program, the meshes
// of arguments and results, and the transfers. The report has a program for each of the plan's, and
// a fragment for each call; false if it has not. Needs a guard.
bool mr_plan_complete_report(mr_arena *arena, const mr_plan *plan, mr_pipeline_plan *report);

// In bytes, or MR_ABSENT.
int64_t mr_device_memory_limit(const mr_device *device);

// Refuses a pipeline whose peak is over the memory limit of one of `devices`, the executable's.
mr_status mr_plan_check_memory(const mr_pipeline_plan *report, mr_device *const *devices);

#endif
