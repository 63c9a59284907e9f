// PJRT's devices and memories.
#ifndef MESHRUN_PLUGIN_DEVICES_H
#define MESHRUN_PLUGIN_DEVICES_H

#include "plugin/objects.h"

// Makes the client's devices and memories. Needs a guard.
void mr_plugin_describe_devices(PJRT_Client *client);

PJRT_Memory *mr_plugin_memory_for(const PJRT_Client *client, const mr_memory *memory);

void mr_plugin_add_devices(PJRT_Api *api);

#endif
