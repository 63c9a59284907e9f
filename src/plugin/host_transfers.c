#include "plugin/host_transfers.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "plugin/events.h"

// The program and the callback each hold it, and the last to leave frees it.
struct PJRT_CopyToDeviceStream {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  char *data;
  size_t size;
  size_t filled;
  int holder_count;
};

static void leave_and_unlock(PJRT_CopyToDeviceStream *stream) {
  bool is_last = --stream->holder_count == 0;
  pthread_cond_broadcast(&stream->changed);
  pthread_mutex_unlock(&stream->mutex);
  if (is_last) free(stream);
}

static PJRT_Error *destroy_stream(PJRT_CopyToDeviceStream_Destroy_Args *call) {
  if (!call->stream) return NULL;
  pthread_mutex_lock(&call->stream->mutex);
  leave_and_unlock(call->stream);
  return NULL;
}

static PJRT_Error *add_chunk(PJRT_CopyToDeviceStream_AddChunk_Args *call) {
  PJRT_CopyToDeviceStream *stream = call->stream;
  const PJRT_Chunk *chunk = call->chunk;
  pthread_mutex_lock(&stream->mutex);
  bool fits = chunk->size <= stream->size - stream->filled;
  if (fits && chunk->size) {
    memcpy(stream->data + stream->filled, chunk->data, chunk->size);
    stream->filled += chunk->size;
    pthread_cond_broadcast(&stream->changed);
  }
  pthread_mutex_unlock(&stream->mutex);
  if (chunk->deleter) chunk->deleter(chunk->data, chunk->deleter_arg);
  call->transfer_complete = mr_plugin_event(
      fits ? MR_OK : mr_status_create(MR_OUT_OF_RANGE, "the chunk goes past the end of the array"));
  return NULL;
}

static PJRT_Error *get_total_bytes(PJRT_CopyToDeviceStream_TotalBytes_Args *call) {
  call->total_bytes = (int64_t)call->stream->size;
  return NULL;
}

static PJRT_Error *get_granule_size(PJRT_CopyToDeviceStream_GranuleSize_Args *call) {
  call->granule_size_in_bytes = 1;
  return NULL;
}

static PJRT_Error *get_current_bytes(PJRT_CopyToDeviceStream_CurrentBytes_Args *call) {
  pthread_mutex_lock(&call->stream->mutex);
  call->current_bytes = (int64_t)call->stream->filled;
  pthread_mutex_unlock(&call->stream->mutex);
  return NULL;
}

static mr_status receive(const PJRT_RecvCallbackInfo *callback, const mr_call_buffer *result) {
  PJRT_CopyToDeviceStream *stream = malloc(sizeof *stream);
  if (!stream) return mr_status_out_of_memory();
  *stream =
      (PJRT_CopyToDeviceStream){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, result->data,
                                mr_array_type_size(result->type), .holder_count = 2};
  callback->recv_callback(stream, callback->user_arg);
  pthread_mutex_lock(&stream->mutex);
  while (stream->filled < stream->size && stream->holder_count > 1) {
    pthread_cond_wait(&stream->changed, &stream->mutex);
  }
  bool is_whole = stream->filled == stream->size;
  leave_and_unlock(stream);
  return is_whole ? MR_OK : mr_status_create(MR_ABORTED, "the host gave only a part of the array");
}

static void free_chunk(void *data, void *state) {
  (void)state;
  free(data);
}

static PJRT_Error *make_error(PJRT_Error_Code code, const char *message, size_t size) {
  return mr_plugin_error(
      mr_status_create(code ? (mr_status_code)code : MR_UNKNOWN, "%.*s", (int)size, message));
}

// The callback may keep the chunk, so it gets a copy.
static mr_status send(const PJRT_SendCallbackInfo *callback, const mr_call_buffer *argument) {
  size_t size = mr_array_type_size(argument->type);
  PJRT_Chunk chunk = {malloc(size + 1), size, free_chunk};
  if (!chunk.data) return mr_status_out_of_memory();
  if (size) memcpy(chunk.data, argument->data, size);
  PJRT_CallbackError on_error = make_error;
  return (mr_status)callback->send_callback(&chunk, &on_error, size, true, callback->user_arg);
}

// The callbacks are listed in the order of the executable's devices.
static size_t list_of(const PJRT_LoadedExecutable_Execute_Args *launch, const mr_device *device) {
  const PJRT_Executable *executable = (const PJRT_Executable *)launch->executable;
  for (size_t i = 0; i < executable->device_count && i < launch->num_devices; i++) {
    if (executable->devices[i]->device == device) return i;
  }
  return 0;
}

mr_status mr_plugin_transfer(void *state, const mr_call *call) {
  const PJRT_LoadedExecutable_Execute_Args *launch = state;
  const PJRT_ExecuteOptions *options = launch->options;
  size_t list = list_of(launch, call->device);
  int64_t channel = *(const int64_t *)mr_call_attribute_find(call->attributes, "channel")->data;
  if (call->argument_count + call->result_count != 1) {
    return mr_status_create(MR_UNIMPLEMENTED, "PJRT transfers one array at a time");
  }
  for (size_t i = 0; call->argument_count && i < options->num_send_ops; i++) {
    const PJRT_SendCallbackInfo *callback = &options->send_callbacks[list][i];
    if (callback->channel_id == channel) return send(callback, call->arguments);
  }
  for (size_t i = 0; call->result_count && i < options->num_recv_ops; i++) {
    const PJRT_RecvCallbackInfo *callback = &options->recv_callbacks[list][i];
    if (callback->channel_id == channel) return receive(callback, call->results);
  }
  return mr_status_create(MR_NOT_FOUND, "the call has no callback for channel %" PRId64, channel);
}

void mr_plugin_add_host_transfers(PJRT_Api *api) {
  api->PJRT_CopyToDeviceStream_Destroy = destroy_stream;
  api->PJRT_CopyToDeviceStream_AddChunk = add_chunk;
  api->PJRT_CopyToDeviceStream_TotalBytes = get_total_bytes;
  api->PJRT_CopyToDeviceStream_GranuleSize = get_granule_size;
  api->PJRT_CopyToDeviceStream_CurrentBytes = get_current_bytes;
}
