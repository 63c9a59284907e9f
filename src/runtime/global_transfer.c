#include "runtime/global_transfer.h"

#include "base/allocator.h"
#include "runtime/cluster.h"
#include "runtime/reshard.h"

// It owns a reference to all that it names.
typedef struct movement {
  mr_job job;
  mr_array *source;  // A handle of its own, which nobody can donate.
  mr_sharding *sharding;
  mr_array *target;  // Those of its shards that have no storage are filled. NULL for a download.
  void *host_data;
  mr_event *source_ready;
  mr_event *done;
  mr_buffer **buffers;  // The source's, by position. Those from other processes are owned.
  bool is_fresh[];      // For each of the target's shards.
} movement;

static void release_fetched(movement *work) {
  const mr_array *source = work->source;
  if (!work->buffers || !source->client->cluster) return;
  for (int i = 0; i < source->shard_count; i++) work->buffers[source->shards[i].position] = NULL;
  for (int i = 0; i < mr_mesh_size(work->sharding->mesh); i++) mr_buffer_release(work->buffers[i]);
}

static void destroy_movement(movement *work) {
  mr_client *client = mr_client_retain(work->source->client);
  release_fetched(work);
  mr_array_destroy(work->source);
  mr_array_destroy(work->target);
  mr_sharding_release(work->sharding);
  mr_event_release(work->source_ready);
  mr_event_release(work->done);
  mr_deallocate(client->allocator, (void *)work->buffers);
  mr_deallocate(client->allocator, work);
  mr_client_release(client);
}

static mr_status index_source(movement *work) {
  const mr_array *source = work->source;
  MR_TRY(mr_array_get_sharding(source, &work->sharding));
  MR_TRY(mr_array_ready_event(work->source, &work->source_ready));
  size_t size = (size_t)mr_mesh_size(work->sharding->mesh) * sizeof(mr_buffer *);
  work->buffers = (mr_buffer **)mr_allocate(source->client->allocator, size);
  if (!work->buffers) return mr_status_out_of_memory();
  for (int i = 0; i < source->shard_count; i++) {
    work->buffers[source->shards[i].position] = source->shards[i].buffer;
  }
  return MR_OK;
}

static mr_status create_movement(mr_array *array, int target_count, movement **out_work) {
  const mr_allocator *allocator = array->client->allocator;
  movement *work = mr_allocate(allocator, sizeof *work + (size_t)target_count * sizeof(bool));
  if (!work) return mr_status_out_of_memory();
  mr_status status = mr_array_share(array, &work->source);
  if (status) {
    mr_deallocate(allocator, work);
    return status;
  }
  status = index_source(work);
  if (status) {
    destroy_movement(work);
    return status;
  }
  *out_work = work;
  return MR_OK;
}

static mr_sharded_data source_data(const movement *work) {
  return (mr_sharded_data){work->source->type, work->sharding, work->buffers};
}

static mr_status move_data(const movement *work) {
  mr_sharded_data source = source_data(work);
  const mr_array *target = work->target;
  if (!target) return mr_download_shards(work->source->client->allocator, &source, work->host_data);
  for (int i = 0; i < target->shard_count; i++) {
    const mr_shard *shard = &target->shards[i];
    if (work->is_fresh[i])
      MR_TRY(mr_fill_shard(&source, target->sharding, shard->position, shard->buffer));
  }
  return MR_OK;
}

// The buffers go before the event, so that whoever awaits it can donate them without a copy.
static void run_movement(mr_job *job) {
  movement *work = (movement *)job;
  mr_event *done = mr_event_retain(work->done);
  mr_event *source_ready = mr_event_retain(work->source_ready);
  bool has_data = mr_event_has_succeeded(source_ready);
  mr_status status = has_data ? move_data(work) : MR_OK;
  destroy_movement(work);
  mr_event_finish_after(done, source_ready, status);
}

static mr_queue *queue_of(const movement *work) {
  return mr_array_device(work->source)->transfer_queue;
}

static void submit_movement(void *state, mr_status status) {
  (void)status;
  movement *work = state;
  mr_queue_submit(queue_of(work), &work->job);
}

// Takes `work`, and ends `out_done` when the data has moved.
static mr_status start_movement(movement *work, mr_event **out_done) {
  mr_status status = mr_event_create(work->source->client->allocator, &work->done);
  if (!status && !mr_event_is_ready(work->source_ready)) status = mr_queue_start(queue_of(work));
  if (status) {
    destroy_movement(work);
    return status;
  }
  *out_done = mr_event_retain(work->done);
  for (int i = 0; work->target && i < work->target->shard_count; i++) {
    if (work->is_fresh[i]) work->target->shards[i].buffer->ready = mr_event_retain(work->done);
  }
  work->job.run = run_movement;
  if (mr_event_is_ready(work->source_ready)) {
    run_movement(&work->job);
    return MR_OK;
  }
  status = mr_event_on_ready(work->source_ready, submit_movement, work);
  if (!status) return MR_OK;
  destroy_movement(work);
  mr_event_release(*out_done);
  *out_done = NULL;
  return status;
}

// Takes `work`.
static mr_status move_now(movement *work) {
  mr_status status = mr_event_await(work->source_ready);
  if (!status) status = move_data(work);
  destroy_movement(work);
  return status;
}

// Takes `work` if it fails.
static mr_status fetch_shards(movement *work, bool wants_nothing) {
  mr_cluster *cluster = work->source->client->cluster;
  mr_shard_request request = {work->source, work->target, wants_nothing, work->buffers};
  mr_status status = cluster->vtable->fetch_shards(cluster, &request);
  if (status) destroy_movement(work);
  return status;
}

mr_status mr_download_sharded(mr_array *array, void *out_data, mr_event **out_event) {
  movement *work = NULL;
  MR_TRY(create_movement(array, 0, &work));
  work->host_data = out_data;
  if (array->is_joint) MR_TRY(fetch_shards(work, false));
  return out_event ? start_movement(work, out_event) : move_now(work);
}

mr_status mr_gather_sharded(mr_array *array, bool is_receiver, void *out_data) {
  movement *work = NULL;
  MR_TRY(create_movement(array, 0, &work));
  work->host_data = out_data;
  MR_TRY(fetch_shards(work, !is_receiver));
  if (is_receiver) return move_now(work);
  destroy_movement(work);
  return MR_OK;
}

static mr_status choose_shards(movement *work, mr_array *target, mr_copy_mode mode) {
  mr_sharded_data source = source_data(work);
  for (int position = 0; position < mr_mesh_size(target->sharding->mesh); position++) {
    mr_memory *memory = NULL;
    MR_TRY(mr_sharding_find_memory(target->client, target->sharding, position, &memory));
    if (!memory) continue;
    mr_buffer *equal = mr_find_equal_shard(&source, target->sharding, position, memory->device);
    if (mode != MR_COPY_ALWAYS && equal && equal->memory == memory) {
      mr_array_add_shard(target, equal, position);
    } else {
      work->is_fresh[target->shard_count] = true;
      MR_TRY(mr_array_add_empty_shard(target, memory, position));
    }
  }
  return mr_array_share(target, &work->target);
}

static mr_status fill_resharded(mr_array *array, mr_array *target, mr_copy_mode mode) {
  movement *work = NULL;
  MR_TRY(create_movement(array, mr_mesh_size(target->sharding->mesh), &work));
  mr_status status = choose_shards(work, target, mode);
  if (status) {
    destroy_movement(work);
    return status;
  }
  // A target of this rank's own may differ from the others', so it cannot decide who takes part.
  bool is_in_place = target->is_joint && mr_sharding_equivalent(work->sharding, target->sharding);
  if (array->is_joint && !is_in_place) MR_TRY(fetch_shards(work, false));
  if (!array->shard_count || mr_event_has_succeeded(work->source_ready)) return move_now(work);
  mr_event *done = NULL;
  status = start_movement(work, &done);
  mr_event_release(done);
  return status;
}

mr_status mr_reshard(mr_array *array, const mr_sharding *sharding, mr_copy_mode mode,
                     bool stays_joint, mr_array **out_array) {
  if ((unsigned)mode > MR_COPY_DONATE) {
    return mr_status_create(MR_INVALID_ARGUMENT, "%d is not a way to copy", (int)mode);
  }
  mr_array *target = NULL;
  MR_TRY(mr_array_begin_sharded(array->client, array->type, sharding, &target));
  target->is_joint |= stays_joint && array->is_joint;
  MR_TRY(mr_array_hand_over(target, fill_resharded(array, target, mode), out_array));
  if (mode == MR_COPY_DONATE) mr_array_discard(array, MR_ARRAY_DONATED);
  return MR_OK;
}

mr_status mr_array_reshard(mr_array *array, const mr_sharding *sharding, mr_copy_mode mode,
                           mr_array **out_array) {
  return mr_reshard(array, sharding, mode, true, out_array);
}
