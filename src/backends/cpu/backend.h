// The CPU back end: devices that share the client's threads, each with memories of its own.
#ifndef MESHRUN_BACKENDS_CPU_BACKEND_H
#define MESHRUN_BACKENDS_CPU_BACKEND_H

#include "backends/cpu/host.h"
#include "runtime/backend.h"

// The client's state. A memory's handle is its mr_heap.
typedef struct mr_cpu_client {
  const mr_cpu_target *target;  // NULL to compile for this machine's own CPU.
} mr_cpu_client;

extern const mr_backend_vtable mr_cpu_backend;

#endif
