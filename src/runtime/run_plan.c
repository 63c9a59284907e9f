// The first lane runs on the launch's own thread, and each other on its device's lane queue. A slot
// belongs to the lane of its device, but for the moment when a transfer from another defines it.
#include "runtime/run_plan.h"

// Blocks until the transfers that feed this step have arrived.
static mr_status await_step_inputs(const mr_lane_job *job, const mr_step *step) {
  mr_launch *launch = job->launch;
  if (launch->executable->image->plan.mesh_count > 1) {
    pthread_mutex_lock(&launch->mutex);
    for (int i = 0; i < step->inputs.count; i++) {
      for (int d = 0; d < job->lane->device_count; d++) {
        const mr_slot *slot =
            mr_launch_slot(launch, step->inputs.items[i], job->lane->positions[d]);
        while (!slot->is_defined && !launch->error) {
          pthread_cond_wait(&launch->changed, &launch->mutex);
        }
      }
    }
    pthread_mutex_unlock(&launch->mutex);
  }
  return mr_stop_status(launch->stop);
}

static mr_status run_call(const mr_lane_job *job, const mr_step *step) {
  mr_launch *launch = job->launch;
  const mr_lane *lane = job->lane;
  const mr_executable *executable = launch->executable;
  mr_buffer **argument = job->buffers;
  mr_buffer **result = job->buffers + (size_t)lane->device_count * step->inputs.count;
  size_t program = (size_t)lane->mesh * executable->image->plan.program_count + step->program;
  mr_run run = {.loaded = executable->loaded[program],
                .devices = job->devices,
                .device_count = lane->device_count,
                .position = lane->positions[0],
                .arguments = argument,
                .results = result,
                .stop = launch->stop,
                .launch_id = launch->id};
  for (int d = 0; d < lane->device_count; d++) {
    int position = lane->positions[d];
    for (int i = 0; i < step->inputs.count; i++) {
      *argument++ = mr_launch_slot(launch, step->inputs.items[i], position)->buffer;
    }
    for (int i = 0; i < step->outputs.count; i++) {
      MR_TRY(mr_launch_prepare_slot(launch, step->outputs.items[i], position, result++));
      mr_launch_slot(launch, step->outputs.items[i], position)->is_defined = true;
    }
  }
  MR_TRY(mr_launch_run(launch, lane->mesh, &run));
  return run.finished ? mr_launch_track(launch, run.finished) : MR_OK;
}

static mr_status transfer_shard(mr_launch *launch, int source, int target, int position) {
  mr_buffer *buffer = NULL;
  MR_TRY(mr_device_check_usable(mr_launch_device(launch, target, position)));
  MR_TRY(mr_launch_prepare_slot(launch, target, position, &buffer));
  MR_TRY(launch->client->backend->copy(buffer, mr_launch_slot(launch, source, position)->buffer));
  pthread_mutex_lock(&launch->mutex);
  mr_launch_slot(launch, target, position)->is_defined = true;
  pthread_cond_broadcast(&launch->changed);
  pthread_mutex_unlock(&launch->mutex);
  return MR_OK;
}

static mr_status run_step(const mr_lane_job *job, const mr_step *step) {
  MR_TRY(await_step_inputs(job, step));
  if (step->kind == MR_STEP_CALL) return run_call(job, step);
  for (int i = 0; i < step->inputs.count; i++) {
    for (int d = 0; d < job->lane->device_count; d++) {
      int value = step->inputs.items[i];
      int position = job->lane->positions[d];
      if (step->kind == MR_STEP_TRANSFER) {
        MR_TRY(transfer_shard(job->launch, value, step->outputs.items[i], position));
      } else {
        mr_slot *slot = mr_launch_slot(job->launch, value, position);
        mr_buffer_release(slot->buffer);
        slot->buffer = NULL;
      }
    }
  }
  return MR_OK;
}

static void run_lane(const mr_lane_job *job) {
  mr_launch *launch = job->launch;
  const mr_plan_mesh *mesh = &launch->executable->image->plan.meshes[job->lane->mesh];
  for (int i = 0; i < mesh->step_count; i++) {
    const mr_step *step = &mesh->steps[i];
    mr_status status = run_step(job, step);
    if (!status) continue;
    if (step->name) status = mr_status_add_context(status, "%s", step->name);
    if (launch->executable->lanes.count > 1) {
      status = mr_status_add_context(status, "on device %d", job->devices[0]->id);
    }
    mr_launch_fail(launch, status);
    return;
  }
  // Where the back end is still at work, the devices' events wait for the end of the whole launch.
  if (!launch->device_events || launch->unfinished > 1 || launch->own_stop) return;
  for (int d = 0; d < job->lane->device_count; d++) {
    mr_event_complete(launch->device_events[mesh->devices.items[job->lane->positions[d]]], MR_OK);
  }
}

static void run_queued_lane(mr_job *queued) {
  const mr_lane_job *job = (mr_lane_job *)queued;
  mr_launch *launch = job->launch;
  run_lane(job);
  pthread_mutex_lock(&launch->mutex);
  launch->running_lanes--;
  pthread_cond_broadcast(&launch->changed);
  pthread_mutex_unlock(&launch->mutex);
}

static void run_lanes(mr_launch *launch) {
  int lane_count = launch->executable->lanes.count;
  if (lane_count == 1) {
    run_lane(&launch->lanes[0]);
    return;
  }
  launch->running_lanes = lane_count - 1;
  pthread_mutex_lock(&launch->client->mutex);
  for (mr_lane_job *job = launch->lanes + 1; job < launch->lanes + lane_count; job++) {
    job->job.run = run_queued_lane;
    mr_queue_submit(job->devices[0]->lane_queue, &job->job);
  }
  pthread_mutex_unlock(&launch->client->mutex);

  run_lane(&launch->lanes[0]);
  pthread_mutex_lock(&launch->mutex);
  while (launch->running_lanes) pthread_cond_wait(&launch->changed, &launch->mutex);
  pthread_mutex_unlock(&launch->mutex);
}

static void run_launch(mr_job *job) {
  mr_launch *launch = (mr_launch *)job;
  if (mr_launch_await_inputs(launch)) run_lanes(launch);
  mr_launch_finish(launch);
}

void mr_launch_start(mr_launch *launch) {
  launch->job.run = run_launch;
  if (launch->queue) {
    mr_queue_submit(launch->queue, &launch->job);
  } else {
    run_launch(&launch->job);
  }
}
