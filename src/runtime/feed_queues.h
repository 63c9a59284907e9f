// A device's queues of infeed and outfeed.
#ifndef MESHRUN_RUNTIME_FEED_QUEUES_H
#define MESHRUN_RUNTIME_FEED_QUEUES_H

#include <stdatomic.h>

#include "base/arena.h"
#include "meshrun/custom_call.h"

typedef struct mr_feeds mr_feeds;

// They go with the arena. Needs a guard.
mr_feeds *mr_feeds_create(mr_arena *arena);

// Fills the call's results from the infeed, waiting until `stop` is set.
mr_status mr_take_infeed(mr_feeds *feeds, const mr_call *call, const atomic_int *stop);

// Adds the call's arguments to the outfeed.
mr_status mr_give_outfeed(mr_feeds *feeds, const mr_call *call);

// The host's side. The last empties both queues, and undoes the second.
mr_status mr_feeds_put(mr_feeds *feeds, mr_array_type type, const void *data);
void mr_feeds_end(mr_feeds *feeds);
void mr_feeds_reset(void *state);

// Has `read` see the oldest tensor of the outfeed, if one comes in time. It stays if that fails.
typedef mr_status (*mr_feed_reader)(void *state, mr_array_type type, const void *data);
mr_status mr_feeds_take(mr_feeds *feeds, double seconds, mr_feed_reader read, void *state);

#endif
