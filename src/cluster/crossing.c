#include "cluster/crossing.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/allocator.h"
#include "base/hash.h"
#include "cluster/faults.h"
#include "cluster/turns.h"

static mr_ranks *ranks_of(const mr_launch *launch) {
  return mr_ranks_of(launch->client->cluster);
}

static void link_values(const mr_plan *plan, mr_crossing *crossing) {
  for (const mr_plan_mesh *mesh = plan->meshes; mesh < plan->meshes + plan->mesh_count; mesh++) {
    for (const mr_step *step = mesh->steps; step < mesh->steps + mesh->step_count; step++) {
      if (step->kind == MR_STEP_RESHARD) crossing->links[step->inputs.items[0]] = step;
      for (int i = 0; step->kind == MR_STEP_TRANSFER && i < step->outputs.count; i++) {
        crossing->links[step->outputs.items[i]] = step;
      }
    }
  }
}

mr_status mr_crossing_admit(mr_launch *launch) {
  mr_ranks *ranks = ranks_of(launch);
  MR_TRY(mr_check_thread(ranks));
  MR_TRY(mr_cluster_check(&ranks->cluster));
  const mr_plan *plan = &launch->executable->image->plan;
  int device_count = launch->client->addressable_devices.count;
  size_t size = sizeof(mr_crossing) + (size_t)device_count * sizeof(mr_parcels) +
                (size_t)plan->value_count * sizeof(mr_step *);
  mr_crossing *crossing = mr_allocate(launch->client->allocator, size);
  if (!crossing) return mr_status_out_of_memory();
  for (int i = 0; i < device_count; i++) crossing->parcels[i] = (mr_parcels){ranks, launch->stop};
  crossing->links = (const mr_step **)(crossing->parcels + device_count);
  link_values(plan, crossing);
  launch->crossing = crossing;
  return MR_OK;
}

void mr_crossing_start(mr_launch *launch) {
  mr_ranks *ranks = ranks_of(launch);
  mr_queue *queue = launch->queue;
  pthread_mutex_lock(&ranks->order_mutex);
  launch->crossing->turn = mr_take_turn(ranks);
  if (queue) mr_queue_submit(queue, &launch->job);
  pthread_mutex_unlock(&ranks->order_mutex);
  if (!queue) launch->job.run(&launch->job);
}

// One saved executable may be loaded on any devices.
static uint64_t hash_devices(const mr_launch *launch) {
  uint64_t hash = (uint64_t)launch->client->devices.count;
  for (int i = 0; i < launch->executable->image->plan.device_count; i++) {
    hash = mr_hash_combine(hash, (uint64_t)launch->devices[i]->id);
  }
  return hash;
}

static mr_status agree_to_run(const mr_launch *launch) {
  const mr_image *image = launch->executable->image;
  char topic[256];
  snprintf(topic, sizeof topic,
           "calling %.80s (fingerprint %s, launch id %" PRIu64 ", placement %08" PRIx32
           " on %d devices)",
           image->signature.name, image->fingerprint, launch->id, (uint32_t)hash_devices(launch),
           launch->client->devices.count);
  mr_status own = launch->failed_input ? launch->failed_input->status : launch->error;
  return mr_agree(ranks_of(launch), topic, own, own ? NULL : launch->stop);
}

// The launch takes the error, unless it has failed through an input.
static void fail(mr_launch *launch, mr_status status) {
  if (launch->failed_input) {
    mr_status_destroy(status);
  } else if (status) {
    mr_launch_fail(launch, status);
  }
}

bool mr_crossing_begin(mr_launch *launch) {
  mr_ranks *ranks = ranks_of(launch);
  mr_await_turn(ranks, launch->crossing->turn);
  mr_status status = agree_to_run(launch);
  pthread_mutex_lock(&ranks->mutex);
  if (!status) status = mr_cluster_check(&ranks->cluster);
  if (!status) ranks->running = launch;
  pthread_mutex_unlock(&ranks->mutex);
  launch->crossing->has_begun = !status;
  fail(launch, status);
  return launch->crossing->has_begun;
}

static bool has_failed(mr_launch *launch) {
  pthread_mutex_lock(&launch->mutex);
  bool has_error = launch->error != NULL;
  pthread_mutex_unlock(&launch->mutex);
  return has_error;
}

void mr_crossing_end(mr_launch *launch) {
  mr_ranks *ranks = ranks_of(launch);
  mr_crossing *crossing = launch->crossing;
  for (int i = 0; !has_failed(launch) && i < launch->client->addressable_devices.count; i++) {
    fail(launch, mr_await_parcels(&crossing->parcels[i]));
  }
  pthread_mutex_lock(&ranks->mutex);
  ranks->running = NULL;
  pthread_mutex_unlock(&ranks->mutex);
  if (crossing->has_begun) mr_ranks_abandon(ranks, launch->error);
  mr_end_turn(ranks);
}

void mr_crossing_discard(mr_launch *launch) {
  mr_deallocate(launch->client->allocator, launch->crossing);
}

// A rank's devices have consecutive ids, so they differ modulo the most that any rank has.
mr_status mr_find_route(const mr_launch *launch, int64_t stream, const mr_device *source,
                        const mr_device *target, mr_route *out_route) {
  const mr_ranks *ranks = ranks_of(launch);
  int64_t width = mr_divide_up(launch->client->devices.count, mr_rank_count(ranks));
  if (stream < 0 || stream >= ranks->largest_tag / (width * width)) {
    return mr_status_create(MR_OUT_OF_RANGE,
                            "the program has more transfers, or higher channels, than MPI's %d "
                            "tags can tell apart; give each rank fewer devices",
                            ranks->largest_tag);
  }
  int64_t tag = 1 + (stream * width + source->id % width) * width + target->id % width;
  const mr_device *other = mr_device_is_addressable(source) ? target : source;
  *out_route = (mr_route){other->process_index, (int)tag};
  return MR_OK;
}
