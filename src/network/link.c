#include "network/link.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/allocator.h"

enum {
  INBOX_BYTES = 16 << 10,
  SMALL_FRAME_BYTES = 4 << 10,
  LARGEST_OPERATION = 1 << 30,  // nng counts the bytes of one in an int.
};

// The state of one direction, as the ticks see it.
typedef struct direction {
  nng_aio *operation;
  atomic_bool is_waiting;
  atomic_int silent_ticks;
} direction;

struct mr_link {
  const mr_allocator *allocator;
  nng_stream *stream;
  pthread_mutex_t mutex;  // Guards `reason`: nng never ends what is started on a closed stream.
  mr_status reason;
  pthread_mutex_t send_mutex;  // Keeps frames whole.
  direction outward;
  direction inward;
  nng_aio *heartbeat;
  atomic_bool is_beating;
  char *record;
  size_t record_capacity;
  size_t inbox_start;
  size_t inbox_end;
  char inbox[INBOX_BYTES];
};

static void end_heartbeat(void *link) {
  ((mr_link *)link)->is_beating = false;
}

mr_status mr_link_create(const mr_allocator *allocator, nng_stream *stream, mr_link **out_link) {
  mr_link *link = mr_allocate(allocator, sizeof *link);
  if (!link) {
    mr_nng.stream_free(stream);
    return mr_status_out_of_memory();
  }
  link->allocator = allocator;
  link->stream = stream;
  pthread_mutex_init(&link->mutex, NULL);
  pthread_mutex_init(&link->send_mutex, NULL);
  mr_nng.stream_set_bool(stream, NNG_OPT_TCP_NODELAY, true);
  if (mr_nng.aio_alloc(&link->outward.operation, NULL, NULL) ||
      mr_nng.aio_alloc(&link->inward.operation, NULL, NULL) ||
      mr_nng.aio_alloc(&link->heartbeat, end_heartbeat, link)) {
    mr_link_destroy(link);
    return mr_status_out_of_memory();
  }
  *out_link = link;
  return MR_OK;
}

void mr_link_close(mr_link *link, mr_status reason) {
  pthread_mutex_lock(&link->mutex);
  if (link->reason) {
    mr_status_destroy(reason);
  } else {
    link->reason = reason;
    mr_nng.stream_close(link->stream);
  }
  pthread_mutex_unlock(&link->mutex);
}

void mr_link_destroy(mr_link *link) {
  if (!link) return;
  mr_link_close(link, mr_status_create(MR_CANCELLED, "the connection was closed"));
  nng_aio *operations[] = {link->heartbeat, link->inward.operation, link->outward.operation};
  for (size_t i = 0; i < MR_COUNT_OF(operations) && link->heartbeat; i++) {
    mr_nng.aio_stop(operations[i]);
  }
  for (size_t i = 0; i < MR_COUNT_OF(operations); i++) {
    if (operations[i]) mr_nng.aio_free(operations[i]);
  }
  mr_nng.stream_free(link->stream);
  mr_status_destroy(link->reason);
  mr_deallocate(link->allocator, link->record);
  mr_deallocate(link->allocator, link);
}

static mr_status fail(mr_link *link, mr_status reason) {
  mr_link_close(link, reason);
  return mr_status_clone(link->reason);
}

static mr_status explain(int error) {
  if (error == NNG_ECRYPTO || error == NNG_EPEERAUTH) {
    return mr_status_create(MR_UNAUTHENTICATED,
                            "TLS failed; check that both ends have the same token and certificate, "
                            "and that both use TLS");
  }
  return mr_status_create(MR_UNAVAILABLE, "the connection was closed");
}

static bool start(mr_link *link, nng_aio *operation, bool sends, const void *data, size_t size) {
  nng_iov part = {(void *)data, size < LARGEST_OPERATION ? size : LARGEST_OPERATION};
  mr_nng.aio_set_iov(operation, 1, &part);
  pthread_mutex_lock(&link->mutex);
  bool is_open = !link->reason;
  if (is_open) (sends ? mr_nng.stream_send : mr_nng.stream_recv)(link->stream, operation);
  pthread_mutex_unlock(&link->mutex);
  return is_open;
}

// Moves at least one byte.
static mr_status move_some(mr_link *link, direction *way, const void *data, size_t size,
                           size_t *out_count) {
  if (!start(link, way->operation, way == &link->outward, data, size)) {
    return mr_status_clone(link->reason);
  }
  way->is_waiting = true;
  mr_nng.aio_wait(way->operation);
  way->is_waiting = false;
  way->silent_ticks = 0;
  int error = mr_nng.aio_result(way->operation);
  *out_count = error ? 0 : mr_nng.aio_count(way->operation);
  return *out_count ? MR_OK : fail(link, explain(error));
}

static mr_status move_all(mr_link *link, direction *way, const char *data, size_t size) {
  for (size_t done = 0, count = 0; done < size; done += count) {
    MR_TRY(move_some(link, way, data + done, size - done, &count));
  }
  return MR_OK;
}

mr_status mr_link_send(mr_link *link, const mr_outgoing *message) {
  mr_bytes payload = message->payload;
  mr_frame_header header = {MR_FRAME_MAGIC, (uint16_t)message->kind, 0, message->id, payload.size};
  size_t record_size = mr_outgoing_write_record(message, NULL);
  if (record_size > UINT32_MAX) {
    return fail(link, mr_status_create(MR_RESOURCE_EXHAUSTED, "a message is too large to send"));
  }
  header.record_size = (uint32_t)record_size;
  size_t size = sizeof header + record_size;
  char small[SMALL_FRAME_BYTES];
  char *bytes = size <= sizeof small ? small : mr_allocate_buffer(link->allocator, size);
  if (!bytes) return fail(link, mr_status_out_of_memory());
  memcpy(bytes, &header, sizeof header);
  mr_outgoing_write_record(message, bytes + sizeof header);
  if (payload.size && size + payload.size <= sizeof small) {
    memcpy(small + size, payload.data, payload.size);
    size += payload.size;
    payload.size = 0;
  }
  pthread_mutex_lock(&link->send_mutex);
  mr_status status = move_all(link, &link->outward, bytes, size);
  if (!status) status = move_all(link, &link->outward, payload.data, payload.size);
  pthread_mutex_unlock(&link->send_mutex);
  if (bytes != small) mr_deallocate(link->allocator, bytes);
  return status;
}

void mr_link_answer(mr_link *link, uint64_t id, mr_status error, const mr_outgoing *answer) {
  mr_wire_error wire = mr_wire_error_of(error);
  mr_outgoing message = answer ? *answer : (mr_outgoing){0};
  message.kind = MR_FRAME_ANSWER;
  if (error) message = (mr_outgoing){MR_FRAME_ERROR, 0, mr_archive_wire_error, &wire};
  message.id = id;
  mr_status_destroy(mr_link_send(link, &message));  // The receiving thread will hear of it.
  mr_status_destroy(error);
}

static mr_status fill_inbox(mr_link *link) {
  if (link->inbox_start < link->inbox_end) return MR_OK;
  link->inbox_start = link->inbox_end = 0;
  return move_some(link, &link->inward, link->inbox, sizeof link->inbox, &link->inbox_end);
}

mr_status mr_link_read_payload(mr_link *link, void *out_data, size_t size) {
  char *target = out_data;
  while (size) {
    if (target && size >= sizeof link->inbox && link->inbox_start == link->inbox_end) {
      return move_all(link, &link->inward, target, size);
    }
    MR_TRY(fill_inbox(link));
    size_t waiting = link->inbox_end - link->inbox_start;
    size_t count = size < waiting ? size : waiting;
    if (target) target = mempcpy(target, link->inbox + link->inbox_start, count);
    link->inbox_start += count;
    size -= count;
  }
  return MR_OK;
}

static mr_status skip_heartbeats(mr_link *link) {
  for (;; link->inbox_start++) {
    MR_TRY(fill_inbox(link));
    if (link->inbox[link->inbox_start] != MR_HEARTBEAT) return MR_OK;
  }
}

// Room for a large record is given back as soon as a small one follows.
static mr_status make_room_for_record(mr_link *link, size_t size) {
  size_t capacity = size > SMALL_FRAME_BYTES ? size : SMALL_FRAME_BYTES;
  if (capacity == link->record_capacity) return MR_OK;
  mr_deallocate(link->allocator, link->record);
  link->record = mr_allocate_buffer(link->allocator, capacity);
  link->record_capacity = link->record ? capacity : 0;
  return link->record ? MR_OK : mr_status_out_of_memory();
}

mr_status mr_link_receive(mr_link *link, uint64_t message_limit, mr_frame *out_frame) {
  mr_frame_header *header = &out_frame->header;
  MR_TRY(skip_heartbeats(link));
  MR_TRY(mr_link_read_payload(link, header, sizeof *header));
  MR_TRY(mr_frame_check_header(header, message_limit));
  MR_TRY(make_room_for_record(link, header->record_size));
  out_frame->record = (mr_bytes){link->record, header->record_size};
  return mr_link_read_payload(link, link->record, header->record_size);
}

// One byte cannot be sent in part, and nng keeps the order, so it need not be waited for.
static void beat(mr_link *link) {
  static const char heartbeat = MR_HEARTBEAT;
  if (pthread_mutex_trylock(&link->send_mutex) != 0) return;
  if (!atomic_exchange(&link->is_beating, true)) start(link, link->heartbeat, true, &heartbeat, 1);
  pthread_mutex_unlock(&link->send_mutex);
}

void mr_link_tick(mr_link *link, const mr_terms *terms) {
  beat(link);
  // While we are too busy to listen, a peer is silent if it takes nothing from us.
  direction *way = link->inward.is_waiting ? &link->inward : &link->outward;
  if (!way->is_waiting || ++way->silent_ticks <= terms->heartbeat_tolerance) return;
  mr_link_close(link, mr_status_create(MR_UNAVAILABLE, "it sent no heartbeat for %g s",
                                       terms->heartbeat_seconds * terms->heartbeat_tolerance));
}
