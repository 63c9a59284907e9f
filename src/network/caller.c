#include "network/caller.h"

#include <inttypes.h>

#include "base/allocator.h"
#include "base/clock.h"
#include "network/dial.h"
#include "runtime/queue.h"

struct mr_caller {
  mr_caller_options options;
  mr_address address;
  mr_link *link;
  mr_terms terms;
  int64_t greeting_deadline;
  pthread_t ticker;
  pthread_t receiver;
  bool has_ticker;
  bool has_receiver;
  bool closes_itself;     // It was closed on its own thread, which then frees it.
  pthread_mutex_t mutex;  // Guards what follows, and the pending requests.
  pthread_cond_t changed;
  bool is_greeted;
  bool is_closing;
  mr_status loss;
  uint64_t last_id;
  mr_pending *first;  // The oldest, which is the likeliest to be answered next.
  mr_pending **end;
};

static void *run_ticking(void *state) {
  mr_caller *caller = state;
  pthread_mutex_lock(&caller->mutex);
  while (!caller->is_greeted && !caller->is_closing) {
    if (mr_clock_wait_until(&caller->changed, &caller->mutex, caller->greeting_deadline)) continue;
    if (caller->is_greeted) break;
    mr_link_close(caller->link,
                  mr_status_create(MR_DEADLINE_EXCEEDED, "it did not answer in time"));
    caller->greeting_deadline = INT64_MAX;
  }
  while (!caller->is_closing && !caller->loss) {
    mr_link_tick(caller->link, &caller->terms);
    mr_clock_wait_until(&caller->changed, &caller->mutex,
                        mr_clock_after(caller->terms.heartbeat_seconds));
  }
  pthread_mutex_unlock(&caller->mutex);
  return NULL;
}

// The id 0 takes any.
static mr_pending *take_pending(mr_caller *caller, uint64_t id) {
  pthread_mutex_lock(&caller->mutex);
  mr_pending **place = &caller->first;
  while (*place && id && (*place)->id != id) place = &(*place)->next;
  mr_pending *pending = *place;
  if (pending) *place = pending->next;
  if (pending && !pending->next) caller->end = place;
  pthread_mutex_unlock(&caller->mutex);
  return pending;
}

static void finish(mr_caller *caller, mr_pending *pending, mr_status status) {
  if (pending->on_answer) {
    pending->on_answer(pending, status);
    return;
  }
  pthread_mutex_lock(&caller->mutex);
  pending->status = status;
  pending->is_answered = true;
  pthread_cond_signal(&pending->answered);
  pthread_mutex_unlock(&caller->mutex);
}

static mr_status read_error(const mr_caller *caller, const mr_frame *frame) {
  mr_arena *arena = mr_arena_create(caller->options.allocator);
  mr_wire_error error = {0};
  mr_status status = mr_frame_decode(frame, arena, mr_archive_wire_error, &error);
  if (!status) status = mr_wire_error_status(error);
  mr_arena_destroy(arena);
  return status;
}

// Takes `cause`, and returns a copy of the error that every request now gets.
static mr_status lose(mr_caller *caller, mr_status cause) {
  mr_link_close(caller->link, mr_status_clone(cause));
  pthread_mutex_lock(&caller->mutex);
  bool is_news = !caller->loss && !caller->is_closing;
  if (!caller->loss) {
    caller->loss = mr_status_create(MR_UNAVAILABLE, "%s at %s is lost: %s", caller->options.peer,
                                    caller->address.url, mr_status_message(cause));
  }
  pthread_mutex_unlock(&caller->mutex);
  mr_status_destroy(cause);
  if (is_news && caller->options.on_loss) {
    caller->options.on_loss(caller->options.state, caller->loss);
  }
  return mr_status_clone(caller->loss);
}

static mr_status read_answer(mr_caller *caller, const mr_frame *frame, mr_pending *pending) {
  if (frame->header.payload_size != pending->payload_size) {
    return lose(caller, mr_frame_malformed("an answer has the wrong size"));
  }
  mr_status status = mr_link_read_payload(caller->link, pending->payload, pending->payload_size);
  if (status) return lose(caller, status);
  if (!pending->fields) return MR_OK;
  return mr_frame_decode(frame, pending->arena, pending->fields, pending->object);
}

static mr_status receive_one(mr_caller *caller) {
  mr_frame frame;
  MR_TRY(mr_link_receive(caller->link, INT64_MAX, &frame));
  const mr_frame_header *header = &frame.header;
  bool is_answer = header->kind == MR_FRAME_ANSWER;
  if (!is_answer && header->payload_size) return mr_frame_malformed("it has a payload");
  if (!header->id && header->kind == MR_FRAME_ERROR) return read_error(caller, &frame);
  if (!header->id && caller->options.on_notice) {
    return caller->options.on_notice(caller->options.state, &frame);
  }
  mr_pending *pending = header->id ? take_pending(caller, header->id) : NULL;
  if (!pending) return mr_frame_malformed("it answers no request");
  finish(caller, pending,
         is_answer ? read_answer(caller, &frame, pending) : read_error(caller, &frame));
  return MR_OK;
}

static void destroy(mr_caller *caller) {
  if (caller->has_ticker) pthread_join(caller->ticker, NULL);
  mr_link_destroy(caller->link);
  mr_status_destroy(caller->loss);
  mr_deallocate(caller->options.allocator, caller);
}

static void *run_receiving(void *state) {
  mr_caller *caller = state;
  mr_status cause = MR_OK;
  while (!cause) cause = receive_one(caller);
  mr_status_destroy(lose(caller, cause));
  for (mr_pending *pending; (pending = take_pending(caller, 0));) {
    finish(caller, pending, mr_status_clone(caller->loss));
  }
  if (caller->closes_itself) destroy(caller);
  return NULL;
}

static mr_status greet(mr_caller *caller, const char *token) {
  mr_greeting greeting = {caller->options.protocol, token};
  mr_outgoing request = {MR_FRAME_GREETING, ++caller->last_id, mr_archive_greeting, &greeting};
  MR_TRY(mr_link_send(caller->link, &request));
  mr_frame frame;
  MR_TRY(mr_link_receive(caller->link, MR_LARGEST_GREETING, &frame));
  if (frame.header.kind == MR_FRAME_ERROR) return read_error(caller, &frame);
  mr_arena *arena = mr_arena_create(caller->options.allocator);
  mr_status status = mr_frame_decode(&frame, arena, mr_archive_terms, &caller->terms);
  mr_arena_destroy(arena);
  return status ? status : mr_terms_complete(&caller->terms);
}

static mr_status start_thread(pthread_t *thread, void *(*body)(void *), mr_caller *caller,
                              bool *out_is_started) {
  MR_TRY(mr_start_thread(thread, body, caller));
  *out_is_started = true;
  return MR_OK;
}

static mr_status connect_caller(mr_caller *caller) {
  const mr_caller_options *options = &caller->options;
  char token[MR_TOKEN_CAPACITY];
  MR_TRY(mr_token_choose(options->access.token, false, token));
  mr_access access = {token, options->access.certificate_file};
  caller->greeting_deadline = mr_clock_after(options->connect_seconds);
  MR_TRY(mr_dial(options->allocator, &caller->address, &access, caller->greeting_deadline,
                 &caller->link));
  MR_TRY(start_thread(&caller->ticker, run_ticking, caller, &caller->has_ticker));
  MR_TRY(greet(caller, token));
  pthread_mutex_lock(&caller->mutex);
  caller->is_greeted = true;
  pthread_cond_signal(&caller->changed);
  pthread_mutex_unlock(&caller->mutex);
  return start_thread(&caller->receiver, run_receiving, caller, &caller->has_receiver);
}

mr_status mr_caller_open(const mr_caller_options *options, mr_caller **out_caller) {
  mr_address address;
  MR_TRY(mr_address_parse(options->address, &address));
  MR_TRY(mr_nng_open());
  mr_caller *caller = mr_allocate(options->allocator, sizeof *caller);
  if (!caller) return mr_status_out_of_memory();
  *caller = (mr_caller){*options, address, .mutex = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER, .end = &caller->first};
  mr_status status = connect_caller(caller);
  if (status) mr_caller_close(caller);
  *out_caller = status ? NULL : caller;
  return mr_status_add_context(status, "connecting to %s at %s", options->peer, address.url);
}

void mr_caller_close(mr_caller *caller) {
  if (!caller || mr_nng_is_forked()) return;
  pthread_mutex_lock(&caller->mutex);
  caller->is_closing = true;
  pthread_cond_signal(&caller->changed);
  pthread_mutex_unlock(&caller->mutex);
  if (caller->link) mr_link_close(caller->link, mr_status_create(MR_CANCELLED, "we have left it"));
  if (caller->has_receiver && pthread_equal(caller->receiver, pthread_self())) {
    caller->closes_itself = true;
    pthread_detach(caller->receiver);
    return;
  }
  if (caller->has_receiver) pthread_join(caller->receiver, NULL);
  destroy(caller);
}

mr_status mr_caller_check(mr_caller *caller) {
  if (mr_nng_is_forked()) return mr_nng_open();
  pthread_mutex_lock(&caller->mutex);
  mr_status status = mr_status_clone(caller->loss);
  pthread_mutex_unlock(&caller->mutex);
  return status;
}

static mr_status check_size(const mr_caller *caller, const mr_outgoing *request) {
  uint64_t size = request->payload.size + mr_outgoing_write_record(request, NULL);
  if (size <= (uint64_t)caller->terms.message_limit) return MR_OK;
  return mr_status_create(MR_RESOURCE_EXHAUSTED,
                          "a message of %" PRIu64 " bytes is over %s's limit of %" PRId64, size,
                          caller->options.peer, caller->terms.message_limit);
}

mr_status mr_caller_send(mr_caller *caller, mr_outgoing request, mr_pending *pending) {
  if (mr_nng_is_forked()) return mr_nng_open();
  MR_TRY(check_size(caller, &request));
  pthread_mutex_lock(&caller->mutex);
  mr_status loss = mr_status_clone(caller->loss);
  if (pending && !loss) {
    pending->id = request.id = ++caller->last_id;
    pending->answered = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    pending->is_answered = false;
    pending->next = NULL;
    *caller->end = pending;
    caller->end = &pending->next;
  }
  pthread_mutex_unlock(&caller->mutex);
  MR_TRY(loss);
  // A failure closes the link, and the caller's thread then answers with the loss.
  mr_status_destroy(mr_link_send(caller->link, &request));
  return MR_OK;
}

bool mr_caller_wait_until(mr_caller *caller, mr_pending *pending, int64_t deadline) {
  pthread_mutex_lock(&caller->mutex);
  bool has_time = true;
  while (!pending->is_answered && has_time) {
    has_time = mr_clock_wait_until(&pending->answered, &caller->mutex, deadline);
  }
  bool is_answered = pending->is_answered;
  pthread_mutex_unlock(&caller->mutex);
  return is_answered;
}

mr_status mr_caller_await(mr_caller *caller, mr_pending *pending) {
  mr_caller_wait_until(caller, pending, INT64_MAX);
  return pending->status;
}

mr_status mr_caller_call(mr_caller *caller, mr_outgoing request, mr_pending *pending) {
  mr_pending empty = {0};
  if (!pending) pending = &empty;
  MR_TRY(mr_caller_send(caller, request, pending));
  return mr_caller_await(caller, pending);
}
