// Reaching a listener.
#ifndef MESHRUN_NETWORK_DIAL_H
#define MESHRUN_NETWORK_DIAL_H

#include "network/access.h"
#include "network/address.h"
#include "network/link.h"

// Tries again and again until `deadline`, since the listener may still be starting. `access` has
// the token that was chosen.
mr_status mr_dial(const mr_allocator *allocator, const mr_address *address, const mr_access *access,
                  int64_t deadline, mr_link **out_link);

#endif
