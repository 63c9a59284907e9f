// The host's side of infeed and outfeed.
#include "meshrun/feed.h"

#include "meshrun/array.h"
#include "runtime/client.h"
#include "runtime/feed_queues.h"
#include "runtime/types.h"

static const mr_feed_vtable *far_feeds(const mr_device *device) {
  return device->client->backend->feeds;
}

static mr_status check_feeds(const mr_device *device) {
  MR_TRY(mr_device_check_usable(device));
  if (mr_device_default_memory(device)->is_on_host || far_feeds(device)) return MR_OK;
  return mr_status_create(MR_UNIMPLEMENTED, "only a device in this process's memory has feeds");
}

mr_status mr_device_infeed(mr_device *device, mr_array_type type, const void *data) {
  MR_TRY(check_feeds(device));
  MR_TRY(mr_array_type_check(type));
  if (!data && mr_array_type_size(type)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the data of an infeed is NULL");
  }
  if (far_feeds(device)) return far_feeds(device)->infeed(device, type, data);
  return mr_feeds_put(device->feeds, type, data);
}

void mr_device_end_infeed(mr_device *device) {
  if (far_feeds(device)) far_feeds(device)->end_infeed(device);
  mr_feeds_end(device->feeds);
}

typedef struct delivery {
  mr_memory *memory;
  mr_array **array;
} delivery;

static mr_status deliver(void *state, mr_array_type type, const void *data) {
  const delivery *to = state;
  return mr_array_from_host(to->memory, type, data, to->array);
}

mr_status mr_device_outfeed(mr_device *device, double seconds, mr_array **out_array) {
  *out_array = NULL;
  MR_TRY(check_feeds(device));
  if (far_feeds(device)) return far_feeds(device)->outfeed(device, seconds, out_array);
  delivery to = {mr_device_default_memory(device), out_array};
  return mr_feeds_take(device->feeds, seconds, deliver, &to);
}

void mr_device_reset_feeds(mr_device *device) {
  if (far_feeds(device)) far_feeds(device)->reset(device);
  mr_feeds_reset(device->feeds);
}
