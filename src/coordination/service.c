// The coordination service.
//
// Invariant: a wait in the store or at a barrier belongs to a member that is still connected. The
// first member to go fails them all, and after that none is accepted.
#include "base/allocator.h"
#include "base/clock.h"
#include "coordination/barriers.h"
#include "coordination/store.h"
#include "meshrun/coordination.h"
#include "network/listener.h"
#include "runtime/types.h"

enum { MOST_PROCESSES = 1 << 16, LARGEST_MESSAGE = 64 << 20, SPARE_CONNECTIONS = 16 };
// How long stopping waits for the members to hang up. After a shutdown they do so at once, and any
// that is cut off first would take that for a loss.
#define FAREWELL_SECONDS 0.5
#define SHUTDOWN_FAREWELL_SECONDS 30

struct mr_coordination_service {
  const mr_allocator *allocator;
  mr_listener *listener;
  int process_count;
  pthread_mutex_t mutex;  // Guards what follows.
  pthread_cond_t member_left;
  mr_store store;
  mr_barriers barriers;
  mr_status end;  // Why nothing can be waited for any more: a loss, or the shutdown.
  bool has_shut_down;
  int member_count;
  mr_member *members[];  // By process id.
};

static void notify_all(mr_coordination_service *service, mr_coordination_kind kind,
                       const mr_coordination_request *notice) {
  mr_outgoing message = {kind, 0, mr_archive_coordination_request, notice};
  for (int i = 0; i < service->process_count; i++) {
    if (service->members[i]) mr_member_post(service->members[i], &message);
  }
}

// Takes `error`.
static void lose(mr_coordination_service *service, int process_id, mr_status error) {
  if (service->end) {
    mr_status_destroy(error);
    return;
  }
  service->end = error;
  notify_all(
      service, MR_COORDINATION_LOST,
      &(mr_coordination_request){.process_id = process_id, .error = mr_wire_error_of(error)});
  mr_store_fail(&service->store, error);
  mr_barriers_fail(&service->barriers, error);
}

static void end_job(void *state) {
  mr_coordination_service *service = state;
  service->end = mr_status_create(MR_FAILED_PRECONDITION, MR_COORDINATION_END);
  service->has_shut_down = true;
  notify_all(service, MR_COORDINATION_ENDED, &(mr_coordination_request){0});
}

static mr_status arrive(mr_coordination_service *service, mr_arrival arrival) {
  if (service->end) return mr_status_clone(service->end);
  MR_TRY(mr_barriers_arrive(&service->barriers, &arrival));
  if (service->end) {
    mr_store_fail(&service->store, service->end);
    mr_barriers_fail(&service->barriers, service->end);
  }
  return MR_OK;
}

static mr_status join(mr_coordination_service *service, mr_member *member, uint64_t id,
                      const mr_coordination_request *request) {
  int process_id = request->process_id;
  if (request->process_count != service->process_count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the job has %d processes, not %d",
                            service->process_count, request->process_count);
  }
  if (process_id < 0 || process_id >= service->process_count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the job has no process %d", process_id);
  }
  if (service->end) return mr_status_clone(service->end);
  if (service->members[process_id]) {
    return mr_status_create(MR_ALREADY_EXISTS, "process %d has joined already", process_id);
  }
  member->process_id = process_id;
  service->members[process_id] = member;
  service->member_count++;
  return arrive(service, (mr_arrival){member, id, "the start"});
}

typedef struct handling {
  mr_coordination_service *service;
  mr_member *member;
  mr_frame_header header;
  mr_arena *arena;
  mr_coordination_request request;
} handling;

static mr_status get(const handling *job) {
  mr_coordination_service *service = job->service;
  bool waits = job->request.waits;
  mr_status status = mr_store_get(&service->store, job->member, job->header.id, job->request.text,
                                  waits && !service->end);
  if (!status || !waits || !service->end) return status;
  mr_status_destroy(status);
  return mr_status_clone(service->end);
}

// Answers the request, now or later, unless it returns an error.
static mr_status handle(void *state) {
  const handling *job = state;
  mr_coordination_service *service = job->service;
  const mr_coordination_request *request = &job->request;
  mr_member *member = job->member;
  uint64_t id = job->header.id;
  switch (job->header.kind) {
    case MR_COORDINATION_JOIN:
      return join(service, member, id, request);
    case MR_COORDINATION_SHUT_DOWN:
      return arrive(service, (mr_arrival){member, id, "the shutdown", NULL, 0, end_job, service});
    case MR_COORDINATION_BARRIER: {
      const char *title = mr_arena_format(job->arena, "the barrier '%s'", request->text);
      return arrive(service,
                    (mr_arrival){member, id, title, request->process_ids, request->listed_count});
    }
    case MR_COORDINATION_GET:
      return get(job);
    case MR_COORDINATION_LIST:
      return mr_store_list(&service->store, member, id, request->text);
    case MR_COORDINATION_EXPIRE:
      mr_store_expire(&service->store, member, (uint64_t)request->expired_id);
      mr_barriers_expire(&service->barriers, member, (uint64_t)request->expired_id);
      return MR_OK;
    case MR_COORDINATION_SET:
      MR_TRY(mr_store_set(&service->store, request->text, request->value, request->overwrites));
      break;
    case MR_COORDINATION_DELETE:
      mr_store_delete(&service->store, request->text);
      break;
    default:
      lose(service, member->process_id,
           mr_status_add_context(mr_wire_error_status(request->error), "process %d failed",
                                 member->process_id));
  }
  mr_member_answer(member, id, MR_OK);
  return MR_OK;
}

static mr_status check_header(const mr_frame_header *header, const mr_member *member) {
  bool is_known = header->kind >= MR_COORDINATION_JOIN && header->kind <= MR_COORDINATION_EXPIRE;
  bool is_in_turn = (header->kind == MR_COORDINATION_JOIN) == (member->process_id < 0);
  bool has_fitting_id = (header->kind == MR_COORDINATION_EXPIRE) == (header->id == 0);
  if (is_known && is_in_turn && has_fitting_id && !header->payload_size) return MR_OK;
  return mr_frame_malformed("no request of kind %d can come here", header->kind);
}

static mr_status serve_request(mr_coordination_service *service, mr_member *member,
                               uint64_t message_limit) {
  mr_frame frame;
  MR_TRY(mr_link_receive(member->link, message_limit, &frame));
  MR_TRY(check_header(&frame.header, member));
  handling job = {service, member, frame.header, mr_arena_create(service->allocator)};
  mr_status fault =
      mr_frame_decode(&frame, job.arena, mr_archive_coordination_request, &job.request);
  if (!fault) {
    pthread_mutex_lock(&service->mutex);
    mr_status error = mr_guard(handle, &job);
    if (error) mr_member_answer(member, frame.header.id, error);
    pthread_mutex_unlock(&service->mutex);
    mr_status_destroy(error);
  }
  mr_arena_destroy(job.arena);
  return fault;
}

static void part_with(mr_coordination_service *service, const mr_member *member, mr_status reason) {
  int process_id = member->process_id;
  if (process_id < 0) return;
  pthread_mutex_lock(&service->mutex);
  lose(service, process_id,
       mr_status_create(MR_UNAVAILABLE, "process %d is lost: %s", process_id,
                        mr_status_message(reason)));
  service->members[process_id] = NULL;
  service->member_count--;
  pthread_cond_broadcast(&service->member_left);
  pthread_mutex_unlock(&service->mutex);
}

static mr_status serve(void *state, mr_link *link, uint64_t message_limit) {
  mr_coordination_service *service = state;
  mr_member member = {service->allocator, link, mr_queue_create(service->allocator), -1};
  mr_status reason = member.outbox ? mr_queue_start(member.outbox) : mr_status_out_of_memory();
  while (!reason) reason = serve_request(service, &member, message_limit);
  part_with(service, &member, reason);
  mr_queue_destroy(member.outbox);
  return reason;
}

mr_status mr_coordination_service_start(const mr_coordination_service_options *options,
                                        mr_coordination_service **out_service) {
  mr_coordination_service_options whole;
  MR_TRY(mr_read_sized(options, &whole, sizeof whole));
  int count = whole.process_count;
  if (count < 1 || count > MOST_PROCESSES) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the number of processes must be from 1 to %d, not %d", MOST_PROCESSES,
                            count);
  }
  mr_coordination_service *service =
      mr_allocate(whole.allocator, sizeof *service + (size_t)count * sizeof(mr_member *));
  if (!service) return mr_status_out_of_memory();
  *service = (mr_coordination_service){.allocator = whole.allocator,
                                       .process_count = count,
                                       .mutex = PTHREAD_MUTEX_INITIALIZER,
                                       .member_left = PTHREAD_COND_INITIALIZER,
                                       .store = {whole.allocator},
                                       .barriers = {whole.allocator, count}};
  mr_listener_options listening = {
      .allocator = whole.allocator,
      .protocol = MR_COORDINATION_PROTOCOL,
      .address = whole.address,
      .access = {whole.token, whole.certificate_file, whole.key_file},
      .terms = {whole.heartbeat_seconds, whole.heartbeat_tolerance, LARGEST_MESSAGE},
      .client_limit = count + SPARE_CONNECTIONS,
      .serve = serve,
      .state = service};
  mr_status status = mr_listener_start(&listening, &service->listener);
  if (status) mr_deallocate(whole.allocator, service);
  *out_service = status ? NULL : service;
  return status;
}

const char *mr_coordination_service_address(const mr_coordination_service *service) {
  return mr_listener_address(service->listener)->url;
}

int mr_coordination_service_port(const mr_coordination_service *service) {
  return mr_listener_address(service->listener)->port;
}

const char *mr_coordination_service_token(const mr_coordination_service *service) {
  return mr_listener_token(service->listener);
}

void mr_coordination_service_stop(mr_coordination_service *service) {
  if (!service || mr_nng_is_forked()) return;
  pthread_mutex_lock(&service->mutex);
  int64_t deadline =
      mr_clock_after(service->has_shut_down ? SHUTDOWN_FAREWELL_SECONDS : FAREWELL_SECONDS);
  while (service->member_count) {
    if (!mr_clock_wait_until(&service->member_left, &service->mutex, deadline)) break;
  }
  // Otherwise the first connection to be closed would get the blame.
  lose(service, 0, mr_status_create(MR_UNAVAILABLE, "process 0 is lost: its service has stopped"));
  pthread_mutex_unlock(&service->mutex);
  mr_listener_stop(service->listener);
  mr_store_clear(&service->store);
  mr_status_destroy(service->end);
  mr_deallocate(service->allocator, service);
}
