// Giving a plugin the targets of custom calls.
#ifndef MESHRUN_BACKENDS_PJRT_TARGETS_H
#define MESHRUN_BACKENDS_PJRT_TARGETS_H

#include "backends/pjrt/state.h"

// What is registered under this name for the plugin's own platform, or NULL. The targets for the
// CPU do not count: they go through the bridge.
const mr_custom_call *mr_pjrt_find_target(const mr_client *client, const char *name);

// Registers a legacy function or an FFI handler with the plugin.
mr_status mr_pjrt_pass_target(const mr_client *client, const mr_custom_call *target);

#endif
