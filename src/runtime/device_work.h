// What one run of a device's program does, for the simulator. Unlike an mr_cost, it counts each
// step of a loop, and only the memory traffic that fusion would leave.
#ifndef MESHRUN_RUNTIME_DEVICE_WORK_H
#define MESHRUN_RUNTIME_DEVICE_WORK_H

#include "runtime/archive.h"

// One collective, over all its runs.
typedef struct mr_traffic {
  double bytes;  // That each device sends.
  double hops;   // The latencies that follow each other.
  int64_t span;  // Of the positions in its widest group.
} mr_traffic;

typedef struct mr_device_work {
  double product_flops;
  double product_bytes;
  double other_bytes;
  mr_traffic *traffic;
  int traffic_count;
  int unknown_loop_count;
} mr_device_work;

void mr_device_work_fields(mr_archive *archive, void *object);

#endif
