#include "backends/remote/connection.h"

#include <string.h>

#include "runtime/named_options.h"

enum { DEFAULT_CONNECT_SECONDS = 5, MOST_FREED_BYTES = 256 << 10 };

// Under the mutex.
static mr_ids take_freed(mr_remote *remote, int64_t *storage) {
  mr_ids freed = {storage, remote->freed_count};
  memcpy(storage, remote->freed, (size_t)freed.count * sizeof *storage);
  remote->freed_count = 0;
  remote->freed_bytes = 0;
  return freed;
}

static void send_freed(mr_remote *remote, mr_ids freed) {
  if (!freed.count) return;
  mr_remote_request request = {MR_REMOTE_FREE, freed};
  mr_outgoing message = {MR_REMOTE_FREE, 0, mr_archive_remote_request, &request};
  mr_status_destroy(mr_caller_send(remote->caller, message, NULL));
}

mr_status mr_remote_send(mr_remote *remote, mr_remote_request request, mr_bytes payload,
                         mr_pending *pending) {
  MR_TRY(mr_nng_open());
  int64_t storage[MR_REMOTE_MOST_FREED];
  pthread_mutex_lock(&remote->mutex);
  request.freed = take_freed(remote, storage);
  pthread_mutex_unlock(&remote->mutex);
  mr_outgoing message = {(int)request.kind, 0, mr_archive_remote_request, &request, payload};
  mr_status status = mr_caller_send(remote->caller, message, pending);
  if (status) send_freed(remote, request.freed);  // The request may just have been too large.
  return status;
}

mr_status mr_remote_ask(mr_remote *remote, mr_remote_request request, mr_bytes payload,
                        mr_pending *pending) {
  mr_pending empty = {0};
  if (!pending) pending = &empty;
  MR_TRY(mr_remote_send(remote, request, payload, pending));
  return mr_caller_await(remote->caller, pending);
}

void mr_remote_free(mr_remote *remote, int64_t id, size_t size) {
  if (mr_nng_is_forked()) return;
  int64_t storage[MR_REMOTE_MOST_FREED];
  mr_ids freed = {0};
  pthread_mutex_lock(&remote->mutex);
  remote->freed[remote->freed_count++] = id;
  if (remote->freed_count == MR_REMOTE_MOST_FREED ||
      size >= MOST_FREED_BYTES - remote->freed_bytes) {
    freed = take_freed(remote, storage);
  } else {
    remote->freed_bytes += size;
  }
  pthread_mutex_unlock(&remote->mutex);
  send_freed(remote, freed);
}

static mr_status read_option(const mr_option *option, mr_caller_options *calling) {
  const char *name = option->name;
  bool is_text = option->kind == MR_OPTION_TEXT;
  double number = option->kind == MR_OPTION_REAL ? option->real : (double)option->integer;
  if (strcmp(name, "token") == 0 && option->text) {
    calling->access.token = option->text;
  } else if (strcmp(name, "certificate") == 0 && option->text) {
    calling->access.certificate_file = option->text;
  } else if (strcmp(name, "connect_seconds") == 0 && !is_text && number > 0) {
    calling->connect_seconds = number;
  } else {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "bad option '%s'; the remote back end takes the texts token and "
                            "certificate, and the positive number connect_seconds",
                            name);
  }
  return MR_OK;
}

static mr_status read_options(mr_arena *arena, const char *argument,
                              const mr_client_options *options, mr_caller_options *calling) {
  const mr_topology *topology = options->topology;
  if (topology && ((topology->triple && *topology->triple) || (topology->cpu && *topology->cpu) ||
                   topology->process_count > 1)) {
    return mr_status_create(MR_UNIMPLEMENTED, "a server compiles only for its own devices");
  }
  mr_option_list settings = {0};
  MR_TRY(mr_split_backend_argument(arena, argument, options, &calling->address, &settings));
  for (int i = 0; i < settings.count; i++) MR_TRY(read_option(&settings.items[i], calling));
  return MR_OK;
}

static void describe(mr_client *client, const mr_remote_description *server) {
  client->platform_name = server->platform_name;
  client->platform_version = server->platform_version;
  client->topology.triple = server->triple;
  client->topology.cpu = server->cpu;
  mr_remote_of(client)->identity = (uint64_t)server->identity;
  for (size_t i = 0; i < server->attribute_count; i++) {
    mr_option attribute = server->attributes[i];
    if (attribute.kind == MR_OPTION_TEXT && !attribute.text) attribute.text = "";
    MR_PUSH(client->arena, &client->attributes, attribute);
  }
  for (int i = 0; i < server->device_count; i++) {
    const mr_remote_device *theirs = &server->devices[i];
    mr_device *device =
        mr_client_add_device(client, &(mr_device){.id = theirs->id,
                                                  .local_id = client->is_compile_only ? -1 : i,
                                                  .hardware_id = theirs->hardware_id,
                                                  .kind = theirs->kind});
    for (int m = 0; m < theirs->memory_count; m++) {
      mr_device_add_memory(device, &(mr_memory){.kind = theirs->memory_kinds[m]});
    }
  }
}

static void close_caller(void *caller) {
  mr_caller_close(caller);
}

mr_status mr_remote_connect(mr_client *client, const char *argument,
                            const mr_client_options *options) {
  mr_caller_options calling = {.allocator = client->allocator,
                               .protocol = MR_REMOTE_PROTOCOL,
                               .peer = "the server",
                               .connect_seconds = DEFAULT_CONNECT_SECONDS};
  MR_TRY(read_options(client->arena, argument, options, &calling));
  mr_remote *remote = MR_NEW(client->arena, mr_remote);
  pthread_mutex_init(&remote->mutex, NULL);
  client->state = remote;
  MR_TRY(mr_caller_open(&calling, &remote->caller));
  mr_arena_defer(client->arena, close_caller, remote->caller);

  int device_count = options->topology ? options->topology->device_count : options->device_count;
  mr_remote_request request = {MR_REMOTE_OPEN, .wishes = {device_count, options->thread_count,
                                                          (int64_t)options->memory_limit}};
  mr_remote_description server = {0};
  mr_pending pending = {mr_archive_remote_description, &server, client->arena};
  MR_TRY_IN(mr_remote_ask(remote, request, (mr_bytes){0}, &pending), "remote:%s", calling.address);
  MR_PUSH(client->arena, &client->attributes,
          (mr_option){"server", MR_OPTION_TEXT, .text = calling.address});
  describe(client, &server);
  return MR_OK;
}
