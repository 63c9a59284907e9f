#include "runtime/stream.h"

#include "base/allocator.h"

mr_status mr_stream_create(mr_client *client, mr_stream **out_stream) {
  MR_TRY(mr_device_check_usable(mr_client_default_memory(client)->device));
  mr_stream *stream = mr_allocate(client->allocator, sizeof *stream);
  mr_queue *queue = stream ? mr_queue_create(client->allocator) : NULL;
  if (!queue) {
    mr_deallocate(client->allocator, stream);
    return mr_status_out_of_memory();
  }
  *stream = (mr_stream){mr_client_retain(client), queue};
  *out_stream = stream;
  return MR_OK;
}

void mr_stream_destroy(mr_stream *stream) {
  if (!stream) return;
  mr_client *client = stream->client;
  mr_queue_destroy(stream->queue);
  mr_client_settle(client);
  mr_deallocate(client->allocator, stream);
  mr_client_release(client);
}
