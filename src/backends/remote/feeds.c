#include "backends/remote/feeds.h"

#include <unistd.h>

#include "backends/remote/connection.h"
#include "base/clock.h"
#include "runtime/array.h"
#include "runtime/types.h"

// The server never waits for an outfeed, since that would hold up the client's other requests.
enum { LONGEST_PAUSE_MICROSECONDS = 4000 };

static mr_status ask(const mr_device *device, mr_remote_request request, mr_bytes payload,
                     mr_pending *pending) {
  request.memory = mr_device_default_memory(device)->id;
  return mr_remote_ask(mr_remote_of(device->client), request, payload, pending);
}

static mr_status infeed(mr_device *device, mr_array_type type, const void *data) {
  return ask(device, (mr_remote_request){MR_REMOTE_INFEED, .type = type},
             (mr_bytes){data, mr_array_type_size(type)}, NULL);
}

static void end_infeed(mr_device *device) {
  mr_status_destroy(ask(device, (mr_remote_request){MR_REMOTE_END_INFEED}, (mr_bytes){0}, NULL));
}

static void reset(mr_device *device) {
  mr_status_destroy(ask(device, (mr_remote_request){MR_REMOTE_RESET_FEEDS}, (mr_bytes){0}, NULL));
}

static mr_status wrap(const mr_device *device, int64_t id, mr_array_type type,
                      mr_array **out_array) {
  mr_buffer *buffer = NULL;
  mr_status status = mr_array_type_check(type);
  if (!status) status = mr_buffer_create(mr_device_default_memory(device), type, &buffer);
  if (status) {
    mr_remote_free(mr_remote_of(device->client), id, SIZE_MAX);
    return status;
  }
  buffer->handle = mr_remote_handle(id);
  status = mr_array_wrap(type, &buffer, 1, out_array);
  mr_buffer_release(buffer);
  return status;
}

static mr_status try_outfeed(const mr_device *device, mr_array **out_array) {
  mr_remote_request request = {MR_REMOTE_OUTFEED, .id = ++mr_remote_of(device->client)->last_id};
  mr_array_type type = {0};
  mr_pending pending = {mr_archive_plain_type, &type, mr_arena_create(device->client->allocator)};
  mr_status status = ask(device, request, (mr_bytes){0}, &pending);
  if (!status && type.element != MR_INVALID_ELEMENT) {
    status = wrap(device, request.id, type, out_array);
  }
  mr_arena_destroy(pending.arena);
  return status;
}

static mr_status outfeed(mr_device *device, double seconds, mr_array **out_array) {
  int64_t deadline = mr_clock_after(seconds);
  for (int64_t pause = 50;; pause = mr_min(2 * pause, LONGEST_PAUSE_MICROSECONDS)) {
    MR_TRY(try_outfeed(device, out_array));
    if (*out_array || mr_clock_now() >= deadline) return MR_OK;
    usleep((useconds_t)pause);
  }
}

const mr_feed_vtable mr_remote_feeds = {infeed, end_infeed, outfeed, reset};
