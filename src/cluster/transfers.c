#include "cluster/transfers.h"

#include "base/allocator.h"
#include "cluster/crossing.h"
#include "cluster/pieces.h"
#include "runtime/plan_report.h"

static const mr_plan *plan_of(const mr_launch *launch) {
  return &launch->executable->image->plan;
}

// The device that sends a shard of a transfer's output.
static const mr_device *sender_of(const mr_launch *launch, int value, int position) {
  return mr_launch_device(launch, launch->crossing->links[value]->inputs.items[0], position);
}

mr_status mr_transfer_send(mr_launch *launch, mr_buffer *source, int value, int position) {
  const mr_device *sender = sender_of(launch, value, position);
  mr_route route;
  MR_TRY(mr_find_route(launch, value, sender, mr_launch_device(launch, value, position), &route));
  return mr_send_buffer(mr_parcels_of(launch, sender), route, source);
}

static bool is_to_come(const mr_launch *launch, int value, int position) {
  return launch->crossing->links[value] &&
         !mr_device_is_addressable(sender_of(launch, value, position)) &&
         !mr_launch_slot(launch, value, position)->is_defined;
}

static mr_status expect(mr_launch *launch, int value, int position) {
  mr_buffer *buffer = NULL;
  MR_TRY(mr_launch_prepare_slot(launch, value, position, &buffer));
  mr_slot *slot = mr_launch_slot(launch, value, position);
  if (slot->is_expected) return MR_OK;
  slot->is_expected = true;
  const mr_device *device = buffer->memory->device;
  mr_route route;
  MR_TRY(mr_find_route(launch, value, sender_of(launch, value, position), device, &route));
  return mr_expect_buffer(mr_parcels_of(launch, device), route, buffer);
}

// The plan counts a value from the step that receives it, so a device with a limit waits till then.
mr_status mr_transfer_look_ahead(mr_launch *launch, int mesh, const mr_step *step, int position) {
  const mr_plan_mesh *steps = &plan_of(launch)->meshes[mesh];
  const mr_device *device = launch->devices[steps->devices.items[position]];
  MR_TRY(mr_reap_parcels(mr_parcels_of(launch, device)));
  if (mr_device_memory_limit(device) != MR_ABSENT) return MR_OK;
  for (step++; step < steps->steps + steps->step_count && step->kind != MR_STEP_CALL; step++) {
    for (int i = 0; step->kind == MR_STEP_RECEIVE && i < step->inputs.count; i++) {
      int value = step->inputs.items[i];
      if (is_to_come(launch, value, position)) MR_TRY(expect(launch, value, position));
    }
  }
  return MR_OK;
}

mr_status mr_transfer_receive(mr_launch *launch, int value, int position) {
  if (!is_to_come(launch, value, position)) return MR_OK;
  MR_TRY(expect(launch, value, position));
  mr_slot *slot = mr_launch_slot(launch, value, position);
  MR_TRY(mr_await_buffer(mr_parcels_of(launch, slot->buffer->memory->device), slot->buffer));
  slot->is_defined = true;
  return MR_OK;
}

// One resharding, for which both ends work out alike who sends what.
typedef struct resharding {
  mr_launch *launch;
  int offer;
  int result;
  mr_array_type type;
  const mr_sharding *source;
  const mr_sharding *target;
  int *owners;
  int *holders;
} resharding;

static mr_status open_resharding(mr_launch *launch, const mr_step *step, resharding *out_work) {
  const mr_sharding *const *shardings =
      launch->executable->reshardings + 2 * (size_t)step->resharding;
  int count = mr_mesh_size(shardings[0]->mesh);
  int *lists = mr_allocate(launch->client->allocator, 2 * (size_t)count * sizeof(int));
  if (!lists) return mr_status_out_of_memory();
  *out_work = (resharding){launch,
                           step->inputs.items[0],
                           step->outputs.items[0],
                           plan_of(launch)->reshardings[step->resharding].type,
                           shardings[0],
                           shardings[1],
                           lists,
                           lists + count};
  for (int i = 0; i < count; i++) {
    lists[i] = mr_launch_device(launch, out_work->offer, i)->process_index;
  }
  return MR_OK;
}

// `holders` must be those of the reader's rank.
static bool is_sent(const resharding *work, int position, int reader) {
  return work->owners[position] !=
             mr_launch_device(work->launch, work->result, reader)->process_index &&
         work->holders[mr_piece_at(work->source, position)] == position &&
         mr_shards_overlap(work->type, work->source, position, work->target, reader);
}

static mr_status send_to_readers(const resharding *work, mr_buffer *source, int position,
                                 bool *out_has_reader) {
  const mr_device *sender = mr_launch_device(work->launch, work->offer, position);
  *out_has_reader = false;
  for (int reader = 0; reader < mr_mesh_size(work->target->mesh); reader++) {
    const mr_device *device = mr_launch_device(work->launch, work->result, reader);
    *out_has_reader |= mr_device_is_addressable(device);
    mr_choose_holders(work->source, work->owners, device->process_index, work->holders);
    if (!is_sent(work, position, reader)) continue;
    mr_route route;
    MR_TRY(mr_find_route(work->launch, work->offer, sender, device, &route));
    MR_TRY(mr_send_buffer(mr_parcels_of(work->launch, sender), route, source));
  }
  return MR_OK;
}

mr_status mr_transfer_offer(mr_launch *launch, mr_buffer *source, int value, int position,
                            bool *out_has_reader) {
  resharding work;
  MR_TRY(open_resharding(launch, launch->crossing->links[value], &work));
  mr_status status = send_to_readers(&work, source, position, out_has_reader);
  mr_deallocate(launch->client->allocator, work.owners);
  return status;
}

static mr_status receive_from_holders(const resharding *work, int reader, mr_buffer **buffers) {
  const mr_device *device = mr_launch_device(work->launch, work->result, reader);
  mr_parcels *parcels = mr_parcels_of(work->launch, device);
  mr_array_type type = plan_of(work->launch)->values[work->offer].type;
  int count = mr_mesh_size(work->source->mesh);
  mr_choose_holders(work->source, work->owners, device->process_index, work->holders);
  for (int position = 0; position < count; position++) {
    if (!is_sent(work, position, reader)) continue;
    const mr_device *sender = mr_launch_device(work->launch, work->offer, position);
    mr_route route;
    MR_TRY(mr_find_route(work->launch, work->offer, sender, device, &route));
    MR_TRY(mr_expect_shard(parcels, route, device, type, &buffers[position]));
  }
  for (int position = 0; position < count; position++) {
    if (buffers[position]) MR_TRY(mr_await_buffer(parcels, buffers[position]));
  }
  return MR_OK;
}

mr_status mr_transfer_accept(mr_launch *launch, const mr_step *step, int position,
                             mr_buffer **buffers) {
  resharding work;
  MR_TRY(open_resharding(launch, step, &work));
  mr_status status = receive_from_holders(&work, position, buffers);
  mr_deallocate(launch->client->allocator, work.owners);
  return status;
}
