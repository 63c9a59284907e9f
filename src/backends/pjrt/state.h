// What the back end keeps for a client of a plugin.
//
// A device's handle is its PJRT_Device, and a memory's its PJRT_Memory. A compile-only client has
// neither.
#ifndef MESHRUN_BACKENDS_PJRT_STATE_H
#define MESHRUN_BACKENDS_PJRT_STATE_H

#include "backends/pjrt/plugin.h"
#include "formats/bytecode.h"
#include "runtime/client.h"

typedef struct mr_pjrt_state {
  const PJRT_Api *api;
  PJRT_Client *client;                 // NULL where `topology` is not.
  struct mr_pjrt_store *store;         // Of a job with several processes, or NULL.
  PJRT_TopologyDescription *topology;  // Of machines that are not here.
  mr_stablehlo_version version;        // The newest that the plugin reads.
  // Code is reused only by a plugin of the same build, and a CPU's only on the same kind of CPU.
  uint64_t identity;
  uint64_t target;  // Stands for the kind of device.
  // While an executable is being adopted, the program that needs no loading.
  pthread_mutex_t adoption_mutex;
  _Atomic(const mr_device_program *) adopted_program;
} mr_pjrt_state;

static inline mr_pjrt_state *mr_pjrt_state_of(const mr_client *client) {
  return client->state;
}

#endif
