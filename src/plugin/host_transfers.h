// A program's sends to the host and receives from it, through the callbacks of a PJRT call. JAX
// builds its Python callbacks from these.
#ifndef MESHRUN_PLUGIN_HOST_TRANSFERS_H
#define MESHRUN_PLUGIN_HOST_TRANSFERS_H

#include "plugin/objects.h"

// An mr_call_function, whose state is the PJRT_LoadedExecutable_Execute_Args.
mr_status mr_plugin_transfer(void *state, const mr_call *call);

void mr_plugin_add_host_transfers(PJRT_Api *api);

#endif
