// What a client keeps on the server, by the ids that it chose. Only its session's thread uses this.
#ifndef MESHRUN_BACKENDS_REMOTE_SERVER_HOLDINGS_H
#define MESHRUN_BACKENDS_REMOTE_SERVER_HOLDINGS_H

#include "base/status.h"
#include "meshrun/types.h"

// One of the three is set.
typedef struct mr_holding {
  mr_array *array;  // With one shard.
  mr_executable *executable;
  mr_status failure;  // Of the call that was to make the array, and was refused.
} mr_holding;

// With its allocator set, a zeroed one is empty.
typedef struct mr_holdings {
  const mr_allocator *allocator;
  struct mr_holdings_entry **buckets;
  size_t bucket_count;
  size_t count;
} mr_holdings;

// Takes what `holding` has, even if it fails. It replaces whatever had this id.
mr_status mr_holdings_add(mr_holdings *holdings, int64_t id, mr_holding holding);

// What they give is borrowed.
mr_status mr_holdings_find_array(const mr_holdings *holdings, int64_t id, mr_array **out_array);
mr_status mr_holdings_find_executable(const mr_holdings *holdings, int64_t id,
                                      mr_executable **out_executable);

// Accepts an id that is not there.
void mr_holdings_drop(mr_holdings *holdings, int64_t id);
void mr_holdings_clear(mr_holdings *holdings);

#endif
