#include "network/listener.h"

#include <string.h>

#include "base/allocator.h"
#include "base/clock.h"
#include "runtime/queue.h"

// Strangers are those whose token has not been seen, or who have been turned away. When there are
// too many the oldest goes, so that idle ones cannot keep a client out.
enum { MOST_STRANGERS = 256, STRANGER_SECONDS = 10 };

typedef struct connection {
  struct connection *next;  // The one accepted before it.
  mr_listener *listener;
  mr_link *link;  // NULL once its thread is about to end.
  pthread_t thread;
  bool is_client;
  int64_t deadline;  // For a stranger.
} connection;

struct mr_listener {
  mr_listener_options options;
  mr_address address;
  char token[MR_TOKEN_CAPACITY];
  nng_stream_listener *socket;
  nng_aio *accepting;
  pthread_t threads[2];
  int thread_count;
  pthread_mutex_t mutex;  // Guards what follows, and the fields of the connections.
  pthread_cond_t stopping;
  bool is_stopping;
  connection *connections;
  int client_count;
};

static mr_status admit(connection *peer, const mr_greeting *greeting) {
  mr_listener *listener = peer->listener;
  const mr_listener_options *options = &listener->options;
  if (!mr_token_matches(listener->token, greeting->token)) {
    return mr_status_create(MR_UNAUTHENTICATED, "the token is wrong");
  }
  if (strcmp(greeting->protocol, options->protocol) != 0) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "it speaks '%s', and the client another protocol", options->protocol);
  }
  pthread_mutex_lock(&listener->mutex);
  peer->is_client = listener->client_count < options->client_limit;
  listener->client_count += peer->is_client;
  pthread_mutex_unlock(&listener->mutex);
  if (peer->is_client) return MR_OK;
  return mr_status_create(MR_RESOURCE_EXHAUSTED, "it has reached its limit of %d clients",
                          options->client_limit);
}

static mr_status greet(connection *peer) {
  const mr_listener_options *options = &peer->listener->options;
  mr_frame frame;
  MR_TRY(mr_link_receive(peer->link, MR_LARGEST_GREETING, &frame));
  if (frame.header.kind != MR_FRAME_GREETING || frame.header.payload_size) {
    return mr_frame_malformed("a greeting must come first");
  }
  mr_arena *arena = mr_arena_create(options->allocator);
  mr_greeting greeting = {0};
  mr_status status = mr_frame_decode(&frame, arena, mr_archive_greeting, &greeting);
  if (!status) status = admit(peer, &greeting);
  mr_arena_destroy(arena);
  MR_TRY(status);
  mr_outgoing terms = {MR_FRAME_ANSWER, frame.header.id, mr_archive_terms, &options->terms};
  return mr_link_send(peer->link, &terms);
}

// Takes `reason`.
static void dismiss(connection *peer, mr_status reason) {
  mr_listener *listener = peer->listener;
  const mr_logger *logger = listener->options.logger;
  bool is_fault = mr_status_get_code(reason) != MR_UNAVAILABLE;
  if (logger) {
    mr_log(logger, MR_LOG_BACKEND, is_fault ? MR_LOG_WARNING : MR_LOG_INFO, "dropped a client: %s",
           mr_status_message(reason));
  }
  pthread_mutex_lock(&listener->mutex);
  listener->client_count -= peer->is_client;
  peer->is_client = false;
  peer->deadline = mr_clock_after(1);
  pthread_mutex_unlock(&listener->mutex);
  mr_link_answer(peer->link, 0, reason, NULL);
  // Closing with bytes unread would reset the connection, and lose the reason on its way.
  mr_status_destroy(mr_link_read_payload(peer->link, NULL, SIZE_MAX));
}

static void *run_connection(void *state) {
  connection *peer = state;
  mr_listener *listener = peer->listener;
  const mr_listener_options *options = &listener->options;
  mr_link *link = peer->link;
  mr_status reason = greet(peer);
  if (!reason)
    reason = options->serve(options->state, link, (uint64_t)options->terms.message_limit);
  dismiss(peer, reason);
  pthread_mutex_lock(&listener->mutex);
  peer->link = NULL;
  pthread_mutex_unlock(&listener->mutex);
  mr_link_destroy(link);
  return NULL;
}

// Frees the connections that have ended, and closes those of strangers who may stay no longer.
static void sweep(mr_listener *listener) {
  int64_t now = mr_clock_now();
  int strangers_left = MOST_STRANGERS + listener->options.client_limit - listener->client_count;
  for (connection **place = &listener->connections, *peer; (peer = *place);) {
    if (!peer->link) {
      *place = peer->next;
      pthread_join(peer->thread, NULL);
      mr_deallocate(listener->options.allocator, peer);
      continue;
    }
    if (!peer->is_client && (--strangers_left < 0 || now > peer->deadline)) {
      mr_link_close(peer->link, mr_status_create(MR_UNAVAILABLE, "it sent no token in time"));
    }
    place = &peer->next;
  }
}

static void add_connection(mr_listener *listener, nng_stream *stream) {
  const mr_allocator *allocator = listener->options.allocator;
  mr_link *link = NULL;
  mr_status_destroy(mr_link_create(allocator, stream, &link));
  connection *peer = link ? mr_allocate(allocator, sizeof *peer) : NULL;
  if (peer) {
    *peer = (connection){listener->connections, listener, link,
                         .deadline = mr_clock_after(STRANGER_SECONDS)};
  }
  mr_status status = peer ? mr_start_thread(&peer->thread, run_connection, peer) : MR_OK;
  if (!peer || status) {
    mr_status_destroy(status);
    mr_link_destroy(link);
    mr_deallocate(allocator, peer);
    return;
  }
  listener->connections = peer;
  sweep(listener);
}

static void *run_accepting(void *state) {
  mr_listener *listener = state;
  pthread_mutex_lock(&listener->mutex);
  while (!listener->is_stopping) {
    mr_nng.stream_listener_accept(listener->socket, listener->accepting);
    pthread_mutex_unlock(&listener->mutex);
    mr_nng.aio_wait(listener->accepting);
    pthread_mutex_lock(&listener->mutex);
    if (mr_nng.aio_result(listener->accepting) == 0) {
      add_connection(listener, mr_nng.aio_get_output(listener->accepting, 0));
    } else if (!listener->is_stopping) {  // The process may be out of descriptors for a while.
      mr_clock_wait_until(&listener->stopping, &listener->mutex, mr_clock_after(0.01));
    }
  }
  pthread_mutex_unlock(&listener->mutex);
  return NULL;
}

static void *run_ticking(void *state) {
  mr_listener *listener = state;
  const mr_terms *terms = &listener->options.terms;
  pthread_mutex_lock(&listener->mutex);
  while (!listener->is_stopping) {
    sweep(listener);
    for (connection *peer = listener->connections; peer; peer = peer->next) {
      if (peer->is_client) mr_link_tick(peer->link, terms);
    }
    mr_clock_wait_until(&listener->stopping, &listener->mutex,
                        mr_clock_after(terms->heartbeat_seconds));
  }
  pthread_mutex_unlock(&listener->mutex);
  return NULL;
}

static mr_status secure(mr_listener *listener) {
  mr_access access = listener->options.access;
  access.token = listener->token;
  if (!listener->address.uses_tls) {
    if (!access.certificate_file && !access.key_file) return MR_OK;
    return mr_status_create(MR_INVALID_ARGUMENT, "a certificate needs a tls+tcp:// address");
  }
  nng_tls_config *config;
  MR_TRY(mr_tls_for_server(listener->options.allocator, &access, &config));
  int error = mr_nng.stream_listener_set_ptr(listener->socket, NNG_OPT_TLS_CONFIG, config);
  mr_nng.tls_config_free(config);
  return mr_nng_status(error);
}

static mr_status bind_socket(mr_listener *listener) {
  mr_address *address = &listener->address;
  MR_TRY(mr_nng_status(mr_nng.stream_listener_alloc(&listener->socket, address->url)));
  MR_TRY(secure(listener));
  MR_TRY(mr_nng_status(mr_nng.stream_listener_listen(listener->socket)));
  int port = 0;
  mr_nng.stream_listener_get_int(listener->socket, NNG_OPT_TCP_BOUND_PORT, &port);
  mr_address_publish(address, port);
  return mr_nng_status(mr_nng.aio_alloc(&listener->accepting, NULL, NULL));
}

static mr_status start(mr_listener *listener) {
  mr_listener_options *options = &listener->options;
  const char *address = options->address ? options->address : "tcp://127.0.0.1:0";
  MR_TRY(mr_terms_complete(&options->terms));
  MR_TRY(mr_address_parse(address, &listener->address));
  MR_TRY(mr_token_choose(options->access.token, true, listener->token));
  MR_TRY_IN(bind_socket(listener), "listening on %s", address);
  void *(*const bodies[])(void *) = {run_ticking, run_accepting};
  for (size_t i = 0; i < MR_COUNT_OF(bodies); i++, listener->thread_count++) {
    MR_TRY(mr_start_thread(&listener->threads[i], bodies[i], listener));
  }
  return MR_OK;
}

mr_status mr_listener_start(const mr_listener_options *options, mr_listener **out_listener) {
  MR_TRY(mr_nng_open());
  mr_listener *listener = mr_allocate(options->allocator, sizeof *listener);
  if (!listener) return mr_status_out_of_memory();
  *listener = (mr_listener){*options, .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .stopping = PTHREAD_COND_INITIALIZER};
  mr_status status = start(listener);
  if (status) mr_listener_stop(listener);
  *out_listener = status ? NULL : listener;
  return status;
}

const mr_address *mr_listener_address(const mr_listener *listener) {
  return &listener->address;
}

const char *mr_listener_token(const mr_listener *listener) {
  return listener->token;
}

void mr_listener_stop(mr_listener *listener) {
  if (!listener) return;
  pthread_mutex_lock(&listener->mutex);
  listener->is_stopping = true;
  pthread_cond_broadcast(&listener->stopping);
  pthread_mutex_unlock(&listener->mutex);
  if (listener->socket) mr_nng.stream_listener_close(listener->socket);
  for (int i = 0; i < listener->thread_count; i++) pthread_join(listener->threads[i], NULL);

  pthread_mutex_lock(&listener->mutex);
  for (connection *peer = listener->connections; peer; peer = peer->next) {
    if (peer->link) mr_link_close(peer->link, mr_status_create(MR_UNAVAILABLE, "we are stopping"));
  }
  pthread_mutex_unlock(&listener->mutex);
  for (connection *peer = listener->connections, *next; peer; peer = next) {
    next = peer->next;
    pthread_join(peer->thread, NULL);
    mr_deallocate(listener->options.allocator, peer);
  }
  if (listener->accepting) mr_nng.aio_free(listener->accepting);
  if (listener->socket) mr_nng.stream_listener_free(listener->socket);
  mr_deallocate(listener->options.allocator, listener);
}
