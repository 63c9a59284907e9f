// The transport between devices that share an address space. Each is an mr_endpoint.
#ifndef MESHRUN_RUNTIME_SHARED_MEMORY_TRANSPORT_H
#define MESHRUN_RUNTIME_SHARED_MEMORY_TRANSPORT_H

#include "runtime/shared_memory/rendezvous.h"

extern const mr_transport_vtable mr_shared_memory_transport;

#endif
