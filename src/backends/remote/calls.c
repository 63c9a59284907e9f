// A launch is stopped by a flag, which wakes nobody. So while calls are in flight that can be
// stopped, a thread polls their flags and tells the server.
#include "backends/remote/calls.h"

#include "backends/remote/connection.h"
#include "base/allocator.h"
#include "base/clock.h"
#include "base/hash.h"
#include "runtime/tracing.h"

#define POLL_SECONDS 0.005

// It lasts until its answer.
typedef struct call {
  mr_pending pending;
  mr_client *client;
  mr_event *finished;
  struct call *next;  // Among those that are polled.
  struct call **link;
  const atomic_int *stop;
} call;

typedef struct mr_remote_calls {
  mr_job polling;
  mr_remote *remote;
  mr_queue *poller;
  pthread_mutex_t mutex;  // Guards what follows.
  pthread_cond_t has_room;
  pthread_cond_t is_closing;
  int count;
  call *polled;
  bool is_polling;
} calls;

static void unlink_call(call *polled) {
  if (!polled->link) return;
  *polled->link = polled->next;
  if (polled->next) polled->next->link = polled->link;
  polled->link = NULL;
}

// A cancellation may overtake its call, so it is repeated until the call has ended.
static void poll_flags(mr_job *job) {
  calls *all = (calls *)job;
  pthread_mutex_lock(&all->mutex);
  // It sleeps before it looks, so that a run of short calls does not wake it for each.
  do {
    mr_clock_wait_until(&all->is_closing, &all->mutex, mr_clock_after(POLL_SECONDS));
    int64_t ids[MR_REMOTE_MOST_CALLS];
    mr_remote_request request = {MR_REMOTE_CANCEL, .cancelled = {ids}};
    for (const call *each = all->polled; each; each = each->next) {
      if (*each->stop) ids[request.cancelled.count++] = (int64_t)each->pending.id;
    }
    if (!request.cancelled.count) continue;
    pthread_mutex_unlock(&all->mutex);
    mr_status_destroy(mr_remote_send(all->remote, request, (mr_bytes){0}, NULL));
    pthread_mutex_lock(&all->mutex);
  } while (all->polled);
  all->is_polling = false;
  pthread_mutex_unlock(&all->mutex);
}

static void stop_polling(void *state) {
  calls *all = state;
  if (!mr_nng_is_forked()) pthread_cond_signal(&all->is_closing);
  mr_queue_destroy(all->poller);
}

void mr_remote_prepare_calls(mr_client *client) {
  mr_remote *remote = mr_remote_of(client);
  calls *all = remote->calls = MR_NEW(client->arena, calls);
  *all = (calls){{poll_flags},
                 remote,
                 mr_queue_create(client->allocator),
                 PTHREAD_MUTEX_INITIALIZER,
                 PTHREAD_COND_INITIALIZER,
                 PTHREAD_COND_INITIALIZER};
  if (!all->poller) mr_guard_out_of_memory();
  mr_arena_defer(client->arena, stop_polling, all);
}

static mr_status enter(calls *all, call *entering, bool is_stoppable) {
  if (is_stoppable) MR_TRY(mr_queue_start(all->poller));
  pthread_mutex_lock(&all->mutex);
  while (all->count == MR_REMOTE_MOST_CALLS && !*entering->stop) {
    mr_clock_wait_until(&all->has_room, &all->mutex, mr_clock_after(POLL_SECONDS));
  }
  mr_status status = mr_stop_status(entering->stop);
  if (!status) all->count++;
  if (!status && is_stoppable) {
    entering->next = all->polled;
    if (entering->next) entering->next->link = &entering->next;
    entering->link = &all->polled;
    all->polled = entering;
    if (!all->is_polling) mr_queue_submit(all->poller, &all->polling);
    all->is_polling = true;
  }
  pthread_mutex_unlock(&all->mutex);
  return status;
}

// Completing the event may let the client go, so that comes last.
static void end_call(call *ended, mr_status status) {
  mr_event *finished = ended->finished;
  mr_deallocate(ended->client->allocator, ended);
  mr_event_complete(finished, status);
  mr_event_release(finished);
}

static void leave(mr_pending *pending, mr_status status) {
  call *leaving = (call *)pending;
  calls *all = mr_remote_of(leaving->client)->calls;
  pthread_mutex_lock(&all->mutex);
  unlink_call(leaving);
  all->count--;
  pthread_cond_signal(&all->has_room);
  pthread_mutex_unlock(&all->mutex);
  end_call(leaving, status);
}

static mr_buffer *shard_at(const mr_launch *launch, int value, int position) {
  return mr_launch_slot(launch, value, position)->buffer;
}

// An argument that only the launch still holds is given up.
static int64_t name_argument(mr_buffer *argument) {
  int64_t id = mr_remote_id(argument->handle);
  return mr_buffer_is_reusable(argument) ? -id : id;
}

static int64_t name_result(mr_buffer *result) {
  if (!result) return 0;
  int64_t id = ++mr_remote_of(mr_buffer_client(result))->last_id;
  result->handle = mr_remote_handle(id);
  return id;
}

static mr_ids name_shards(const mr_launch *launch, mr_indices values, int64_t (*name)(mr_buffer *),
                          int64_t *storage) {
  mr_ids ids = {storage};
  for (int i = 0; i < values.count; i++) {
    int count = mr_plan_shard_count(&launch->executable->image->plan, values.items[i]);
    for (int position = 0; position < count; position++) {
      ids.items[ids.count++] = name(shard_at(launch, values.items[i], position));
    }
  }
  return ids;
}

// The server has freed these ids, so that the buffers need not.
static void forget_given_up(const mr_launch *launch, const int64_t *ids) {
  const mr_plan *plan = &launch->executable->image->plan;
  for (int i = 0; i < plan->arguments.count; i++) {
    int value = plan->arguments.items[i];
    for (int position = 0; position < mr_plan_shard_count(plan, value); position++) {
      if (*ids++ < 0) shard_at(launch, value, position)->handle = NULL;
    }
  }
}

static mr_status send_call(mr_launch *launch, call *sending, int64_t *ids) {
  const mr_plan *plan = &launch->executable->image->plan;
  mr_remote_request request = {MR_REMOTE_RUN, .id = mr_remote_id(launch->executable->loaded_plan)};
  mr_remote_call *fields = &request.call;
  fields->arguments = name_shards(launch, plan->arguments, name_argument, ids);
  fields->results = name_shards(launch, plan->results, name_result, ids + fields->arguments.count);
  fields->device_id = launch->chosen_device ? launch->chosen_device->id : -1;
  // A synchronous call is ordered only with those of its own thread.
  uint64_t stream = launch->queue ? (uintptr_t)launch->queue : (uintptr_t)pthread_self();
  fields->stream = (int64_t)mr_hash_combine(0, stream);
  fields->launch_id = (int64_t)launch->id;
  MR_TRY(mr_remote_send(mr_remote_of(launch->client), request, (mr_bytes){0}, &sending->pending));
  forget_given_up(launch, ids);
  return MR_OK;
}

static mr_status start_call(mr_launch *launch, int64_t *ids, mr_event *finished) {
  call *starting = mr_allocate(launch->client->allocator, sizeof *starting);
  if (!starting) return mr_status_out_of_memory();
  *starting =
      (call){{.on_answer = leave}, launch->client, mr_event_retain(finished), .stop = launch->stop};
  bool is_stoppable = launch->cancellation || launch->watch.stop;
  mr_status status = enter(mr_remote_of(launch->client)->calls, starting, is_stoppable);
  if (status) {
    end_call(starting, MR_OK);
    return status;
  }
  status = send_call(launch, starting, ids);
  if (status) leave(&starting->pending, MR_OK);
  return status;
}

mr_status mr_remote_run(mr_launch *launch) {
  MR_TRY(mr_nng_open());
  if (launch->host_transfer) {
    return mr_status_create(MR_UNIMPLEMENTED,
                            "a call on a server takes no host_transfer; use its devices' feeds");
  }
  int64_t start = mr_trace_begin(MR_TRACE_PROGRAM);
  const mr_allocator *allocator = launch->client->allocator;
  const mr_plan *plan = &launch->executable->image->plan;
  size_t most_ids = (size_t)(plan->arguments.count + plan->results.count) * plan->device_count;
  mr_event *finished = NULL;
  MR_TRY(mr_event_create(allocator, &finished));
  int64_t *ids = mr_allocate(allocator, most_ids * sizeof *ids);
  mr_status status = ids ? start_call(launch, ids, finished) : mr_status_out_of_memory();
  mr_deallocate(allocator, ids);
  for (int i = 0; start && !status && i < plan->device_count; i++) {
    mr_trace_program(start, launch->executable, NULL, launch->devices[i], finished);
  }
  if (!status) return mr_launch_track(launch, finished);
  mr_event_release(finished);
  return status;
}
