// A joint launch: its turn, its vote, and the messages of its devices.
#ifndef MESHRUN_CLUSTER_CROSSING_H
#define MESHRUN_CLUSTER_CROSSING_H

#include "cluster/parcels.h"
#include "runtime/launch.h"

typedef struct mr_crossing {
  uint64_t turn;
  bool has_begun;  // The vote went well, so the other ranks count on this one.
  // By value: the transfer that makes it, or the resharding that reads it. Otherwise NULL.
  const mr_step **links;
  mr_parcels parcels[];  // For each addressable device.
} mr_crossing;

// For the cluster's table.
mr_status mr_crossing_admit(mr_launch *launch);
void mr_crossing_start(mr_launch *launch);
bool mr_crossing_begin(mr_launch *launch);
void mr_crossing_end(mr_launch *launch);
void mr_crossing_discard(mr_launch *launch);

static inline mr_parcels *mr_parcels_of(const mr_launch *launch, const mr_device *device) {
  return &launch->crossing->parcels[device->local_id];
}

// The route between two devices, of which one is this rank's. Each value of the plan is a stream of
// messages, and the programs' own streams are numbered after those.
mr_status mr_find_route(const mr_launch *launch, int64_t stream, const mr_device *source,
                        const mr_device *target, mr_route *out_route);

#endif
