#include "cluster/transport.h"

#include <string.h>

#include "cluster/collectives.h"
#include "cluster/crossing.h"
#include "runtime/shared_memory/transport.h"

// Keeps a permute's messages apart from those of the program's own sends.
enum { PERMUTE_CHANNEL = -1 };

static mr_launch *launch_of(const mr_endpoint *self) {
  return self->rendezvous->launch;
}

static const mr_device *device_at(const mr_endpoint *self, int position) {
  const mr_launch *launch = launch_of(self);
  return launch
      ->devices[launch->executable->image->plan.meshes[self->mesh].devices.items[position]];
}

static bool is_here(const mr_endpoint *self, int position) {
  return mr_device_is_addressable(device_at(self, position));
}

static mr_parcels *parcels_of(const mr_endpoint *self) {
  return mr_parcels_of(launch_of(self), device_at(self, self->transport.position));
}

static mr_status find_route(const mr_endpoint *self, int64_t channel, int source, int target,
                            mr_route *out_route) {
  const mr_launch *launch = launch_of(self);
  int64_t stream =
      launch->executable->image->plan.value_count + mr_min(channel, INT32_MAX) - PERMUTE_CHANNEL;
  return mr_find_route(launch, stream, device_at(self, source), device_at(self, target), out_route);
}

static mr_status post(mr_endpoint *self, const mr_message *message, mr_parcels *parcels) {
  mr_transport *transport = &self->transport;
  if (is_here(self, message->peer)) return mr_shared_memory_transport.send(transport, message);
  mr_route route;
  MR_TRY(find_route(self, message->channel, transport->position, message->peer, &route));
  return mr_send_copy(parcels, route, message->data, message->size);
}

static mr_status send_message(mr_transport *transport, const mr_message *message) {
  mr_endpoint *self = (mr_endpoint *)transport;
  MR_TRY(mr_reap_parcels(parcels_of(self)));
  return post(self, message, parcels_of(self));
}

static mr_status receive_message(mr_transport *transport, const mr_message *message) {
  mr_endpoint *self = (mr_endpoint *)transport;
  if (is_here(self, message->peer)) return mr_shared_memory_transport.receive(transport, message);
  mr_route route;
  MR_TRY(find_route(self, message->channel, message->peer, transport->position, &route));
  mr_endpoint_pause(self);
  MR_TRY(mr_receive_copy(parcels_of(self), route, message->data, message->size));
  mr_endpoint_enter(self);
  return MR_OK;
}

static mr_status permute_part(mr_endpoint *self, const mr_collective *collective, int part,
                              mr_parcels *parcels) {
  mr_message message = {.channel = PERMUTE_CHANNEL,
                        .data = collective->operands[part],
                        .size = (size_t)mr_collective_operand_size(collective, part)};
  if (!message.size) return MR_OK;
  for (message.peer = 0; message.peer < collective->member_count; message.peer++) {
    if (collective->members[message.peer] != collective->rank) continue;
    MR_TRY(post(self, &message, parcels));
  }
  message.peer = collective->members[collective->rank];
  message.data = collective->results[part];
  if (message.peer >= 0) return receive_message(&self->transport, &message);
  memset(message.data, 0, message.size);
  return MR_OK;
}

// It waits for its own messages too, or a device that only sends would pile them up.
static mr_status permute(mr_endpoint *self, const mr_collective *collective) {
  mr_parcels parcels = {parcels_of(self)->ranks, launch_of(self)->stop};
  for (int part = 0; part < collective->part_count; part++) {
    MR_TRY(permute_part(self, collective, part, &parcels));
  }
  mr_endpoint_pause(self);
  MR_TRY(mr_await_parcels(&parcels));
  mr_endpoint_enter(self);
  return MR_OK;
}

static mr_status follow(mr_endpoint *self, int leader) {
  mr_give_signal(self, leader, MR_OFFERED);
  return mr_await_signal(self, leader, MR_RELEASED, mr_signal_count(self, leader, MR_OFFERED));
}

static bool is_follower(const mr_endpoint *self, int position) {
  return position != self->transport.position && is_here(self, position);
}

static mr_status await_followers(mr_endpoint *self, const mr_collective *collective) {
  for (int i = 0; i < collective->member_count; i++) {
    int peer = collective->members[i];
    if (!is_follower(self, peer)) continue;
    MR_TRY(mr_await_signal(self, peer, MR_OFFERED, mr_signal_count(self, peer, MR_RELEASED) + 1));
    MR_TRY(mr_begin_access(self));
    mr_status status = mr_check_post(self, &self->peers[peer]);
    mr_end_access(self);
    MR_TRY(status);
  }
  return MR_OK;
}

static mr_status lead(mr_endpoint *self, const mr_collective *collective) {
  MR_TRY(await_followers(self, collective));
  mr_group *group = NULL;
  mr_endpoint_pause(self);
  MR_TRY(mr_find_group(launch_of(self), self->mesh, collective, &group));
  mr_endpoint_enter(self);
  MR_TRY(mr_lead_collective(self, group));
  for (int i = 0; i < collective->member_count; i++) {
    int peer = collective->members[i];
    if (is_follower(self, peer)) mr_give_signal(self, peer, MR_RELEASED);
  }
  return MR_OK;
}

static bool crosses_ranks(const mr_endpoint *self, const mr_collective *collective) {
  for (int i = 0; i < collective->member_count; i++) {
    int member = collective->members[i];
    bool is_permute = collective->kind == MR_COLLECTIVE_PERMUTE;
    if (is_permute ? member >= 0 && is_here(self, member) != is_here(self, i)
                   : !is_here(self, member)) {
      return true;
    }
  }
  return false;
}

static mr_status collect_across(mr_endpoint *self, const mr_collective *collective) {
  if (collective->kind == MR_COLLECTIVE_PERMUTE) return permute(self, collective);
  MR_TRY(mr_settle_offers(self));
  self->post = (mr_post){.collective = *collective, .run = self->finished_runs};
  const int32_t *leader = collective->members;
  while (!is_here(self, *leader)) leader++;
  return *leader == self->transport.position ? lead(self, collective) : follow(self, *leader);
}

static mr_status collect(mr_transport *transport, const mr_collective *collective) {
  mr_endpoint *self = (mr_endpoint *)transport;
  if (!crosses_ranks(self, collective)) {
    return mr_shared_memory_transport.collect(transport, collective);
  }
  mr_status status = collect_across(self, collective);
  if (status) mr_abandon(self);
  return status;
}

static void begin(mr_transport *transport) {
  mr_shared_memory_transport.begin(transport);
}

static mr_status end(mr_transport *transport, mr_status status) {
  return mr_shared_memory_transport.end(transport, status);
}

const mr_transport_vtable mr_cluster_transport = {
    .begin = begin,
    .end = end,
    .collect = collect,
    .send = send_message,
    .receive = receive_message,
};
