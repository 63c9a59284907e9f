// Describing a plugin's devices and memories to the runtime. All need a guard.
#ifndef MESHRUN_BACKENDS_PJRT_DEVICES_H
#define MESHRUN_BACKENDS_PJRT_DEVICES_H

#include "backends/pjrt/state.h"

// The number of the PJRT client's addressable devices, and whether they are CPUs.
mr_status mr_pjrt_count_devices(mr_client *client, int *out_count, bool *out_are_cpus);

// Adds the PJRT client's devices. Within one process, a `limit` other than zero leaves out the
// later ones.
mr_status mr_pjrt_add_client_devices(mr_client *client, int limit);

mr_status mr_pjrt_add_topology_devices(mr_client *client);

#endif
