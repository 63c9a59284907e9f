// Infeed and outfeed, whose queues are those of the server's devices.
#ifndef MESHRUN_BACKENDS_REMOTE_FEEDS_H
#define MESHRUN_BACKENDS_REMOTE_FEEDS_H

#include "runtime/backend.h"

extern const mr_feed_vtable mr_remote_feeds;

#endif
