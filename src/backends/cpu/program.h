// Loading and running native programs: the CPU's entries of those names in the back end's table.
#ifndef MESHRUN_BACKENDS_CPU_PROGRAM_H
#define MESHRUN_BACKENDS_CPU_PROGRAM_H

#include "runtime/backend.h"

mr_status mr_cpu_check(mr_client *client, const mr_device_program *program);
mr_status mr_cpu_load(mr_client *client, const mr_device_program *program,
                      mr_device *const *devices, int device_count, void **out_loaded);
void mr_cpu_unload(mr_client *client, void *loaded);
mr_status mr_cpu_run(mr_client *client, mr_run *run);
mr_status mr_cpu_run_on_host(void *loaded, mr_device *device, void *const *buffers);

#endif
