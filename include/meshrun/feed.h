// Infeed and outfeed: a queue of tensors into each device, and one out of it.
//
// An op takes or gives its tensors one by one. A `send` to the host and a `recv` from it use the
// same queues, unless the call has a `host_transfer` (execute.h). The queues have no bound.
#ifndef MESHRUN_FEED_H
#define MESHRUN_FEED_H

#include "meshrun/types.h"

// Copies `data`, and does not block. A program waits for its infeed until its call is stopped.
MR_API mr_status mr_device_infeed(mr_device *device, mr_array_type type, const void *data);

// From now on, a program that finds the infeed empty fails with MR_OUT_OF_RANGE.
MR_API void mr_device_end_infeed(mr_device *device);

// Takes the oldest tensor. With none within `seconds`, it gives MR_OK and NULL.
MR_API mr_status mr_device_outfeed(mr_device *device, double seconds, mr_array **out_array);

// Empties both queues, and undoes mr_device_end_infeed.
MR_API void mr_device_reset_feeds(mr_device *device);

#endif
