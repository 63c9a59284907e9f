// The devices' side of infeed and outfeed.
#ifndef MESHRUN_RUNTIME_FEED_H
#define MESHRUN_RUNTIME_FEED_H

#include <stdatomic.h>

#include "base/arena.h"
#include "meshrun/custom_call.h"

typedef struct mr_feeds mr_feeds;

// They go with the arena. Needs a guard.
mr_feeds *mr_feeds_create(mr_arena *arena);

// Fills the call's results from its device's infeed, waiting until `stop` is set.
mr_status mr_take_infeed(const mr_call *call, const atomic_int *stop);

// Adds the call's arguments to its device's outfeed.
mr_status mr_give_outfeed(const mr_call *call);

#endif
