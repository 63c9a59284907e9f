// Calls from a plugin whose memory is the host's, back into this library.
//
// One FFI handler, the bridge, stands for every target on the CPU, callback and feed. So they all
// work as on the cpu back end, even a handler that is newer than the plugin. Such a program has one
// more argument, its ticket, which tells the bridge what is running, and on which device.
#ifndef MESHRUN_BACKENDS_PJRT_BRIDGE_H
#define MESHRUN_BACKENDS_PJRT_BRIDGE_H

#include "backends/pjrt/state.h"
#include "runtime/calls/site.h"

typedef struct mr_pjrt_calls {
  mr_call_sites bridged;
  mr_call_sites passed;  // To the plugin, as targets of its own platform.
} mr_pjrt_calls;

// All three need a guard.

// Sorts the calls of a lowered module, and rewrites those for the bridge. Any others are left for
// the plugin's own handlers.
mr_status mr_pjrt_route_calls(const mr_client *client, mr_module *module, mr_pjrt_calls *out_calls);

// Registers what the plugin needs to compile or load such a program.
mr_status mr_pjrt_register_calls(const mr_client *client, const mr_pjrt_calls *calls);

// Binds the sites, and makes a ticket for each addressable device. They go with the arena.
mr_status mr_pjrt_issue_tickets(const mr_client *client, mr_arena *arena, mr_call_sites bridged,
                                PJRT_Buffer ***out_tickets);

#endif
