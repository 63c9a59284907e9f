#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "session.h"

// A token that the user chose is not repeated, since the output may end in a log.
static mr_status announce(const mr_server *server, bool as_json) {
  const char *address = mr_server_address(server);
  const char *chosen = getenv("MESHRUN_TOKEN");
  const char *token = chosen && *chosen ? NULL : mr_server_token(server);
  if (as_json) {
    TRY(print_json(json_pack("{so ss*}", "address", json_text(address), "token", token)));
  } else {
    printf("listening on %s\n\n", address);
    if (token) printf("  export MESHRUN_TOKEN=%s\n", token);
    printf("  meshrun devices --backend remote:%s\n", address);
  }
  return fflush(stdout) == 0 ? MR_OK : FAILURE("cannot write to standard output");
}

static mr_status open_shared_client(const command_line *line, mr_server_options *server) {
  if (!line->backend || strcmp(line->backend, "cpu") == 0) return MR_OK;
  mr_client_options options = {.size = sizeof options,
                               .backend = line->backend,
                               .device_count = line->devices,
                               .thread_count = line->threads,
                               .cache_directory = server->cache_directory,
                               .is_local = true};
  return mr_client_create(&options, &server->client);
}

static mr_status serve(const command_line *line) {
  // Blocked before any thread starts, so that only sigwait takes them.
  sigset_t endings;
  sigemptyset(&endings);
  sigaddset(&endings, SIGINT);
  sigaddset(&endings, SIGTERM);
  sigprocmask(SIG_BLOCK, &endings, NULL);

  char cache[PATH_MAX];
  mr_server_options options = {
      .size = sizeof options,
      .address = line->listen,
      .certificate_file = line->certificate,
      .key_file = line->key,
      .cache_directory = line->skips_cache ? NULL : default_cache_directory(cache, sizeof cache),
      .device_limit = line->devices,
      .thread_limit = line->threads,
      .message_limit = (size_t)line->message_limit,
      .memory_limit = (size_t)line->memory_limit,
      .run_seconds = line->timeout,
      .custom_calls = line->custom_calls,
      .client_limit = line->clients,
      .heartbeat_seconds = line->heartbeat};
  TRY(open_shared_client(line, &options));
  mr_server *server = NULL;
  profiling recording = {0};
  mr_status status = start_profiling(line, &recording);
  if (!status) status = mr_server_start(&options, &server);
  if (!status) status = announce(server, line->as_json);
  int received = 0;
  if (!status) sigwait(&endings, &received);
  sigprocmask(SIG_UNBLOCK, &endings, NULL);  // A second one does not wait for the calls to end.
  mr_server_destroy(server);
  status = end_profiling(line, &recording, NULL, status);
  mr_client_destroy(options.client);
  return status;
}

const command serve_command = {
    "serve",
    "[--listen URL]",
    0,
    0,
    "--listen --certificate --key --message-limit --timeout --clients --heartbeat --custom-calls "
    "--no-cache --json --profile-server " CLIENT_FLAGS,
    "Offer a back end to other processes and machines, until interrupted",
    "It listens on a free port of loopback, and prints its address. Clients need its token, which\n"
    "is $MESHRUN_TOKEN, or else is made up and printed. Any other address needs TLS, for which "
    "the\n"
    "token is enough. --devices, --threads, --memory-limit and --timeout bound each client.\n\n"
    "examples:\n"
    "  meshrun serve\n"
    "  meshrun serve --listen tls+tcp://0.0.0.0:7411 --backend pjrt:cuda --memory-limit 20G\n",
    serve,
};
