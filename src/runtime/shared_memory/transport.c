#include "runtime/shared_memory/transport.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runtime/shared_memory/movement.h"

mr_status mr_settle_offers(mr_endpoint *self) {
  for (int peer = 0; self->has_open_offers && peer < self->transport.device_count; peer++) {
    MR_TRY(mr_await_signal(self, peer, MR_RELEASED, mr_signal_count(self, peer, MR_OFFERED)));
  }
  self->has_open_offers = false;
  return MR_OK;
}

// Each gives the position of the peer that entry `index` of the members stands for, or -1.
static int reader_at(const mr_collective *collective, int index) {
  if (index == collective->rank) return -1;
  if (collective->kind != MR_COLLECTIVE_PERMUTE) return collective->members[index];
  return collective->members[index] == collective->rank ? index : -1;
}

static int source_at(const mr_collective *collective, int index) {
  bool is_own = index == collective->rank;
  if (collective->kind != MR_COLLECTIVE_PERMUTE) return is_own ? -1 : collective->members[index];
  return is_own && collective->members[index] != index ? collective->members[index] : -1;
}

static bool lists_equal(const void *a, const void *b, int count, size_t item_size) {
  return a == b || memcmp(a, b, (size_t)count * item_size) == 0;
}

static bool posts_match(const mr_post *own, const mr_post *theirs) {
  const mr_collective *a = &own->collective;
  const mr_collective *b = &theirs->collective;
  return own->run == theirs->run && a->kind == b->kind && a->channel == b->channel &&
         a->member_count == b->member_count && a->part_count == b->part_count &&
         lists_equal(a->members, b->members, a->member_count, sizeof *a->members) &&
         lists_equal(a->parts, b->parts, a->part_count, sizeof *a->parts);
}

enum { DESCRIPTION_CAPACITY = 128 };

static const char *describe(const mr_endpoint *endpoint, char *text) {
  static const char *const names[] = {"an all_gather", "an all_reduce", "an all_to_all",
                                      "a reduce_scatter", "a permute or broadcast"};
  const mr_collective *collective = &endpoint->post.collective;
  int64_t size = 0;
  for (int i = 0; i < collective->part_count; i++)
    size += mr_collective_operand_size(collective, i);
  snprintf(text, DESCRIPTION_CAPACITY,
           "position %d is in %s of %" PRId64 " bytes among %d devices on channel %" PRId64,
           endpoint->transport.position, names[collective->kind], size, collective->member_count,
           collective->channel);
  return text;
}

mr_status mr_check_post(const mr_endpoint *self, const mr_endpoint *peer) {
  if (posts_match(&self->post, &peer->post)) return MR_OK;
  return mr_status_create(MR_FAILED_PRECONDITION, "mismatched collectives: %s, but %s",
                          describe(self, (char[DESCRIPTION_CAPACITY]){0}),
                          describe(peer, (char[DESCRIPTION_CAPACITY]){0}));
}

static mr_status check_posts(const mr_endpoint *self, const mr_collective *collective) {
  for (int i = 0; i < collective->member_count; i++) {
    int source = source_at(collective, i);
    if (source >= 0) MR_TRY(mr_check_post(self, &self->peers[source]));
  }
  return MR_OK;
}

static mr_status exchange_offers(mr_endpoint *self, const mr_collective *collective) {
  for (int i = 0; i < collective->member_count; i++) {
    int reader = reader_at(collective, i);
    if (reader < 0) continue;
    self->has_open_offers = true;
    mr_give_signal(self, reader, MR_OFFERED);
  }
  for (int i = 0; i < collective->member_count; i++) {
    int source = source_at(collective, i);
    if (source < 0) continue;
    unsigned next = mr_signal_count(self, source, MR_RELEASED) + 1;
    MR_TRY(mr_await_signal(self, source, MR_OFFERED, next));
  }
  return MR_OK;
}

static mr_status collect(mr_transport *transport, const mr_collective *collective) {
  mr_endpoint *self = (mr_endpoint *)transport;
  MR_TRY(mr_settle_offers(self));
  mr_post_collective(self, collective);
  MR_TRY(exchange_offers(self, collective));
  MR_TRY(mr_begin_access(self));
  mr_status status = check_posts(self, collective);
  if (status) {
    mr_abandon(self);
    return status;
  }
  mr_move_collective(self);
  mr_end_access(self);
  for (int i = 0; i < collective->member_count; i++) {
    int source = source_at(collective, i);
    if (source >= 0) mr_give_signal(self, source, MR_RELEASED);
  }
  return self->post.is_staged ? MR_OK : mr_settle_offers(self);
}

static mr_status send_message(mr_transport *transport, const mr_message *message) {
  mr_endpoint *self = (mr_endpoint *)transport;
  mr_letter *letter =
      mr_allocate_buffer(self->rendezvous->allocator, sizeof *letter + message->size);
  if (!letter) return mr_status_out_of_memory();
  *letter = (mr_letter){NULL, transport->position, message->channel, message->size};
  if (message->size) memcpy(letter->data, message->data, message->size);

  pthread_mutex_lock(&self->rendezvous->mutex);
  mr_letter **end = &self->peers[message->peer].letters;
  while (*end) end = &(*end)->next;
  *end = letter;
  pthread_mutex_unlock(&self->rendezvous->mutex);
  mr_give_signal(self, message->peer, MR_SENT);
  return MR_OK;
}

// NULL if it has not come yet.
static mr_letter *take_letter(mr_endpoint *self, const mr_message *message) {
  pthread_mutex_lock(&self->rendezvous->mutex);
  mr_letter **link = &self->letters;
  while (*link && ((*link)->sender != message->peer || (*link)->channel != message->channel)) {
    link = &(*link)->next;
  }
  mr_letter *letter = *link;
  if (letter) *link = letter->next;
  pthread_mutex_unlock(&self->rendezvous->mutex);
  return letter;
}

static mr_status receive_message(mr_transport *transport, const mr_message *message) {
  mr_endpoint *self = (mr_endpoint *)transport;
  mr_letter *letter = NULL;
  while (!letter) {
    unsigned sent = mr_signal_count(&self->peers[message->peer], transport->position, MR_SENT);
    letter = take_letter(self, message);
    if (!letter) MR_TRY(mr_await_signal(self, message->peer, MR_SENT, sent + 1));
  }
  size_t size = letter->size;
  if (size && size == message->size) memcpy(message->data, letter->data, size);
  mr_deallocate(self->rendezvous->allocator, letter);
  if (size == message->size) return MR_OK;
  return mr_status_create(MR_FAILED_PRECONDITION,
                          "position %d sent %zu bytes on channel %" PRId64 ", but %zu are expected",
                          message->peer, size, message->channel, message->size);
}

static void begin(mr_transport *transport) {
  mr_endpoint_enter((mr_endpoint *)transport);
}

// An offer that is never taken is a collective that the peer has skipped.
static mr_status end(mr_transport *transport, mr_status status) {
  mr_endpoint *self = (mr_endpoint *)transport;
  if (!status) status = mr_settle_offers(self);
  mr_endpoint_leave(self, !status);
  return status;
}

const mr_transport_vtable mr_shared_memory_transport = {
    .begin = begin,
    .end = end,
    .collect = collect,
    .send = send_message,
    .receive = receive_message,
};
