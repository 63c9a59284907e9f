// Giving a client its devices, and telling it about them.
#include "backends/cpu/backend.h"
#include "backends/remote/server/session.h"
#include "compiler/cache.h"
#include "compiler/cpu.h"
#include "compiler/driver.h"
#include "meshrun/version.h"

static mr_status refuse_device_count(int wanted, int available) {
  return mr_status_create(
      MR_FAILED_PRECONDITION,
      "%d devices are needed, and the server offers %d; start it with --devices", wanted,
      available);
}

static mr_status open_own_client(mr_session *session, const mr_remote_wishes *wishes) {
  const mr_server_options *server = session->options;
  if (wishes->device_count > server->device_limit) {
    return refuse_device_count(wishes->device_count, server->device_limit);
  }
  int thread_count = wishes->thread_count ? wishes->thread_count : server->thread_limit;
  mr_client_options options = {.size = sizeof options,
                               .device_count = wishes->device_count,
                               .thread_count = (int)mr_min(thread_count, server->thread_limit),
                               .memory_limit = (size_t)mr_max(wishes->memory_limit, 0),
                               .allocator = &session->budget.allocator,
                               .log_levels = server->log_levels,
                               .cache_directory = server->cache_directory};
  return mr_client_open(&mr_cpu_backend, mr_client_compiler_for(&mr_cpu_compiler), "", &options,
                        &session->client);
}

static mr_status share_client(mr_session *session, const mr_remote_wishes *wishes) {
  mr_client *shared = session->options->client;
  if (wishes->device_count > shared->devices.count) {
    return refuse_device_count(wishes->device_count, shared->devices.count);
  }
  if (wishes->memory_limit) {
    return mr_status_create(MR_UNIMPLEMENTED,
                            "this server's devices are shared, so only it can limit their memory");
  }
  session->client = shared;
  return MR_OK;
}

static mr_remote_device describe_device(mr_arena *arena, const mr_device *device) {
  int count = device->memories.count;
  const char **kinds = MR_NEW_ARRAY(arena, const char *, count);
  for (int i = 0; i < count; i++) kinds[i] = device->memories.items[i]->kind;
  return (mr_remote_device){device->id, device->hardware_id, device->kind, kinds, count};
}

static mr_remote_description describe(mr_arena *arena, const mr_client *client, int device_count) {
  MR_LIST(mr_option) attributes = {0};
  MR_PUSH(arena, &attributes, (mr_option){"server_version", MR_OPTION_TEXT, .text = MR_VERSION});
  MR_PUSH(
      arena, &attributes,
      (mr_option){"server_threads", MR_OPTION_INTEGER, .integer = mr_client_thread_count(client)});
  for (int i = 0; i < client->attributes.count; i++) {
    MR_PUSH(arena, &attributes, client->attributes.items[i]);
  }
  mr_remote_device *devices = MR_NEW_ARRAY(arena, mr_remote_device, device_count);
  for (int i = 0; i < device_count; i++) {
    devices[i] = describe_device(arena, client->devices.items[i]);
  }
  return (mr_remote_description){.platform_name = client->platform_name,
                                 .platform_version = client->platform_version,
                                 .triple = client->topology.triple,
                                 .cpu = client->topology.cpu,
                                 .identity = (int64_t)mr_cache_identify_compiler(client),
                                 .attributes = attributes.items,
                                 .attribute_count = (size_t)attributes.count,
                                 .devices = devices,
                                 .device_count = device_count};
}

mr_status mr_serve_open(mr_order *order) {
  mr_session *session = order->session;
  const mr_remote_wishes *wishes = &order->request.wishes;
  MR_TRY(mr_session_shares_client(session) ? share_client(session, wishes)
                                           : open_own_client(session, wishes));
  int count = wishes->device_count > 0 ? wishes->device_count : session->client->devices.count;
  mr_remote_description description = describe(order->arena, session->client, count);
  mr_order_answer(order,
                  &(mr_outgoing){.fields = mr_archive_remote_description, .object = &description});
  return MR_OK;
}

mr_status mr_session_find_memory(const mr_session *session, int index, mr_memory **out_memory) {
  const mr_client *client = session->client;
  for (int i = 0; index >= 0 && i < client->devices.count; i++) {
    const mr_device *device = client->devices.items[i];
    *out_memory = mr_device_memory(device, index);
    if (*out_memory) return MR_OK;
    index -= device->memories.count;
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "the server has no such memory");
}

mr_status mr_serve_statistics(mr_order *order) {
  mr_memory *memory = NULL;
  mr_allocator_statistics statistics = {sizeof statistics};
  MR_TRY(mr_session_find_memory(order->session, order->request.memory, &memory));
  MR_TRY(mr_memory_get_statistics(memory, &statistics));
  mr_order_answer(order, &(mr_outgoing){.fields = mr_archive_statistics, .object = &statistics});
  return MR_OK;
}

mr_status mr_serve_trim(mr_order *order) {
  mr_memory *memory = NULL;
  MR_TRY(mr_session_find_memory(order->session, order->request.memory, &memory));
  mr_memory_trim(memory);
  mr_order_answer(order, NULL);
  return MR_OK;
}
