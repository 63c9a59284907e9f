// Both ends of a capture: the client starts a recording, finishes it, and gets the XSpace.
#include "meshrun/profile_server.h"

#include "base/allocator.h"
#include "base/clock.h"
#include "network/caller.h"
#include "network/listener.h"
#include "runtime/types.h"

#define PROTOCOL "meshrun profile 1"

// The client keeps the time, so a capture whose client has gone ends with its connection.
enum { START_FRAME = MR_FRAME_FIRST_OWN, FINISH_FRAME };

enum { LARGEST_REQUEST = 1024, MOST_CLIENTS = 8, CONNECT_SECONDS = 3, LONGEST_SECONDS = 86400 };

struct mr_profile_server {
  const mr_allocator *allocator;
  mr_listener *listener;
};

static void archive_options(mr_archive *archive, void *object) {
  mr_profile_options *options = object;
  mr_archive_int(archive, (int *)&options->host_level);
  mr_archive_int(archive, (int *)&options->device_level);
  mr_archive_integer(archive, (int64_t *)&options->event_limit);
}

static void archive_space(mr_archive *archive, void *space) {
  mr_archive_bytes(archive, space);
}

static mr_status start_recording(const mr_allocator *allocator, const mr_frame *frame,
                                 mr_profile **out_profile) {
  mr_arena *arena = mr_arena_create(allocator);
  mr_profile_options options = {sizeof options, allocator};
  mr_status status = mr_frame_decode(frame, arena, archive_options, &options);
  mr_arena_destroy(arena);
  return status ? status : mr_profile_start(&options, out_profile);
}

static void finish_recording(mr_link *link, uint64_t id, mr_profile *profile) {
  mr_blob bytes = {0};
  mr_status status = mr_profile_stop(profile);
  if (!status) status = mr_profile_serialize(profile, MR_PROFILE_XSPACE, &bytes);
  mr_bytes space = {bytes.data, bytes.size};
  mr_link_answer(link, id, status, &(mr_outgoing){.fields = archive_space, .object = &space});
  mr_blob_destroy(&bytes);
  mr_profile_destroy(profile);
}

static mr_status serve_request(const mr_profile_server *server, mr_link *link, uint64_t limit,
                               mr_profile **profile) {
  mr_frame frame;
  MR_TRY(mr_link_receive(link, limit, &frame));
  if (frame.header.payload_size || frame.header.kind != (*profile ? FINISH_FRAME : START_FRAME)) {
    return mr_frame_malformed("a capture is started and then finished");
  }
  if (*profile) {
    finish_recording(link, frame.header.id, *profile);
    *profile = NULL;
  } else {
    mr_link_answer(link, frame.header.id, start_recording(server->allocator, &frame, profile),
                   NULL);
  }
  return MR_OK;
}

static mr_status serve(void *server, mr_link *link, uint64_t message_limit) {
  mr_profile *profile = NULL;
  mr_status reason = MR_OK;
  while (!reason) reason = serve_request(server, link, message_limit, &profile);
  mr_profile_destroy(profile);
  return reason;
}

mr_status mr_profile_server_start(const mr_profile_server_options *options,
                                  mr_profile_server **out_server) {
  mr_profile_server_options whole;
  MR_TRY(mr_read_sized(options, &whole, sizeof whole));
  mr_profile_server *server = mr_allocate(whole.allocator, sizeof *server);
  if (!server) return mr_status_out_of_memory();
  server->allocator = whole.allocator;
  mr_listener_options listening = {.allocator = whole.allocator,
                                   .protocol = PROTOCOL,
                                   .address = whole.address,
                                   .access = {whole.token, whole.certificate_file, whole.key_file},
                                   .terms = {.message_limit = LARGEST_REQUEST},
                                   .client_limit = MOST_CLIENTS,
                                   .serve = serve,
                                   .state = server};
  mr_status status = mr_listener_start(&listening, &server->listener);
  if (status) mr_deallocate(whole.allocator, server);
  *out_server = status ? NULL : server;
  return status;
}

const char *mr_profile_server_address(const mr_profile_server *server) {
  return mr_listener_address(server->listener)->url;
}

const char *mr_profile_server_token(const mr_profile_server *server) {
  return mr_listener_token(server->listener);
}

void mr_profile_server_stop(mr_profile_server *server) {
  if (!server) return;
  mr_listener_stop(server->listener);
  mr_deallocate(server->allocator, server);
}

// Ends early if the connection does.
static mr_status wait_out(mr_caller *caller, double seconds) {
  enum { POLL_NANOSECONDS = 50000000 };
  int64_t deadline = mr_clock_after(seconds);
  for (int64_t left; (left = deadline - mr_clock_now()) > 0;) {
    MR_TRY(mr_caller_check(caller));
    nanosleep(&(struct timespec){0, mr_min(left, POLL_NANOSECONDS)}, NULL);
  }
  return MR_OK;
}

static mr_status capture(mr_caller *caller, const mr_profile_options *options, double seconds,
                         mr_profile **out_profile) {
  MR_TRY(mr_caller_call(caller, (mr_outgoing){START_FRAME, 0, archive_options, options}, NULL));
  MR_TRY(wait_out(caller, seconds));
  mr_bytes space = {0};
  mr_pending answer = {archive_space, &space, mr_arena_create(options->allocator)};
  mr_status status = mr_caller_call(caller, (mr_outgoing){FINISH_FRAME}, &answer);
  if (!status)
    status = mr_profile_deserialize(options->allocator, space.data, space.size, out_profile);
  mr_arena_destroy(answer.arena);
  return status;
}

mr_status mr_profile_capture(const char *address, const mr_capture_options *options,
                             mr_profile **out_profile) {
  mr_capture_options whole;
  mr_profile_options recording;
  MR_TRY(mr_read_sized(options, &whole, sizeof whole));
  MR_TRY(mr_read_sized(whole.profile, &recording, sizeof recording));
  if (!(whole.seconds >= 0 && whole.seconds <= LONGEST_SECONDS)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "a capture lasts up to %d seconds, not %g",
                            LONGEST_SECONDS, whole.seconds);
  }
  mr_caller_options dialing = {.allocator = recording.allocator,
                               .protocol = PROTOCOL,
                               .peer = "the profile server",
                               .address = address,
                               .access = {whole.token, whole.certificate_file},
                               .connect_seconds = CONNECT_SECONDS};
  mr_caller *caller = NULL;
  MR_TRY(mr_caller_open(&dialing, &caller));
  mr_status status = capture(caller, &recording, whole.seconds ? whole.seconds : 1, out_profile);
  mr_caller_close(caller);
  return status;
}
