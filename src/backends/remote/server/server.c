#include "meshrun/server.h"

#include <unistd.h>

#include "backends/remote/server/serve.h"
#include "base/allocator.h"
#include "network/listener.h"
#include "runtime/types.h"

enum { DEFAULT_DEVICE_LIMIT = 256, DEFAULT_CLIENT_LIMIT = 64, DEFAULT_RUN_SECONDS = 3600 };
#define DEFAULT_MESSAGE_LIMIT ((size_t)2 << 30)

struct mr_server {
  mr_arena *arena;
  mr_server_options options;  // With its defaults, and its own copies of what sessions read.
  mr_logger logger;
  atomic_int client_count;
  atomic_size_t bytes_in_use;
  pthread_mutex_t mutex;  // Guards the listener, which is NULL once the server has stopped.
  mr_listener *listener;
  mr_event *stopped;
};

static mr_status serve(void *state, mr_link *link, uint64_t message_limit) {
  (void)message_limit;
  mr_server *server = state;
  server->client_count++;
  mr_status reason = mr_session_serve(&server->options, &server->bytes_in_use, link);
  server->client_count--;
  return reason;
}

static mr_status check_options(const mr_server_options *options) {
  if (options->device_limit < 0 || options->thread_limit < 0 || options->client_limit < 0 ||
      !(options->run_seconds >= 0)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "a server's limits cannot be negative");
  }
  const mr_client *client = options->client;
  if (client && (client->addressable_devices.count != client->devices.count ||
                 !client->compiler.vtable || client->backend->run_plan)) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "a server needs a client that compiles, and has all its devices here");
  }
  return MR_OK;
}

static void fill_in_defaults(mr_server_options *options) {
  if (!options->device_limit) options->device_limit = DEFAULT_DEVICE_LIMIT;
  if (!options->thread_limit) options->thread_limit = mr_default_thread_count();
  if (!options->message_limit) options->message_limit = DEFAULT_MESSAGE_LIMIT;
  if (options->message_limit > INT64_MAX) options->message_limit = INT64_MAX;
  if (!options->memory_limit) {
    options->memory_limit = (size_t)sysconf(_SC_PHYS_PAGES) / 2 * (size_t)sysconf(_SC_PAGESIZE);
  }
  if (!options->run_seconds) options->run_seconds = DEFAULT_RUN_SECONDS;
  if (!options->client_limit) options->client_limit = DEFAULT_CLIENT_LIMIT;
}

static mr_status start_guarded(void *state) {
  mr_server *server = state;
  mr_server_options *options = &server->options;
  fill_in_defaults(options);
  options->cache_directory = mr_copy_optional_text(server->arena, options->cache_directory);
  options->custom_calls = mr_copy_optional_text(server->arena, options->custom_calls);
  options->log_levels = mr_copy_optional_text(server->arena, options->log_levels);
  MR_TRY(mr_logger_start(&server->logger, options->log_levels));
  MR_TRY(mr_event_create(NULL, &server->stopped));
  mr_listener_options listening = {
      .logger = &server->logger,
      .protocol = MR_REMOTE_PROTOCOL,
      .address = options->address,
      .access = {options->token, options->certificate_file, options->key_file},
      .terms = {options->heartbeat_seconds, options->heartbeat_tolerance,
                (int64_t)options->message_limit},
      .client_limit = options->client_limit,
      .serve = serve,
      .state = server};
  MR_TRY(mr_listener_start(&listening, &server->listener));
  options->address =
      mr_copy_optional_text(server->arena, mr_listener_address(server->listener)->url);
  options->token = mr_copy_optional_text(server->arena, mr_listener_token(server->listener));
  return MR_OK;
}

mr_status mr_server_start(const mr_server_options *options, mr_server **out_server) {
  mr_server_options whole;
  MR_TRY(mr_read_sized(options, &whole, sizeof whole));
  MR_TRY(check_options(&whole));
  mr_server *server = mr_allocate(NULL, sizeof *server);
  if (!server) return mr_status_out_of_memory();
  *server = (mr_server){mr_arena_create(NULL), whole, .mutex = PTHREAD_MUTEX_INITIALIZER};
  if (whole.client) mr_client_retain(whole.client);
  mr_status status = server->arena ? mr_guard(start_guarded, server) : mr_status_out_of_memory();
  if (status) mr_server_destroy(server);
  *out_server = status ? NULL : server;
  return status;
}

const char *mr_server_address(const mr_server *server) {
  return server->options.address;
}

const char *mr_server_token(const mr_server *server) {
  return server->options.token;
}

int mr_server_client_count(const mr_server *server) {
  return server->client_count;
}

size_t mr_server_bytes_in_use(const mr_server *server) {
  return server->bytes_in_use;
}

bool mr_server_wait(mr_server *server, double seconds) {
  return mr_nng_is_forked() || mr_event_wait_for(server->stopped, seconds);
}

void mr_server_stop(mr_server *server) {
  if (mr_nng_is_forked()) return;
  pthread_mutex_lock(&server->mutex);
  mr_listener_stop(server->listener);
  server->listener = NULL;
  if (server->stopped) mr_event_complete(server->stopped, MR_OK);
  pthread_mutex_unlock(&server->mutex);
}

void mr_server_destroy(mr_server *server) {
  if (!server || (server->listener && mr_nng_is_forked())) return;
  mr_server_stop(server);
  mr_event_release(server->stopped);
  mr_client_release(server->options.client);
  mr_arena_destroy(server->arena);
  mr_deallocate(NULL, server);
}
