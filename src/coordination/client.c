// A process's connection to the coordination service.
#include "coordination/client.h"

#include <string.h>

#include "base/allocator.h"
#include "base/clock.h"
#include "coordination/protocol.h"
#include "network/caller.h"
#include "runtime/references.h"
#include "runtime/types.h"

enum { DEFAULT_CONNECT_SECONDS = 300, DEFAULT_SHUTDOWN_SECONDS = 60 };
#define FOREVER 1e100

struct mr_coordination {
  mr_coordination_options options;  // Its texts are not kept.
  atomic_int references;
  mr_coordination_service *service;
  mr_caller *caller;
  // Only the caller's thread writes these. `loss` is fixed before `lost_process` is set.
  atomic_bool has_ended;
  mr_status loss;
  atomic_int lost_process;
};

// Takes `error`.
static void note_loss(mr_coordination *coordination, int process_id, mr_status error) {
  if (coordination->has_ended || coordination->loss) {
    mr_status_destroy(error);
    return;
  }
  coordination->loss = error;
  coordination->lost_process = process_id;
  const mr_coordination_options *options = &coordination->options;
  if (options->on_loss) options->on_loss(options->loss_state, process_id, error);
}

static void lose_service(void *coordination, mr_status error) {
  note_loss(coordination, 0, mr_status_clone(error));
}

static mr_status read_notice(void *state, const mr_frame *frame) {
  mr_coordination *coordination = state;
  if (frame->header.kind == MR_COORDINATION_ENDED) {
    // Hanging up tells the service that the news has arrived, so that it can stop.
    coordination->has_ended = true;
    return mr_status_create(MR_UNAVAILABLE, MR_COORDINATION_END);
  }
  if (frame->header.kind != MR_COORDINATION_LOST) return MR_OK;
  mr_arena *arena = mr_arena_create(coordination->options.allocator);
  mr_coordination_request notice = {0};
  mr_status status = mr_frame_decode(frame, arena, mr_archive_coordination_request, &notice);
  if (!status) {
    note_loss(coordination, (int)mr_max(notice.process_id, 0), mr_wire_error_status(notice.error));
  }
  mr_arena_destroy(arena);
  return status;
}

// Takes `status`. Once the connection has gone too, what ended the job is still the news.
static mr_status prefer_first_cause(const mr_coordination *coordination, mr_status status) {
  bool is_over = coordination->has_ended || coordination->lost_process >= 0;
  if (mr_status_get_code(status) != MR_UNAVAILABLE || !is_over) return status;
  mr_status_destroy(status);
  if (coordination->has_ended) return mr_status_create(MR_FAILED_PRECONDITION, MR_COORDINATION_END);
  return mr_status_clone(coordination->loss);
}

static mr_status ask_and_await(mr_coordination *coordination, mr_coordination_kind kind,
                               const mr_coordination_request *request, double seconds,
                               mr_pending *pending) {
  mr_caller *caller = coordination->caller;
  mr_outgoing message = {kind, 0, mr_archive_coordination_request, request};
  MR_TRY(mr_caller_send(caller, message, pending));
  if (!mr_caller_wait_until(caller, pending, mr_clock_after(seconds))) {
    mr_coordination_request expiry = {.expired_id = (int64_t)pending->id};
    message.kind = MR_COORDINATION_EXPIRE;
    message.object = &expiry;
    mr_status_destroy(mr_caller_send(caller, message, NULL));  // A loss answers the request too.
  }
  return mr_caller_await(caller, pending);
}

static mr_status ask(mr_coordination *coordination, mr_coordination_kind kind,
                     mr_coordination_request request, double seconds) {
  return prefer_first_cause(coordination,
                            ask_and_await(coordination, kind, &request, seconds, &(mr_pending){0}));
}

static mr_status ask_for_entries(mr_coordination *coordination, mr_coordination_kind kind,
                                 mr_coordination_request request, double seconds,
                                 mr_entry_visitor visit, void *state) {
  mr_entries entries = {0};
  mr_pending pending = {mr_archive_entries, &entries,
                        mr_arena_create(coordination->options.allocator)};
  mr_status status = ask_and_await(coordination, kind, &request, seconds, &pending);
  for (int i = 0; !status && i < entries.count; i++) {
    visit(state, entries.items[i].key, entries.items[i].value.data, entries.items[i].value.size);
  }
  mr_arena_destroy(pending.arena);
  return prefer_first_cause(coordination, status);
}

static mr_status start_own_service(mr_coordination *coordination) {
  mr_coordination_options *options = &coordination->options;
  mr_coordination_service_options service;
  MR_TRY(mr_read_sized(options->service, &service, sizeof service));
  char token[MR_TOKEN_CAPACITY];
  MR_TRY(mr_token_choose(service.token ? service.token : options->token, false, token));
  service.size = sizeof service;
  service.token = token;
  if (!service.address) service.address = options->address;
  if (!service.process_count) service.process_count = options->process_count;
  if (!service.allocator) service.allocator = options->allocator;
  MR_TRY(mr_coordination_service_start(&service, &coordination->service));
  options->token = mr_coordination_service_token(coordination->service);
  return MR_OK;
}

static mr_status join(mr_coordination *coordination) {
  const mr_coordination_options *options = &coordination->options;
  if (options->service && options->process_id == 0) MR_TRY(start_own_service(coordination));
  double seconds = options->connect_seconds ? options->connect_seconds : DEFAULT_CONNECT_SECONDS;
  int64_t start = mr_clock_now();
  mr_caller_options calling = {.allocator = options->allocator,
                               .protocol = MR_COORDINATION_PROTOCOL,
                               .peer = "the coordination service of process 0",
                               .address = options->address,
                               .access = {options->token, options->certificate_file},
                               .connect_seconds = seconds,
                               .on_notice = read_notice,
                               .on_loss = lose_service,
                               .state = coordination};
  MR_TRY(mr_caller_open(&calling, &coordination->caller));
  mr_coordination_request request = {.process_id = options->process_id,
                                     .process_count = options->process_count};
  seconds -= (double)(mr_clock_now() - start) / 1e9;
  return ask(coordination, MR_COORDINATION_JOIN, request, seconds);
}

mr_status mr_coordination_connect(const mr_coordination_options *options,
                                  mr_coordination **out_coordination) {
  mr_coordination_options whole;
  MR_TRY(mr_read_sized(options, &whole, sizeof whole));
  if (!whole.address) return mr_status_create(MR_INVALID_ARGUMENT, "joining needs an address");
  if (whole.process_id < 0 || whole.process_id >= whole.process_count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "a job of %d processes has no process %d",
                            whole.process_count, whole.process_id);
  }
  mr_coordination *coordination = mr_allocate(whole.allocator, sizeof *coordination);
  if (!coordination) return mr_status_out_of_memory();
  *coordination = (mr_coordination){whole, .references = 1, .lost_process = -1};
  mr_status status = join(coordination);
  if (status) mr_coordination_destroy(coordination);
  *out_coordination = status ? NULL : coordination;
  return status;
}

mr_status mr_coordination_shut_down(mr_coordination *coordination) {
  double seconds = coordination->options.shutdown_seconds;
  mr_status status = ask(coordination, MR_COORDINATION_SHUT_DOWN, (mr_coordination_request){0},
                         seconds ? seconds : DEFAULT_SHUTDOWN_SECONDS);
  if (!coordination->has_ended) return status;
  mr_status_destroy(status);
  return MR_OK;
}

mr_coordination *mr_coordination_retain(mr_coordination *coordination) {
  mr_reference_add(&coordination->references);
  return coordination;
}

void mr_coordination_destroy(mr_coordination *coordination) {
  if (!coordination || !mr_reference_drop(&coordination->references)) return;
  mr_caller_close(coordination->caller);
  mr_coordination_service_stop(coordination->service);
  mr_status_destroy(coordination->loss);
  mr_deallocate(coordination->options.allocator, coordination);
}

int mr_coordination_process_id(const mr_coordination *coordination) {
  return coordination->options.process_id;
}

int mr_coordination_process_count(const mr_coordination *coordination) {
  return coordination->options.process_count;
}

mr_status mr_coordination_check(const mr_coordination *coordination) {
  return coordination->lost_process < 0 ? MR_OK : mr_status_clone(coordination->loss);
}

int mr_coordination_lost_process(const mr_coordination *coordination) {
  return coordination->lost_process;
}

mr_status mr_coordination_report(mr_coordination *coordination, mr_status error) {
  mr_coordination_request request = {.error = mr_wire_error_of(error)};
  return ask(coordination, MR_COORDINATION_REPORT, request, FOREVER);
}

mr_status mr_coordination_barrier(mr_coordination *coordination, const char *name,
                                  const int *process_ids, int process_count, double seconds) {
  if (process_count < 0 || (process_count && !process_ids)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the barrier's list of processes is missing");
  }
  mr_coordination_request request = {name, .process_ids = process_ids,
                                     .listed_count = process_count};
  return ask(coordination, MR_COORDINATION_BARRIER, request, seconds);
}

mr_status mr_coordination_set(mr_coordination *coordination, const char *key, const void *value,
                              size_t size, bool overwrites) {
  mr_coordination_request request = {key, {value, size}, .overwrites = overwrites};
  return ask(coordination, MR_COORDINATION_SET, request, FOREVER);
}

typedef struct getting {
  const mr_allocator *allocator;
  mr_blob *value;
} getting;

static void keep_value(void *state, const char *key, const void *value, size_t size) {
  (void)key;
  const getting *job = state;
  mr_blob_destroy(job->value);
  mr_status_destroy(mr_blob_create(job->allocator, size, job->value));
  if (job->value->data && size) memcpy(job->value->data, value, size);
}

mr_status mr_coordination_get(mr_coordination *coordination, const char *key, double seconds,
                              mr_blob *out_value) {
  *out_value = (mr_blob){0};
  mr_coordination_request request = {key, .waits = seconds > 0};
  MR_TRY(ask_for_entries(coordination, MR_COORDINATION_GET, request,
                         request.waits ? seconds : FOREVER, keep_value,
                         &(getting){coordination->options.allocator, out_value}));
  return out_value->data ? MR_OK : mr_status_out_of_memory();
}

mr_status mr_coordination_delete(mr_coordination *coordination, const char *key) {
  return ask(coordination, MR_COORDINATION_DELETE, (mr_coordination_request){key}, FOREVER);
}

mr_status mr_coordination_list(mr_coordination *coordination, const char *prefix,
                               mr_entry_visitor visit, void *state) {
  return ask_for_entries(coordination, MR_COORDINATION_LIST, (mr_coordination_request){prefix},
                         FOREVER, visit, state);
}
