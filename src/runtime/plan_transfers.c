#include "runtime/plan_transfers.h"

#include "base/allocator.h"
#include "runtime/cluster.h"
#include "runtime/plan_report.h"
#include "runtime/reshard.h"
#include "runtime/tracing.h"
#include "runtime/types.h"

// Handing a copy to another thread costs about as much as copying this.
enum { LARGEST_INLINE_COPY = 64 << 10 };

static mr_status read_sharding(mr_executable *executable, const char *text, mr_array_type whole,
                               const mr_sharding **out_sharding) {
  MR_TRY(mr_sharding_parse(executable->arena, (mr_meshes){0}, text, out_sharding));
  return mr_sharding_check(*out_sharding, (mr_integers){whole.dimensions, whole.rank});
}

mr_status mr_prepare_transfers(mr_executable *executable) {
  const mr_image *image = executable->image;
  const mr_plan *plan = &image->plan;
  const mr_sharding **shardings =
      MR_NEW_ARRAY(executable->arena, const mr_sharding *, 2 * (size_t)plan->resharding_count);
  executable->reshardings = shardings;
  for (int i = 0; i < plan->resharding_count; i++) {
    const mr_resharding *resharding = &plan->reshardings[i];
    MR_TRY(read_sharding(executable, resharding->source, resharding->type, shardings++));
    MR_TRY(read_sharding(executable, resharding->target, resharding->type, shardings++));
  }
  return image->pipeline ? mr_plan_check_memory(image->pipeline, executable->devices) : MR_OK;
}

static void define(mr_launch *launch, mr_slot *slot) {
  slot->is_defined = true;
  if (!slot->is_awaited) return;
  pthread_mutex_lock(&launch->mutex);
  pthread_cond_broadcast(&launch->changed);
  pthread_mutex_unlock(&launch->mutex);
}

static mr_status await(mr_launch *launch, mr_slot *slot) {
  if (slot->is_defined) return MR_OK;
  // A lane that spins is a running thread, so it does so only within the client's limit.
  bool may_spin = launch->executable->lanes.count <= mr_thread_pool_size(launch->client->pool);
  mr_waiter waiter = mr_launch_waiter(launch);
  while (may_spin && !*launch->stop && mr_wait_briefly(&waiter)) {
    if (slot->is_defined) return MR_OK;
  }
  pthread_mutex_lock(&launch->mutex);
  slot->is_awaited = true;
  while (!slot->is_defined && !launch->error) pthread_cond_wait(&launch->changed, &launch->mutex);
  pthread_mutex_unlock(&launch->mutex);
  return slot->is_defined ? MR_OK : mr_stop_status(&launch->own_stop);
}

void mr_launch_leave(mr_launch *launch) {
  pthread_mutex_lock(&launch->mutex);
  if (--launch->running_lanes == 0) pthread_cond_broadcast(&launch->changed);
  pthread_mutex_unlock(&launch->mutex);
}

typedef struct copy_job {
  mr_job job;
  mr_launch *launch;
  const mr_step *step;
  mr_buffer *source;  // Owned.
  mr_slot *target;
} copy_job;

static void run_copy(mr_job *queued) {
  copy_job job = *(copy_job *)queued;
  mr_launch *launch = job.launch;
  mr_deallocate(launch->client->allocator, queued);
  mr_status status = mr_stop_status(launch->stop);
  if (!status) status = mr_traced_copy(job.target->buffer, job.source);
  mr_buffer_release(job.source);
  if (!status) {
    define(launch, job.target);
  } else {
    const char *name = job.step->name ? job.step->name : "a transfer";
    mr_launch_fail(launch, mr_status_add_context(status, "%s", name));
  }
  mr_launch_leave(launch);
}

static mr_status start_copy(mr_launch *launch, const mr_step *step, mr_buffer *source,
                            mr_slot *target) {
  mr_queue *queue = source->memory->device->send_queue;
  MR_TRY(mr_queue_start(queue));
  copy_job *job = mr_allocate(launch->client->allocator, sizeof *job);
  if (!job) return mr_status_out_of_memory();
  *job = (copy_job){{.run = run_copy}, launch, step, mr_buffer_retain(source), target};
  launch->running_lanes++;
  mr_queue_submit(queue, &job->job);
  return MR_OK;
}

static const mr_cluster_vtable *cluster_of(const mr_launch *launch) {
  return launch->client->cluster->vtable;
}

static bool is_on_other_rank(const mr_launch *launch, int value, int position) {
  return launch->crossing && !mr_device_is_addressable(mr_launch_device(launch, value, position));
}

// The lowering never frees an argument that is sent, so only the launch's own are disowned.
static mr_buffer *lend(mr_launch *launch, int value, int position) {
  mr_slot *slot = mr_launch_slot(launch, value, position);
  slot->is_lent = !slot->is_guest;
  return slot->buffer;
}

static mr_status send_shard(mr_launch *launch, const mr_step *step, int index, int position) {
  int value = step->outputs.items[index];
  mr_buffer *source = lend(launch, step->inputs.items[index], position);
  if (is_on_other_rank(launch, value, position)) {
    return cluster_of(launch)->send(launch, source, value, position);
  }
  mr_slot *target = mr_launch_slot(launch, value, position);
  const mr_backend_vtable *backend = launch->client->backend;
  MR_TRY(mr_device_check_usable(mr_launch_device(launch, value, position)));
  // A result has its buffer already. It outlives the call, so it needs storage of its own.
  if (backend->charge && !target->buffer) {
    target->buffer = mr_buffer_retain(source);
    target->is_guest = true;
  } else {
    mr_buffer *copy = NULL;
    MR_TRY(mr_launch_prepare_slot(launch, value, position, &copy));
    bool is_quick = source->data && copy->memory->is_on_host && copy->size <= LARGEST_INLINE_COPY;
    if (!is_quick) return start_copy(launch, step, source, target);
    MR_TRY(mr_traced_copy(copy, source));
  }
  define(launch, target);
  return MR_OK;
}

mr_status mr_step_send(mr_launch *launch, const mr_step *step, int position) {
  for (int i = 0; i < step->inputs.count; i++) MR_TRY(send_shard(launch, step, i, position));
  return MR_OK;
}

mr_status mr_step_receive(mr_launch *launch, const mr_step *step, int position) {
  for (int i = 0; i < step->inputs.count; i++) {
    int value = step->inputs.items[i];
    mr_slot *slot = mr_launch_slot(launch, value, position);
    if (launch->crossing) MR_TRY(cluster_of(launch)->receive(launch, value, position));
    MR_TRY(await(launch, slot));
    if (!slot->is_guest) continue;
    mr_memory *memory = NULL;
    MR_TRY(mr_device_find_memory(mr_launch_device(launch, value, position),
                                 launch->executable->image->plan.values[value].memory_kind,
                                 &memory));
    MR_TRY(launch->client->backend->charge(memory, (int64_t)slot->buffer->size));
    slot->host = memory;
  }
  return MR_OK;
}

static void dismiss(const mr_launch *launch, mr_slot *slot) {
  if (!slot->host) return;
  mr_status_destroy(launch->client->backend->charge(slot->host, -(int64_t)slot->buffer->size));
  slot->host = NULL;
}

void mr_dismiss_guests(mr_launch *launch) {
  for (int i = 0; i < launch->executable->slot_count; i++) dismiss(launch, &launch->slots[i]);
}

mr_status mr_step_free(mr_launch *launch, const mr_step *step, int position) {
  const mr_backend_vtable *backend = launch->client->backend;
  for (int i = 0; i < step->inputs.count; i++) {
    mr_slot *slot = mr_launch_slot(launch, step->inputs.items[i], position);
    dismiss(launch, slot);
    if (slot->is_lent && backend->disown) backend->disown(slot->buffer);
    mr_buffer_release(slot->buffer);
    slot->buffer = NULL;
  }
  return MR_OK;
}

mr_status mr_step_offer(mr_launch *launch, const mr_step *step, int position) {
  for (int i = 0; i < step->inputs.count; i++) {
    int value = step->outputs.items[i];
    mr_buffer *source = lend(launch, step->inputs.items[i], position);
    bool has_reader = true;
    if (launch->crossing) {
      MR_TRY(cluster_of(launch)->offer(launch, source, value, position, &has_reader));
    }
    if (!has_reader) continue;
    mr_slot *offer = mr_launch_slot(launch, value, position);
    offer->buffer = mr_buffer_retain(source);
    define(launch, offer);
  }
  return MR_OK;
}

static int count_devices_here(const mr_launch *launch, int value) {
  const mr_plan *plan = &launch->executable->image->plan;
  int count = 0;
  for (int i = 0; i < plan->meshes[plan->values[value].mesh].devices.count; i++) {
    count += !is_on_other_rank(launch, value, i);
  }
  return count;
}

// `buffers` has room for the offer's shards.
static mr_status fill_from_offer(mr_launch *launch, const mr_step *step, int position,
                                 mr_buffer **buffers, int count) {
  const mr_executable *executable = launch->executable;
  const mr_sharding *const *shardings = executable->reshardings + 2 * (size_t)step->resharding;
  mr_slot *offer = mr_launch_slot(launch, step->inputs.items[0], 0);
  if (launch->crossing) MR_TRY(cluster_of(launch)->accept(launch, step, position, buffers));
  for (int i = 0; i < count; i++) {
    if (is_on_other_rank(launch, step->inputs.items[0], i)) continue;
    MR_TRY(await(launch, &offer[i]));
    buffers[i] = offer[i].buffer;
  }
  mr_buffer *target = NULL;
  MR_TRY(mr_launch_prepare_slot(launch, step->outputs.items[0], position, &target));
  mr_sharded_data source = {executable->image->plan.reshardings[step->resharding].type,
                            shardings[0], buffers};
  MR_TRY(mr_fill_shard(&source, shardings[1], position, target));
  if (++offer->reader_count < count_devices_here(launch, step->outputs.items[0])) return MR_OK;
  for (int i = 0; i < count; i++) {
    mr_buffer_release(offer[i].buffer);
    offer[i].buffer = NULL;
  }
  return MR_OK;
}

mr_status mr_step_reshard(mr_launch *launch, const mr_step *step, int position) {
  const mr_plan *plan = &launch->executable->image->plan;
  int count = plan->meshes[plan->values[step->inputs.items[0]].mesh].devices.count;
  const mr_allocator *allocator = launch->client->allocator;
  mr_buffer **buffers = (mr_buffer **)mr_allocate(allocator, (size_t)count * sizeof *buffers);
  if (!buffers) return mr_status_out_of_memory();
  mr_status status = fill_from_offer(launch, step, position, buffers, count);
  for (int i = 0; i < count; i++) {
    if (is_on_other_rank(launch, step->inputs.items[0], i)) mr_buffer_release(buffers[i]);
  }
  mr_deallocate(allocator, (void *)buffers);
  return status;
}
