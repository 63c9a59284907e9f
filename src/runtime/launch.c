#include "runtime/launch.h"

#include <string.h>

#include "base/allocator.h"
#include "base/clock.h"
#include "base/hash.h"
#include "runtime/cluster.h"
#include "runtime/shared_memory/transport.h"
#include "runtime/stream.h"
#include "runtime/types.h"

// How often a call that is waiting for its inputs looks whether it should stop.
#define STOP_POLL_SECONDS 0.005

// Takes the next part of a block. Each part's size is a multiple of a pointer's but for the last's.
static void *carve(char **cursor, size_t size) {
  *cursor += size;
  return *cursor - size;
}

// One allocation holds the launch and all of its lists.
static mr_launch *allocate_launch(const mr_executable *executable, const char *label) {
  size_t lane_count = (size_t)executable->lanes.count;
  size_t pointer_count = 0;
  for (size_t i = 0; i < lane_count; i++) {
    pointer_count +=
        (size_t)executable->lanes.items[i].device_count * (executable->widest_call + 1);
  }
  size_t slot_bytes = (size_t)executable->slot_count * sizeof(mr_slot);
  size_t label_bytes = label ? strlen(label) + 1 : 0;
  char *cursor = mr_allocate(executable->client->allocator,
                             sizeof(mr_launch) + slot_bytes + lane_count * sizeof(mr_lane_job) +
                                 pointer_count * sizeof(void *) + label_bytes);
  if (!cursor) return NULL;

  mr_launch *launch = carve(&cursor, sizeof *launch);
  launch->slots = carve(&cursor, slot_bytes);
  launch->lanes = carve(&cursor, lane_count * sizeof(mr_lane_job));
  for (size_t i = 0; i < lane_count; i++) {
    mr_lane_job *job = &launch->lanes[i];
    job->launch = launch;
    job->lane = &executable->lanes.items[i];
    size_t device_bytes = (size_t)job->lane->device_count * sizeof(void *);
    job->devices = (mr_device **)carve(&cursor, device_bytes);
    job->buffers = (mr_buffer **)carve(&cursor, device_bytes * executable->widest_call);
  }
  if (label) launch->label = memcpy(cursor, label, label_bytes);
  return launch;
}

static mr_status choose_devices(mr_launch *launch, mr_device *device, bool is_explicit) {
  const mr_executable *executable = launch->executable;
  launch->devices = executable->devices;
  if (device && executable->image->options.is_portable) {
    if (device->client != launch->client) {
      return mr_status_create(MR_INVALID_ARGUMENT, "the device belongs to another client");
    }
    MR_TRY(mr_device_check_usable(device));
    launch->chosen_device = device;
    launch->devices = &launch->chosen_device;
  } else if (is_explicit && device != executable->devices[0]) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the executable is bound to its devices; compile it with is_portable "
                            "to choose one for each call");
  }
  // A rank may have no part in a program for several devices.
  bool may_be_idle = launch->client->cluster && executable->image->plan.device_count > 1;
  if (executable->lanes.count == 0 && !may_be_idle) {
    return mr_device_check_usable(executable->devices[0]);
  }

  for (int i = 0; i < executable->lanes.count; i++) {
    mr_lane_job *job = &launch->lanes[i];
    const mr_plan_mesh *mesh = &executable->image->plan.meshes[job->lane->mesh];
    for (int d = 0; d < job->lane->device_count; d++) {
      job->devices[d] = launch->devices[mesh->devices.items[job->lane->positions[d]]];
    }
    if (i > 0) MR_TRY(mr_queue_start(job->devices[0]->lane_queue));
  }
  return MR_OK;
}

static mr_status choose_queue(mr_launch *launch, const mr_stream *stream) {
  if (stream && stream->client != launch->client) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the stream belongs to another client");
  }
  if (stream) {
    launch->queue = stream->queue;
  } else if (launch->client->is_asynchronous) {
    const mr_device *first = launch->executable->lanes.count
                                 ? launch->lanes[0].devices[0]
                                 : mr_client_addressable_device(launch->client, 0);
    launch->queue = first->call_queue;
  }
  return launch->queue ? mr_queue_start(launch->queue) : MR_OK;
}

static mr_status arrange_stopping(mr_launch *launch, const mr_execute_options *options) {
  double timeout = options->timeout_seconds;
  if (!(timeout >= 0)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the timeout is %g seconds", timeout);
  }
  launch->cancellation = mr_cancellation_retain(options->cancellation);
  launch->stop = &launch->own_stop;
  if (timeout == 0 && !launch->cancellation) return MR_OK;
  if (timeout == 0 && launch->executable->lanes.count == 1 && !launch->executable->is_joint) {
    launch->stop = &launch->cancellation->stop;
    return MR_OK;
  }
  launch->watch = (mr_watch){.stop = &launch->own_stop,
                             .cancellation = launch->cancellation,
                             .deadline = timeout > 0 ? mr_clock_after(timeout) : INT64_MAX};
  return mr_watchdog_add(&launch->client->watchdog, &launch->watch);
}

static mr_status arrange_meeting(mr_launch *launch) {
  const mr_client *client = launch->client;
  int lane_count = launch->executable->lanes.count;
  bool is_joint = launch->executable->is_joint;
  if (is_joint) MR_TRY(client->cluster->vtable->admit(launch));
  if ((lane_count <= 1 && !is_joint) || client->backend->runs_whole_meshes) return MR_OK;
  mr_rendezvous_options options = {
      .allocator = client->allocator,
      .vtable = is_joint ? client->cluster->vtable->transport : &mr_shared_memory_transport,
      .launch = launch,
      .stop = launch->stop,
      .running_count = lane_count,
      .thread_limit = mr_thread_pool_size(client->pool),
      .core_count = client->core_count};
  launch->rendezvous = mr_rendezvous_create(&launch->executable->image->plan, &options);
  return launch->rendezvous ? MR_OK : mr_status_out_of_memory();
}

mr_status mr_launch_create(mr_executable *called, mr_executable *executable, mr_device *device,
                           const mr_execute_options *options, mr_event *done,
                           mr_launch **out_launch) {
  mr_launch *launch = allocate_launch(executable, options->label);
  if (!launch) return mr_status_out_of_memory();
  launch->client = executable->client;
  launch->called = mr_executable_retain(called);
  launch->executable = mr_executable_retain(executable);
  launch->after = mr_event_retain(options->after);
  launch->done = mr_event_retain(done);
  launch->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  launch->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
  atomic_init(&launch->unfinished, 1);
  launch->host_transfer = options->host_transfer;
  launch->host_transfer_state = options->host_transfer_state;
  launch->id = options->launch_id;
  if (!launch->id) {
    uint64_t count = atomic_fetch_add_explicit(&executable->launch_count, 1, memory_order_relaxed);
    launch->id = mr_hash_combine(executable->launch_seed, count) | 1;
  }

  mr_status status = choose_devices(launch, device, options->device != NULL);
  if (!status) status = choose_queue(launch, options->stream);
  if (!status) status = arrange_stopping(launch, options);
  if (!status) status = arrange_meeting(launch);
  if (status) {
    mr_launch_destroy(launch);
    return status;
  }
  *out_launch = launch;
  return MR_OK;
}

static void release_buffers(mr_launch *launch) {
  for (int i = 0; i < launch->executable->slot_count; i++) {
    mr_buffer_release(launch->slots[i].buffer);
    launch->slots[i].buffer = NULL;
  }
}

static void release_events(const mr_allocator *allocator, mr_event **events, int count) {
  for (int i = 0; events && i < count; i++) mr_event_release(events[i]);
  mr_deallocate(allocator, (void *)events);
}

void mr_launch_destroy(mr_launch *launch) {
  if (!launch) return;
  const mr_allocator *allocator = launch->client->allocator;
  mr_executable *called = launch->called;
  if (launch->watch.stop) mr_watchdog_remove(&launch->client->watchdog, &launch->watch);
  release_buffers(launch);
  release_events(allocator, launch->device_events, called->image->plan.device_count);
  mr_rendezvous_destroy(launch->rendezvous);
  if (launch->crossing) launch->client->cluster->vtable->discard(launch);
  mr_cancellation_destroy(launch->cancellation);
  mr_event_release(launch->after);
  mr_event_release(launch->done);
  mr_executable_destroy(launch->executable);
  mr_deallocate(allocator, launch);
  mr_executable_destroy(called);
}

mr_device *mr_launch_device(const mr_launch *launch, int value, int position) {
  const mr_plan *plan = &launch->executable->image->plan;
  return launch->devices[plan->meshes[plan->values[value].mesh].devices.items[position]];
}

static mr_status check_argument(const mr_launch *launch, int value, int position,
                                const mr_buffer *buffer) {
  mr_array_type expected = launch->executable->image->plan.values[value].type;
  if (!mr_same_array_type(expected, buffer->type)) {
    return mr_type_mismatch(expected, NULL, buffer->type);
  }
  const mr_device *device = mr_launch_device(launch, value, position);
  if (buffer->memory->device == device) return MR_OK;
  if (mr_buffer_client(buffer) != launch->client) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the array belongs to another client");
  }
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "the array is on device %d, but is needed on device %d; copy it there",
                          buffer->memory->device->id, device->id);
}

mr_status mr_launch_bind_argument(mr_launch *launch, int argument, int position, mr_array *array,
                                  int shard) {
  const mr_image *image = launch->executable->image;
  int value = image->plan.arguments.items[argument];
  mr_slot *slot = mr_launch_slot(launch, value, position);
  slot->is_defined = true;
  mr_status status = mr_array_get_buffer(array, shard, &slot->buffer);
  if (!status) status = check_argument(launch, value, position, slot->buffer);
  return status ? mr_name_argument(status, &image->signature, argument) : MR_OK;
}

mr_status mr_launch_prepare_slot(mr_launch *launch, int value, int position,
                                 mr_buffer **out_buffer) {
  mr_slot *slot = mr_launch_slot(launch, value, position);
  if (!slot->buffer) {
    const mr_plan_value *description = &launch->executable->image->plan.values[value];
    mr_memory *memory = NULL;
    MR_TRY(mr_device_find_memory(mr_launch_device(launch, value, position),
                                 description->memory_kind, &memory));
    MR_TRY(mr_buffer_create(memory, description->type, &slot->buffer));
  }
  *out_buffer = slot->buffer;
  return MR_OK;
}

mr_status mr_launch_make_result(mr_launch *launch, int result, int position,
                                mr_buffer **out_buffer) {
  int value = launch->executable->image->plan.results.items[result];
  MR_TRY(mr_launch_prepare_slot(launch, value, position, out_buffer));
  (*out_buffer)->ready = mr_event_retain(launch->done);
  return MR_OK;
}

mr_status mr_launch_run(mr_launch *launch, int mesh, mr_run *run) {
  mr_client *client = launch->client;
  const mr_executable *executable = launch->executable;
  run->pool = client->pool;
  if (!launch->rendezvous) return client->backend->run(client, run);
  run->pool = executable->pools[executable->image->plan.meshes[mesh].devices.items[run->position]];
  mr_transport *transport = &launch->rendezvous->meshes[mesh][run->position].transport;
  run->transport = transport;
  transport->vtable->begin(transport);
  return transport->vtable->end(transport, client->backend->run(client, run));
}

void mr_launch_fail(mr_launch *launch, mr_status status) {
  // Running code may know only that it was stopped. The flag knows why.
  mr_status_code code = mr_status_get_code(status);
  if (*launch->stop && (code == MR_CANCELLED || code == MR_DEADLINE_EXCEEDED)) {
    mr_status_destroy(status);
    status = mr_stop_status(launch->stop);
  }
  pthread_mutex_lock(&launch->mutex);
  if (launch->error) {
    mr_status_destroy(status);
  } else {
    launch->error = status;
  }
  mr_raise_stop(&launch->own_stop, MR_ABORTED);
  pthread_cond_broadcast(&launch->changed);
  pthread_mutex_unlock(&launch->mutex);
}

static void complete(mr_job *job) {
  mr_launch *launch = (mr_launch *)job;
  const mr_allocator *allocator = launch->client->allocator;
  int device_count = launch->executable->image->plan.device_count;
  mr_event *done = mr_event_retain(launch->done);
  mr_event *failed_input = launch->failed_input;
  mr_event **device_events = launch->device_events;
  mr_status status = launch->error;
  if (launch->label) status = mr_status_add_context(status, "%s", launch->label);
  launch->device_events = NULL;
  mr_launch_destroy(launch);

  // The devices' events go first, so that all are ready when the whole call's is.
  for (int i = 0; device_events && i < device_count; i++) {
    if (!device_events[i]) continue;
    if (failed_input) {
      mr_event_propagate(device_events[i], failed_input);
    } else {
      mr_event_complete_for(device_events[i], mr_status_clone(status), done);
    }
  }
  release_events(allocator, device_events, device_count);
  if (failed_input) {
    mr_event_propagate(done, failed_input);
  } else {
    mr_event_complete(done, status);
  }
  mr_event_release(failed_input);
  mr_event_release(done);
}

static mr_queue *completion_queue(const mr_launch *launch) {
  return launch->lanes[0].devices[0]->transfer_queue;
}

// Completing frees programs and runs the caller's callbacks, which a back end may not allow on the
// thread of its own callback.
static void on_run_finished(void *state, mr_status status) {
  mr_launch *launch = state;
  mr_client *client = launch->client;
  if (status) mr_launch_fail(launch, mr_status_clone(status));
  pthread_mutex_lock(&client->mutex);
  if (--launch->unfinished == 0) {
    launch->job.run = complete;
    mr_queue_submit(completion_queue(launch), &launch->job);
  }
  client->pending_run_count--;
  pthread_cond_broadcast(&client->run_ended);
  pthread_mutex_unlock(&client->mutex);
}

mr_status mr_launch_track(mr_launch *launch, mr_event *finished) {
  mr_status status = launch->queue ? mr_queue_start(completion_queue(launch)) : MR_OK;
  launch->unfinished++;
  launch->client->pending_run_count++;
  if (!status) status = mr_event_on_ready(finished, on_run_finished, launch);
  if (status) {
    // The back end still uses the launch, so without a callback this must wait.
    mr_status_destroy(status);
    status = mr_event_await(finished);
    on_run_finished(launch, MR_OK);
  }
  mr_event_release(finished);
  launch->has_pending_runs = true;
  return status;
}

// A synchronous launch waits for the back end, and so completes on the caller's thread.
static bool is_last_to_finish(mr_launch *launch) {
  if (!launch->has_pending_runs) return true;
  mr_client *client = launch->client;
  pthread_mutex_lock(&client->mutex);
  while (!launch->queue && launch->unfinished > 1) {
    pthread_cond_wait(&client->run_ended, &client->mutex);
  }
  bool is_last = --launch->unfinished == 0;
  pthread_mutex_unlock(&client->mutex);
  return is_last;
}

// Whether the launch should go on.
static bool await_input(mr_launch *launch, mr_event *input) {
  while (input && !mr_event_wait_for(input, STOP_POLL_SECONDS)) {
    if (!*launch->stop) continue;
    mr_launch_fail(launch, mr_stop_status(launch->stop));
    return false;
  }
  if (mr_event_has_succeeded(input)) return true;
  launch->failed_input = mr_event_retain(input);
  return false;
}

bool mr_launch_await_inputs(mr_launch *launch) {
  if (!await_input(launch, launch->after)) return false;
  for (int i = 0; i < launch->executable->slot_count; i++) {
    const mr_slot *slot = &launch->slots[i];
    if (!slot->is_defined || !slot->buffer->ready) continue;
    if (slot->buffer->is_submitted && !mr_event_is_ready(slot->buffer->ready)) continue;
    if (!await_input(launch, slot->buffer->ready)) return false;
  }
  return true;
}

void mr_launch_finish(mr_launch *launch) {
  bool is_with_backend = launch->unfinished > 1 && !launch->own_stop;
  for (int i = 0; is_with_backend && i < launch->executable->slot_count; i++) {
    mr_buffer *buffer = launch->slots[i].buffer;
    if (buffer && buffer->ready == launch->done) buffer->is_submitted = true;
  }
  release_buffers(launch);
  if (is_last_to_finish(launch)) complete(&launch->job);
}
