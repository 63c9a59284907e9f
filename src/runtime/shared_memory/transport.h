// The transport between devices that share an address space. Each is an mr_endpoint.
#ifndef MESHRUN_RUNTIME_SHARED_MEMORY_TRANSPORT_H
#define MESHRUN_RUNTIME_SHARED_MEMORY_TRANSPORT_H

#include "runtime/shared_memory/rendezvous.h"

extern const mr_transport_vtable mr_shared_memory_transport;

// Waits until all of this device's offers have been released.
mr_status mr_settle_offers(mr_endpoint *self);

// During an access: whether a peer that has offered its post is in the same collective.
mr_status mr_check_post(const mr_endpoint *self, const mr_endpoint *peer);

#endif
