#include "backends/remote/server/serve.h"

static mr_status serve_free(mr_order *order) {
  (void)order;
  return MR_OK;
}

static mr_status handle(void *state) {
  static mr_status (*const handlers[])(mr_order *) = {
      [MR_REMOTE_OPEN] = mr_serve_open,
      [MR_REMOTE_UPLOAD] = mr_serve_upload,
      [MR_REMOTE_COPY] = mr_serve_copy,
      [MR_REMOTE_FILL] = mr_serve_fill,
      [MR_REMOTE_DOWNLOAD] = mr_serve_download,
      [MR_REMOTE_STATISTICS] = mr_serve_statistics,
      [MR_REMOTE_TRIM] = mr_serve_trim,
      [MR_REMOTE_INFEED] = mr_serve_infeed,
      [MR_REMOTE_END_INFEED] = mr_serve_end_or_reset_feeds,
      [MR_REMOTE_OUTFEED] = mr_serve_outfeed,
      [MR_REMOTE_RESET_FEEDS] = mr_serve_end_or_reset_feeds,
      [MR_REMOTE_PREPARE] = mr_serve_prepare,
      [MR_REMOTE_COMPILE] = mr_serve_compile,
      [MR_REMOTE_LOAD] = mr_serve_load,
      [MR_REMOTE_RUN] = mr_serve_run,
      [MR_REMOTE_CANCEL] = mr_serve_cancel,
      [MR_REMOTE_FREE] = serve_free,
  };
  mr_order *order = state;
  mr_ids freed = order->request.freed;
  for (int i = 0; i < freed.count; i++) mr_holdings_drop(&order->session->holdings, freed.items[i]);
  return handlers[order->request.kind](order);
}

// A request that fails is answered with its error. What this returns ends the session.
static mr_status serve_frame(mr_order *order, const mr_frame *frame) {
  mr_session *session = order->session;
  MR_TRY(mr_remote_decode(frame, order->arena, &order->request));
  if ((order->request.kind == MR_REMOTE_OPEN) != !session->client) {
    return mr_frame_malformed("a client must be opened first, and once");
  }
  mr_status error = mr_budget_explain(&session->budget, mr_guard(handle, order));
  mr_status fault = mr_order_read_payload(order, NULL);
  if (error) mr_link_answer(session->link, order->id, error, NULL);
  return fault;
}

static mr_status serve_request(mr_session *session) {
  mr_frame frame;
  MR_TRY(mr_link_receive(session->link, session->options->message_limit, &frame));
  // Not from the budget, since a client that has used that up must still be able to free.
  mr_order order = {session, mr_arena_create(NULL), .id = frame.header.id,
                    .unread_size = frame.header.payload_size};
  mr_status fault = serve_frame(&order, &frame);
  mr_arena_destroy(order.arena);
  return fault;
}

mr_status mr_session_serve(const mr_server_options *options, atomic_size_t *total_bytes,
                           mr_link *link) {
  mr_session session = {options, link, .holdings = {&session.budget.allocator},
                        .mutex = PTHREAD_MUTEX_INITIALIZER, .call_ended = PTHREAD_COND_INITIALIZER};
  mr_budget_initialize(&session.budget, options->memory_limit, total_bytes);
  mr_status reason = MR_OK;
  while (!reason) reason = serve_request(&session);
  mr_session_end_calls(&session);
  mr_holdings_clear(&session.holdings);
  for (int i = 0; i < MR_SESSION_COMPILED; i++) {
    mr_executable_destroy(session.compiled[i].executable);
  }
  if (!mr_session_shares_client(&session)) mr_client_destroy(session.client);
  return reason;
}
