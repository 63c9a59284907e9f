// Moving an array's data to the host or to another memory. Data that is there already moves at
// once; data that is still being computed moves on its device's transfer queue when it is ready.
#include "base/allocator.h"
#include "meshrun/cluster.h"
#include "runtime/global_transfer.h"
#include "runtime/tracing.h"
#include "runtime/types.h"

typedef struct transfer {
  mr_job job;
  mr_buffer *source;
  mr_buffer *target;  // NULL for a download.
  void *host_data;
  mr_event *done;
} transfer;

static mr_status move_data(const transfer *work) {
  return work->target ? mr_traced_copy(work->target, work->source)
                      : mr_traced_download(work->source, work->host_data);
}

static void destroy_transfer(transfer *work) {
  mr_buffer *source = work->source;
  mr_buffer_release(work->target);
  mr_event_release(work->done);
  mr_deallocate(mr_buffer_client(source)->allocator, work);
  mr_buffer_release(source);
}

static void run_transfer(mr_job *job) {
  transfer *work = (transfer *)job;
  mr_event *done = mr_event_retain(work->done);
  mr_event *source_ready = mr_event_retain(work->source->ready);
  bool has_data = mr_event_has_succeeded(source_ready);
  mr_status status = has_data ? move_data(work) : MR_OK;
  // The buffers go first, so that whoever awaits the event can donate them without a copy.
  destroy_transfer(work);
  mr_event_finish_after(done, source_ready, status);
}

static void submit_transfer(void *state, mr_status status) {
  (void)status;
  transfer *work = state;
  mr_queue_submit(work->source->memory->device->transfer_queue, &work->job);
}

// Adds references of its own to what `request` names.
static mr_status start_transfer(const transfer *request) {
  mr_buffer *source = request->source;
  if (mr_event_has_succeeded(source->ready)) {
    mr_event_complete(request->done, move_data(request));
    return MR_OK;
  }
  if (mr_event_is_ready(source->ready)) {
    mr_event_propagate(request->done, source->ready);
    return MR_OK;
  }
  MR_TRY(mr_queue_start(source->memory->device->transfer_queue));
  transfer *work = mr_allocate(mr_buffer_client(source)->allocator, sizeof *work);
  if (!work) return mr_status_out_of_memory();
  *work = (transfer){.job.run = run_transfer,
                     .source = mr_buffer_retain(source),
                     .target = request->target ? mr_buffer_retain(request->target) : NULL,
                     .host_data = request->host_data,
                     .done = mr_event_retain(request->done)};
  mr_status status = mr_event_on_ready(source->ready, submit_transfer, work);
  if (status) destroy_transfer(work);
  return status;
}

static mr_status check_download(const mr_array *array, const void *data, size_t size) {
  size_t array_size = mr_array_byte_size(array);
  if (size != array_size || (size && !data)) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the %s array has %zu bytes, but the place for them has %zu",
                            MR_TYPE_TEXT(array->type), array_size, data ? size : 0);
  }
  return MR_OK;
}

mr_status mr_array_to_host(mr_array *array, void *out_data, size_t size) {
  transfer work = {.host_data = out_data};
  MR_TRY(check_download(array, out_data, size));
  if (mr_array_is_sharded(array)) return mr_download_sharded(array, out_data, NULL);
  MR_TRY(mr_array_get_buffer(array, 0, &work.source));
  mr_status status = mr_buffer_await(work.source);
  if (!status) status = move_data(&work);
  mr_buffer_release(work.source);
  return status;
}

mr_status mr_array_gather(mr_array *array, int process_index, void *out_data, size_t size) {
  const mr_client *client = array->client;
  if (process_index < 0 || process_index >= client->topology.process_count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the client has %d processes, and no process %d",
                            client->topology.process_count, process_index);
  }
  bool is_receiver = process_index == client->process_index;
  if (!client->cluster || !array->sharding) {
    return is_receiver ? mr_array_to_host(array, out_data, size) : MR_OK;
  }
  if (is_receiver) MR_TRY(check_download(array, out_data, size));
  return mr_gather_sharded(array, is_receiver, out_data);
}

mr_status mr_array_to_host_async(mr_array *array, void *out_data, size_t size,
                                 mr_event **out_event) {
  transfer work = {.host_data = out_data};
  MR_TRY(check_download(array, out_data, size));
  if (mr_array_is_sharded(array)) return mr_download_sharded(array, out_data, out_event);
  MR_TRY(mr_array_get_buffer(array, 0, &work.source));
  mr_status status = mr_event_create(array->client->allocator, &work.done);
  if (!status) status = start_transfer(&work);
  mr_buffer_release(work.source);
  if (status) {
    mr_event_release(work.done);
    return status;
  }
  *out_event = work.done;
  return MR_OK;
}

static mr_status fill_copy(mr_buffer *target, mr_buffer *source) {
  transfer work = {.source = source, .target = target};
  if (mr_event_has_succeeded(source->ready)) return move_data(&work);
  MR_TRY(mr_event_create(mr_buffer_client(source)->allocator, &target->ready));
  work.done = target->ready;
  return start_transfer(&work);
}

static mr_status copy_buffer(mr_buffer *source, mr_memory *memory, mr_array **out_array) {
  mr_buffer *target = NULL;
  mr_array *copy = NULL;
  MR_TRY(mr_buffer_create(memory, source->type, &target));
  mr_status status = mr_array_wrap(source->type, &target, 1, &copy);
  if (!status) status = fill_copy(target, source);
  mr_buffer_release(target);
  return mr_array_hand_over(copy, status, out_array);
}

static mr_status gather(mr_array *array, const mr_memory *memory, mr_copy_mode mode,
                        mr_array **out_array) {
  mr_sharding *sharding = NULL;
  MR_TRY(mr_memory_sharding(memory, &sharding));
  mr_status status = mr_reshard(array, sharding, mode, false, out_array);
  mr_sharding_release(sharding);
  return status;
}

mr_status mr_array_copy(mr_array *array, mr_memory *memory, mr_copy_mode mode,
                        mr_array **out_array) {
  if (!memory || memory->device->client != array->client) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "an array can be copied only to a memory of its own client; "
                            "go through the host to reach another");
  }
  if ((unsigned)mode > MR_COPY_DONATE) {
    return mr_status_create(MR_INVALID_ARGUMENT, "%d is not a way to copy", (int)mode);
  }
  MR_TRY(mr_device_check_usable(memory->device));
  if (mr_array_is_sharded(array)) return gather(array, memory, mode, out_array);
  mr_buffer *source = NULL;
  MR_TRY(mr_array_get_buffer(array, 0, &source));
  bool shares = mode != MR_COPY_ALWAYS && source->memory == memory;
  mr_status status = shares ? mr_array_wrap(array->type, &source, 1, out_array)
                            : copy_buffer(source, memory, out_array);
  mr_buffer_release(source);
  if (!status && mode == MR_COPY_DONATE) mr_array_discard(array, MR_ARRAY_DONATED);
  return status;
}
