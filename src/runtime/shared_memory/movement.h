// One device's share of the copying and summing in a collective, done straight on its peers'
// buffers. The posts of all the peers that it reads must have been offered to it, and must match.
#ifndef MESHRUN_RUNTIME_SHARED_MEMORY_MOVEMENT_H
#define MESHRUN_RUNTIME_SHARED_MEMORY_MOVEMENT_H

#include "runtime/shared_memory/rendezvous.h"

// Fills in the device's post, and stages the operands if they are small.
void mr_post_collective(mr_endpoint *self, const mr_collective *collective);

void mr_move_collective(const mr_endpoint *self);

#endif
