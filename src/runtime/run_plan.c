// The first lane runs on the launch's own thread, and each other on its device's lane queue.
#include "runtime/run_plan.h"

#include "runtime/cluster.h"
#include "runtime/plan_transfers.h"
#include "runtime/tracing.h"

// A second reference keeps the back end from overwriting an input.
static void hold_kept(const mr_lane_job *job, const mr_step *step, bool holds) {
  for (int i = 0; i < step->kept.count; i++) {
    for (int d = 0; d < job->lane->device_count; d++) {
      mr_slot *slot = mr_launch_slot(job->launch, step->kept.items[i], job->lane->positions[d]);
      if (holds) {
        mr_buffer_retain(slot->buffer);
      } else {
        mr_buffer_release(slot->buffer);
      }
    }
  }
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
                .launch_id = launch->id,
                .host_transfer = launch->host_transfer,
                .host_transfer_state = launch->host_transfer_state,
                .is_fragment = executable->image->pipeline != NULL};
  for (int d = 0; d < lane->device_count; d++) {
    int position = lane->positions[d];
    for (int i = 0; i < step->inputs.count; i++) {
      *argument++ = mr_launch_slot(launch, step->inputs.items[i], position)->buffer;
    }
    for (int i = 0; i < step->outputs.count; i++) {
      MR_TRY(mr_launch_prepare_slot(launch, step->outputs.items[i], position, result++));
    }
  }
  if (launch->crossing) {
    MR_TRY(launch->client->cluster->vtable->look_ahead(launch, lane->mesh, step, run.position));
  }
  hold_kept(job, step, true);
  int64_t start = mr_trace_begin(MR_TRACE_PROGRAM);
  mr_status status = mr_launch_run(launch, lane->mesh, &run);
  for (int d = 0; start && d < lane->device_count; d++) {
    mr_trace_program(start, executable, step, job->devices[d], status ? NULL : run.finished);
  }
  hold_kept(job, step, false);
  MR_TRY(status);
  return run.finished ? mr_launch_track(launch, run.finished) : MR_OK;
}

static mr_status run_step(const mr_lane_job *job, const mr_step *step) {
  static mr_status (*const moves[MR_STEP_KIND_COUNT])(mr_launch *, const mr_step *, int) = {
      [MR_STEP_TRANSFER] = mr_step_send,   [MR_STEP_FREE] = mr_step_free,
      [MR_STEP_RECEIVE] = mr_step_receive, [MR_STEP_OFFER] = mr_step_offer,
      [MR_STEP_RESHARD] = mr_step_reshard,
  };
  MR_TRY(mr_stop_status(job->launch->stop));
  if (step->kind == MR_STEP_CALL) return run_call(job, step);
  for (int d = 0; d < job->lane->device_count; d++) {
    int64_t start = mr_trace_begin(MR_TRACE_TRANSFER);
    MR_TRY(moves[step->kind](job->launch, step, job->lane->positions[d]));
    if (start) mr_trace_move(start, job->launch->executable, step, job->devices[d]);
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
  run_lane(job);
  mr_launch_leave(job->launch);
}

static void start_other_lanes(mr_launch *launch, int lane_count) {
  launch->running_lanes = lane_count - 1;
  pthread_mutex_lock(&launch->client->mutex);
  for (mr_lane_job *job = launch->lanes + 1; job < launch->lanes + lane_count; job++) {
    job->job.run = run_queued_lane;
    mr_queue_submit(job->devices[0]->lane_queue, &job->job);
  }
  pthread_mutex_unlock(&launch->client->mutex);
}

static void run_lanes(mr_launch *launch) {
  int lane_count = launch->executable->lanes.count;
  if (lane_count == 0) return;
  if (lane_count > 1) start_other_lanes(launch, lane_count);
  run_lane(&launch->lanes[0]);
  if (lane_count == 1 && !launch->executable->image->pipeline) return;

  mr_waiter waiter = mr_launch_waiter(launch);
  while (launch->running_lanes && mr_wait_briefly(&waiter)) continue;
  // The last to leave may still hold the mutex.
  pthread_mutex_lock(&launch->mutex);
  while (launch->running_lanes) pthread_cond_wait(&launch->changed, &launch->mutex);
  pthread_mutex_unlock(&launch->mutex);
  if (launch->own_stop) mr_dismiss_guests(launch);
}

static void hand_over(mr_launch *launch) {
  mr_status status = launch->client->backend->run_plan(launch);
  if (status) mr_launch_fail(launch, status);
}

// The other ranks must hear of a launch even if its inputs have failed.
static void run_jointly(mr_launch *launch) {
  const mr_cluster_vtable *cluster = launch->client->cluster->vtable;
  if (cluster->begin(launch)) run_lanes(launch);
  cluster->end(launch);
}

static void run_launch(mr_job *job) {
  mr_launch *launch = (mr_launch *)job;
  int64_t start = mr_trace_begin(MR_TRACE_CALL);
  bool has_inputs = mr_launch_await_inputs(launch);
  if (launch->crossing) {
    run_jointly(launch);
  } else if (has_inputs) {
    (launch->client->backend->run_plan ? hand_over : run_lanes)(launch);
  }
  if (start)
    mr_trace_on_host(start, MR_TRACE_CALL,
                     launch->label ? launch->label : mr_executable_name(launch->called));
  mr_launch_finish(launch);
}

void mr_launch_start(mr_launch *launch) {
  launch->job.run = run_launch;
  if (launch->crossing) {
    launch->client->cluster->vtable->start(launch);
  } else if (launch->queue) {
    mr_queue_submit(launch->queue, &launch->job);
  } else {
    run_launch(&launch->job);
  }
}
