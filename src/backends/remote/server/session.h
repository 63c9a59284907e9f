// One client, as the server sees it. The connection's thread handles its requests in order, all
// but the calls, which it hands to the session's streams.
#ifndef MESHRUN_BACKENDS_REMOTE_SERVER_SESSION_H
#define MESHRUN_BACKENDS_REMOTE_SERVER_SESSION_H

#include "backends/remote/protocol.h"
#include "backends/remote/server/budget.h"
#include "backends/remote/server/holdings.h"
#include "meshrun/server.h"
#include "network/link.h"
#include "runtime/stream.h"

enum { MR_SESSION_STREAMS = 16, MR_SESSION_COMPILED = 16 };

// Compiled, and not yet loaded.
typedef struct mr_compiled {
  uint64_t key;
  mr_executable *executable;
} mr_compiled;

typedef struct mr_session {
  const mr_server_options *options;  // With its defaults filled in.
  mr_link *link;
  mr_budget budget;
  mr_client *client;  // NULL until it is opened.
  mr_holdings holdings;
  mr_compiled compiled[MR_SESSION_COMPILED];
  int next_compiled;
  mr_stream streams[MR_SESSION_STREAMS];
  int64_t stream_numbers[MR_SESSION_STREAMS];
  atomic_int call_count;
  pthread_mutex_t mutex;  // Guards what follows.
  pthread_cond_t call_ended;
  struct mr_served_call *calls;
} mr_session;

// One request. A handler that succeeds has answered it, or will.
typedef struct mr_order {
  mr_session *session;
  mr_arena *arena;
  mr_remote_request request;
  uint64_t id;
  size_t unread_size;  // Of the payload.
} mr_order;

static inline void mr_order_answer(const mr_order *order, const mr_outgoing *answer) {
  mr_link_answer(order->session->link, order->id, MR_OK, answer);
}

// NULL `out_data` skips it.
static inline mr_status mr_order_read_payload(mr_order *order, void *out_data) {
  size_t size = order->unread_size;
  order->unread_size = 0;
  return mr_link_read_payload(order->session->link, out_data, size);
}

// Whether the budget must be charged by hand.
static inline bool mr_session_shares_client(const mr_session *session) {
  return session->options->client != NULL;
}

// devices.c
mr_status mr_serve_open(mr_order *order);
mr_status mr_serve_statistics(mr_order *order);
mr_status mr_serve_trim(mr_order *order);
mr_status mr_session_find_memory(const mr_session *session, int index, mr_memory **out_memory);

// arrays.c
mr_status mr_serve_upload(mr_order *order);
mr_status mr_serve_copy(mr_order *order);
mr_status mr_serve_fill(mr_order *order);
mr_status mr_serve_download(mr_order *order);

// feeds.c
mr_status mr_serve_infeed(mr_order *order);
mr_status mr_serve_end_or_reset_feeds(mr_order *order);
mr_status mr_serve_outfeed(mr_order *order);

// programs.c
mr_status mr_serve_prepare(mr_order *order);
mr_status mr_serve_compile(mr_order *order);
mr_status mr_serve_load(mr_order *order);

// calls.c
mr_status mr_serve_run(mr_order *order);
mr_status mr_serve_cancel(mr_order *order);
void mr_session_end_calls(mr_session *session);

#endif
