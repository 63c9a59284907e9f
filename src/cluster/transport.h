// The transport of a joint launch. What stays within a rank goes through shared memory.
#ifndef MESHRUN_CLUSTER_TRANSPORT_H
#define MESHRUN_CLUSTER_TRANSPORT_H

#include "runtime/transport.h"

// Each transport is an mr_endpoint.
extern const mr_transport_vtable mr_cluster_transport;

#endif
