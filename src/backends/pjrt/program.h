// Loading a compiled program into a plugin, and running it.
#ifndef MESHRUN_BACKENDS_PJRT_PROGRAM_H
#define MESHRUN_BACKENDS_PJRT_PROGRAM_H

#include "backends/pjrt/client.h"

typedef struct mr_pjrt_program {
  mr_arena *arena;
  const mr_device_program *description;
  PJRT_LoadedExecutable *executable;
  bool is_portable;
  PJRT_Buffer **tickets;  // The last argument on each device, by local id (bridge.h). Or NULL.
} mr_pjrt_program;

// These are the back end's table's. What is loaded is an mr_pjrt_program.
mr_status mr_pjrt_check(mr_client *client, const mr_device_program *program);
mr_status mr_pjrt_load(mr_client *client, const mr_device_program *program,
                       mr_device *const *devices, int device_count, void **out_loaded);
void mr_pjrt_unload(mr_client *client, void *loaded);
mr_status mr_pjrt_run(mr_client *client, mr_run *run);

#endif
