// Running a client's calls. A call's time and memory count from its turn on its stream, so that a
// client may send many ahead.
#include "backends/remote/server/session.h"
#include "base/allocator.h"
#include "base/clock.h"
#include "runtime/run_plan.h"

typedef struct mr_served_call {
  mr_job turn;  // Goes on the stream just ahead of the launch.
  struct mr_served_call *next;
  struct mr_served_call **link;
  mr_session *session;
  uint64_t id;
  mr_launch *launch;
  mr_cancellation *cancellation;
  mr_watch watch;
  size_t charged_size;
} call;

static mr_status charge_call(call *starting) {
  mr_budget *budget = &starting->session->budget;
  const mr_launch *launch = starting->launch;
  const mr_image *image = launch->executable->image;
  size_t size = 0;
  if (__builtin_mul_overflow(image->memory.temporary_bytes, image->plan.device_count, &size)) {
    size = SIZE_MAX;
  }
  MR_TRY(mr_budget_charge(budget, size));
  starting->charged_size = size;
  for (int i = 0; i < launch->executable->slot_count; i++) {
    const mr_slot *slot = &launch->slots[i];
    if (slot->buffer && !slot->is_defined) MR_TRY(mr_budget_charge_buffer(budget, slot->buffer));
  }
  return MR_OK;
}

static void take_turn(mr_job *job) {
  call *starting = (call *)job;
  mr_session *session = starting->session;
  starting->watch = (mr_watch){.stop = &starting->cancellation->stop,
                               .deadline = mr_clock_after(session->options->run_seconds)};
  mr_status refusal = mr_watchdog_add(&session->client->watchdog, &starting->watch);
  if (!refusal && mr_session_shares_client(session)) refusal = charge_call(starting);
  if (!refusal) return;
  mr_launch_fail(starting->launch, refusal);
  mr_cancellation_cancel(starting->cancellation);
}

static void destroy_call(call *ended) {
  mr_cancellation_destroy(ended->cancellation);
  mr_deallocate(NULL, ended);
}

static mr_status explain(const call *ended, mr_status status) {
  if (status && ended->cancellation->stop == MR_DEADLINE_EXCEEDED) {
    return mr_status_create(MR_DEADLINE_EXCEEDED, "the call ran past the server's limit of %g s",
                            ended->session->options->run_seconds);
  }
  return mr_budget_explain(&ended->session->budget, mr_status_clone(status));
}

// It is counted out before it is answered, since the answer lets the client send another. It is
// listed until after that, since the session ends once the list is empty.
static void end_call(void *state, mr_status status) {
  call *ended = state;
  mr_session *session = ended->session;
  mr_watchdog_remove(&session->client->watchdog, &ended->watch);
  mr_budget_refund(&session->budget, ended->charged_size);
  session->call_count--;
  mr_link_answer(session->link, ended->id, explain(ended, status), NULL);
  pthread_mutex_lock(&session->mutex);
  *ended->link = ended->next;
  if (ended->next) ended->next->link = ended->link;
  pthread_cond_signal(&session->call_ended);
  pthread_mutex_unlock(&session->mutex);
  destroy_call(ended);
}

// Once all the streams have their numbers, later numbers share them.
static mr_status choose_stream(mr_session *session, int64_t number, mr_stream **out_stream) {
  *out_stream = &session->streams[(uint64_t)number % MR_SESSION_STREAMS];
  for (int i = 0; i < MR_SESSION_STREAMS; i++) {
    mr_stream *stream = &session->streams[i];
    if (!stream->queue) {
      *stream = (mr_stream){session->client, mr_queue_create(NULL)};
      if (!stream->queue) return mr_status_out_of_memory();
      session->stream_numbers[i] = number;
    }
    if (session->stream_numbers[i] != number) continue;
    *out_stream = stream;
    break;
  }
  return MR_OK;
}

static int count_shards(const mr_plan *plan, mr_indices values) {
  int count = 0;
  for (int i = 0; i < values.count; i++) count += mr_plan_shard_count(plan, values.items[i]);
  return count;
}

static mr_status create_launch(const mr_order *order, call *starting, mr_event *done) {
  mr_session *session = order->session;
  const mr_remote_call *request = &order->request.call;
  mr_executable *executable = NULL;
  MR_TRY(mr_holdings_find_executable(&session->holdings, order->request.id, &executable));
  const mr_plan *plan = &executable->image->plan;
  if (request->arguments.count != count_shards(plan, plan->arguments) ||
      request->results.count != count_shards(plan, plan->results)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the call has the wrong number of shards");
  }
  mr_execute_options options = {.size = sizeof options, .launch_id = (uint64_t)request->launch_id};
  if (request->device_id >= 0) {
    MR_TRY(mr_client_find_device(session->client, request->device_id, &options.device));
  }
  MR_TRY(choose_stream(session, request->stream, &options.stream));
  MR_TRY(mr_cancellation_create(NULL, &starting->cancellation));
  options.cancellation = starting->cancellation;
  return mr_launch_create(executable, executable, options.device, &options, done,
                          &starting->launch);
}

static int64_t without_sign(int64_t id) {
  return id < 0 && id != INT64_MIN ? -id : id;
}

static mr_status bind_arguments(const mr_order *order, mr_launch *launch) {
  const mr_plan *plan = &launch->executable->image->plan;
  const int64_t *id = order->request.call.arguments.items;
  for (int i = 0; i < plan->arguments.count; i++) {
    for (int position = 0; position < mr_plan_shard_count(plan, plan->arguments.items[i]);
         position++) {
      mr_array *array = NULL;
      MR_TRY(mr_holdings_find_array(&order->session->holdings, without_sign(*id++), &array));
      MR_TRY(mr_launch_bind_argument(launch, i, position, array, 0));
    }
  }
  return MR_OK;
}

static mr_status make_results(const mr_order *order, mr_launch *launch) {
  const mr_plan *plan = &launch->executable->image->plan;
  const int64_t *id = order->request.call.results.items;
  for (int i = 0; i < plan->results.count; i++) {
    for (int position = 0; position < mr_plan_shard_count(plan, plan->results.items[i]);
         position++, id++) {
      mr_buffer *buffer = NULL;
      MR_TRY(mr_launch_make_result(launch, i, position, &buffer));
      if (!*id) continue;
      mr_array *array = NULL;
      MR_TRY(mr_array_wrap(buffer->type, &buffer, 1, &array));
      MR_TRY(mr_holdings_add(&order->session->holdings, *id, (mr_holding){array}));
    }
  }
  return MR_OK;
}

static mr_status prepare_call(const mr_order *order, call *starting, mr_event *done) {
  if (order->session->call_count >= MR_REMOTE_MOST_CALLS) {
    return mr_status_create(MR_RESOURCE_EXHAUSTED, "the client has too many calls in flight");
  }
  MR_TRY(create_launch(order, starting, done));
  MR_TRY(bind_arguments(order, starting->launch));
  MR_TRY(make_results(order, starting->launch));
  return mr_event_on_ready(done, end_call, starting);
}

static void start_call(mr_session *session, call *starting) {
  session->call_count++;
  pthread_mutex_lock(&session->mutex);
  starting->next = session->calls;
  if (starting->next) starting->next->link = &starting->next;
  starting->link = &session->calls;
  session->calls = starting;
  pthread_mutex_unlock(&session->mutex);
  mr_queue_submit(starting->launch->queue, &starting->turn);
  mr_launch_start(starting->launch);
}

// The client may have passed the results on already, and those calls should fail as this one did.
static void fail_results(mr_session *session, mr_ids results, mr_status status) {
  for (int i = 0; i < results.count; i++) {
    if (!results.items[i]) continue;
    mr_holding holding = {.failure = mr_status_clone(status)};
    mr_status_destroy(mr_holdings_add(&session->holdings, results.items[i], holding));
  }
}

mr_status mr_serve_run(mr_order *order) {
  mr_session *session = order->session;
  const mr_remote_call *request = &order->request.call;
  mr_event *done = NULL;
  call *starting = mr_allocate(NULL, sizeof *starting);
  if (starting) *starting = (call){{take_turn}, .session = session, .id = order->id};
  mr_status status = starting ? mr_event_create(NULL, &done) : mr_status_out_of_memory();
  if (!status) status = prepare_call(order, starting, done);
  for (int i = 0; i < request->arguments.count; i++) {
    int64_t id = request->arguments.items[i];
    if (id < 0) mr_holdings_drop(&session->holdings, without_sign(id));
  }
  if (!status) {
    start_call(session, starting);
  } else {
    fail_results(session, request->results, status);
    if (starting) mr_launch_destroy(starting->launch);
    if (starting) destroy_call(starting);
  }
  mr_event_release(done);
  return status;
}

mr_status mr_serve_cancel(mr_order *order) {
  mr_session *session = order->session;
  mr_ids ids = order->request.cancelled;
  pthread_mutex_lock(&session->mutex);
  for (call *each = session->calls; each; each = each->next) {
    for (int i = 0; i < ids.count; i++) {
      if (each->id == (uint64_t)ids.items[i]) mr_cancellation_cancel(each->cancellation);
    }
  }
  pthread_mutex_unlock(&session->mutex);
  return MR_OK;
}

void mr_session_end_calls(mr_session *session) {
  pthread_mutex_lock(&session->mutex);
  for (call *each = session->calls; each; each = each->next) {
    mr_cancellation_cancel(each->cancellation);
  }
  while (session->calls) pthread_cond_wait(&session->call_ended, &session->mutex);
  pthread_mutex_unlock(&session->mutex);
  for (int i = 0; i < MR_SESSION_STREAMS; i++) mr_queue_destroy(session->streams[i].queue);
}
