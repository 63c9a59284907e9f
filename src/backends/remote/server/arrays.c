// Moving a client's shards to the server, within it, and back.
#include "backends/remote/server/session.h"
#include "base/allocator.h"
#include "runtime/array.h"
#include "runtime/reshard.h"
#include "runtime/types.h"

static void release_buffer(void *buffer) {
  mr_buffer_release(buffer);
}

// The buffer has no storage yet, and goes with the order unless it is kept.
static mr_status create_buffer(const mr_order *order, mr_array_type type, mr_buffer **out_buffer) {
  mr_session *session = order->session;
  mr_memory *memory = NULL;
  MR_TRY(mr_session_find_memory(session, order->request.memory, &memory));
  MR_TRY(mr_buffer_create(memory, type, out_buffer));
  mr_arena_defer(order->arena, release_buffer, *out_buffer);
  if (!mr_session_shares_client(session)) return MR_OK;
  return mr_budget_charge_buffer(&session->budget, *out_buffer);
}

static mr_status keep(const mr_order *order, mr_buffer *buffer) {
  mr_array *array = NULL;
  MR_TRY(mr_array_wrap(buffer->type, &buffer, 1, &array));
  MR_TRY(mr_holdings_add(&order->session->holdings, order->request.id, (mr_holding){array}));
  mr_order_answer(order, NULL);
  return MR_OK;
}

static mr_status fill(mr_order *order, mr_buffer *buffer) {
  const mr_client *client = order->session->client;
  if (!order->unread_size) return client->backend->upload(buffer, NULL);
  if (client->backend->allocate) {
    MR_TRY(client->backend->allocate(buffer));
    return mr_order_read_payload(order, buffer->data);
  }
  void *staging = mr_allocate_buffer(client->allocator, buffer->size);
  mr_status status = staging ? mr_order_read_payload(order, staging) : mr_status_out_of_memory();
  if (!status) status = client->backend->upload(buffer, staging);
  mr_deallocate(client->allocator, staging);
  return status;
}

mr_status mr_serve_upload(mr_order *order) {
  mr_buffer *buffer = NULL;
  MR_TRY(create_buffer(order, order->request.type, &buffer));
  MR_TRY(fill(order, buffer));
  return keep(order, buffer);
}

// A client asks only for what it knows to be computed. Waiting here would keep its next requests,
// and its loss, from being heard.
static mr_status find_computed(const mr_order *order, int64_t id, mr_buffer **out_buffer) {
  mr_array *array = NULL;
  MR_TRY(mr_holdings_find_array(&order->session->holdings, id, &array));
  *out_buffer = array->shards[0].buffer;
  const mr_event *ready = (*out_buffer)->ready;
  if (!ready || mr_event_is_ready(ready)) return mr_buffer_await(*out_buffer);
  return mr_status_create(MR_FAILED_PRECONDITION, "the array is still being computed");
}

mr_status mr_serve_copy(mr_order *order) {
  mr_buffer *source = NULL;
  mr_buffer *buffer = NULL;
  MR_TRY(find_computed(order, order->request.source, &source));
  MR_TRY(create_buffer(order, source->type, &buffer));
  MR_TRY(order->session->client->backend->copy(buffer, source));
  return keep(order, buffer);
}

static mr_status read_sharding(const mr_order *order, const char *text,
                               const mr_sharding **out_sharding, mr_array_type *out_shard_type) {
  mr_array_type whole = order->request.type;
  MR_TRY(mr_array_type_check(whole));
  MR_TRY(mr_sharding_parse(order->arena, (mr_meshes){0}, text, out_sharding));
  MR_TRY(mr_sharding_check(*out_sharding, (mr_integers){whole.dimensions, whole.rank}));
  int64_t *dimensions = MR_NEW_ARRAY(order->arena, int64_t, whole.rank);
  *out_shard_type = mr_shard_array_type(*out_sharding, whole, dimensions);
  return MR_OK;
}

static mr_status find_shards(const mr_order *order, mr_sharded_data *out_source) {
  mr_ids ids = order->request.filling.shards;
  mr_buffer **buffers = MR_NEW_ARRAY(order->arena, mr_buffer *, ids.count);
  *out_source = (mr_sharded_data){order->request.type, .buffers = buffers};
  mr_array_type type;
  MR_TRY(read_sharding(order, order->request.filling.source, &out_source->sharding, &type));
  bool fits = ids.count == mr_mesh_size(out_source->sharding->mesh);
  for (int i = 0; fits && i < ids.count; i++) {
    MR_TRY(find_computed(order, ids.items[i], &buffers[i]));
    fits = mr_same_array_type(buffers[i]->type, type);
  }
  return fits ? MR_OK : mr_status_create(MR_INVALID_ARGUMENT, "the shards do not fit the sharding");
}

mr_status mr_serve_fill(mr_order *order) {
  const mr_remote_filling *filling = &order->request.filling;
  mr_sharded_data source;
  const mr_sharding *sharding = NULL;
  mr_array_type type;
  MR_TRY(find_shards(order, &source));
  MR_TRY(read_sharding(order, filling->target, &sharding, &type));
  if (filling->position < 0 || filling->position >= mr_mesh_size(sharding->mesh)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the sharding has no such position");
  }
  mr_buffer *buffer = NULL;
  MR_TRY(create_buffer(order, type, &buffer));
  MR_TRY(mr_fill_shard(&source, sharding, filling->position, buffer));
  return keep(order, buffer);
}

mr_status mr_serve_download(mr_order *order) {
  mr_buffer *buffer = NULL;
  MR_TRY(find_computed(order, order->request.id, &buffer));
  if (buffer->data) {
    mr_order_answer(order, &(mr_outgoing){.payload = {buffer->data, buffer->size}});
    return MR_OK;
  }
  const mr_client *client = order->session->client;
  void *staging = mr_allocate_buffer(client->allocator, buffer->size);
  mr_status status =
      staging ? client->backend->download(buffer, staging) : mr_status_out_of_memory();
  if (!status) mr_order_answer(order, &(mr_outgoing){.payload = {staging, buffer->size}});
  mr_deallocate(client->allocator, staging);
  return status;
}
