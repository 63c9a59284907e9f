// Requests that the real client never makes, sent to a server of the test's own.
#include "backends/remote/protocol.h"

#include <string.h>

#include "base/clock.h"
#include "network/caller.h"
#include "network/dial.h"
#include "support/api.h"

static mr_server *server;
static mr_client *bystander;

static void start_server(void) {
  server = api_server((mr_server_options){.message_limit = 1 << 20, .log_levels = "off"});
  bystander = api_client((mr_client_options){.backend = api_backend_of(server)});
}

static void expect_bystander_to_be_served(void) {
  assert_vector(api_vector(bystander, 0, FLOATS(1, 2)), 1, 2);
}

static mr_status ask(mr_caller *caller, mr_remote_request request) {
  return mr_caller_call(caller, (mr_outgoing){request.kind, 0, mr_archive_remote_request, &request},
                        NULL);
}

static void close_caller(void *caller) {
  mr_caller_close(caller);
}

static mr_caller *connect_caller(bool opens) {
  mr_caller_options options = {
      NULL, MR_REMOTE_PROTOCOL, "the server", mr_server_address(server), {mr_server_token(server)},
      120};
  mr_caller *caller = NULL;
  assert_ok(mr_caller_open(&options, &caller));
  mr_arena_defer(api_arena(), close_caller, caller);
  if (opens) assert_ok(ask(caller, (mr_remote_request){MR_REMOTE_OPEN}));
  return caller;
}

static void a_malformed_frame_closes_only_its_connection(void) {
  start_server();
  mr_remote_request upload = {MR_REMOTE_UPLOAD, .id = 1, .type = VECTOR_TYPE(4)};
  mr_remote_request negative = {MR_REMOTE_UPLOAD, .id = 1, .type = VECTOR_TYPE(-4)};
  mr_remote_request opening = {MR_REMOTE_OPEN};
  const struct {
    mr_outgoing frame;
    const char *message;
  } cases[] = {
      {{999}, "no request of kind 999"},
      {{MR_REMOTE_RUN}, "its record is not one"},
      {{MR_REMOTE_RUN, .record = {"\xff\xff\xff\xff\xff\xff\xff\x7f", 8}}, "its record is not one"},
      {{MR_REMOTE_FREE}, "its id does not suit"},
      {{MR_REMOTE_UPLOAD, 0, mr_archive_remote_request, &upload, {"abc", 3}}, "does not fit"},
      {{MR_REMOTE_UPLOAD, 0, mr_archive_remote_request, &negative}, "does not fit"},
      {{MR_REMOTE_OPEN, 0, mr_archive_remote_request, &opening}, "opened first, and once"},
  };
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_caller *caller = connect_caller(true);
    api_error(mr_caller_call(caller, cases[i].frame, NULL), MR_UNAVAILABLE, cases[i].message);
    api_error(ask(caller, upload), MR_UNAVAILABLE, "a malformed frame");
    expect_bystander_to_be_served();
  }
  api_error(ask(connect_caller(false), upload), MR_UNAVAILABLE, "opened first");
}

static void nothing_is_served_before_a_greeting(void) {
  start_server();
  char large[2 * MR_LARGEST_GREETING] = "";
  mr_remote_request opening = {MR_REMOTE_OPEN};
  mr_greeting other = {"meshrun remote 0", mr_server_token(server)};
  const struct {
    mr_outgoing frame;
    const char *message;
  } cases[] = {
      {{MR_REMOTE_OPEN, 1, mr_archive_remote_request, &opening}, "a greeting must come first"},
      {{MR_FRAME_GREETING, 1, .record = {large, sizeof large}}, "over the limit of 1024 bytes"},
      {{MR_FRAME_GREETING, 1, mr_archive_greeting, &other}, "another protocol"},
  };
  mr_address address;
  assert_ok(mr_address_parse(mr_server_address(server), &address));
  for (size_t i = 0; i < MR_COUNT_OF(cases); i++) {
    mr_link *link = NULL;
    mr_frame frame;
    mr_wire_error error = {0};
    assert_ok(mr_dial(NULL, &address, &(mr_access){0}, mr_clock_after(120), &link));
    assert_ok(mr_link_send(link, &cases[i].frame));
    assert_ok(mr_link_receive(link, INT64_MAX, &frame));
    assert_int_equal(frame.header.kind, MR_FRAME_ERROR);
    assert_ok(mr_frame_decode(&frame, api_arena(), mr_archive_wire_error, &error));
    assert_error(mr_wire_error_status(error), cases[i].message);
    mr_link_destroy(link);
  }
  expect_bystander_to_be_served();
}

static mr_status compile(mr_caller *caller, const void *source, size_t size) {
  mr_recipe recipe = {{"program", .bytes = {source, size}}};
  return ask(caller, (mr_remote_request){MR_REMOTE_COMPILE, .key = "key", .recipe = recipe});
}

static void code_is_never_accepted(void) {
  start_server();
  mr_caller *caller = connect_caller(true);
  mr_client *local = api_client((mr_client_options){.backend = "cpu"});
  mr_blob saved = api_serialize(api_compile(local, api_add_program, (mr_compile_options){0}));
  api_error(compile(caller, saved.data, saved.size), MR_PERMISSION_DENIED, "no compiled code");
  const char *object = memmem(saved.data, saved.size, "\177ELF", 4);
  assert_error(compile(caller, object, saved.size - (size_t)(object - saved.data)), "program");
  const char *const texts[] = {"define void @main() {\n  ret void\n}\n", "BC\xc0\xde"};
  for (size_t i = 0; i < MR_COUNT_OF(texts); i++) {
    assert_error(compile(caller, texts[i], strlen(texts[i])), "program");
  }
  api_error(ask(caller, (mr_remote_request){MR_REMOTE_LOAD, .id = 1, .key = "key"}), MR_NOT_FOUND,
            "has not compiled");
}

static mr_status run(mr_caller *caller, int64_t first, int64_t second, int count) {
  mr_remote_call call = {{(int64_t[]){first, second}, count}, {(int64_t[]){9}, 1}, -1};
  return ask(caller, (mr_remote_request){MR_REMOTE_RUN, .id = 1, .call = call});
}

static void requests_are_checked_against_what_the_client_holds(void) {
  start_server();
  mr_array *others = api_vector(bystander, 0, FLOATS(1, 2, 3, 4));
  mr_caller *caller = connect_caller(true);
  assert_error(ask(caller, (mr_remote_request){MR_REMOTE_DOWNLOAD, .id = 1}), "no such array");
  assert_error(run(caller, 2, 2, 2), "no such executable");
  assert_ok(compile(caller, api_add_program, strlen(api_add_program)));
  assert_ok(ask(caller, (mr_remote_request){MR_REMOTE_LOAD, .id = 1, .key = "key"}));
  assert_ok(ask(caller, (mr_remote_request){MR_REMOTE_UPLOAD, .id = 2, .type = VECTOR_TYPE(4)}));
  assert_ok(ask(caller, (mr_remote_request){MR_REMOTE_UPLOAD, .id = 3, .type = VECTOR_TYPE(1)}));
  assert_error(ask(caller, (mr_remote_request){MR_REMOTE_TRIM, .memory = 3}), "no such memory");
  const char *halves = "<mesh<[\"x\"=2]>, [{\"x\"}]>";
  mr_remote_request filling = {MR_REMOTE_FILL, .id = 4, .type = VECTOR_TYPE(8),
                               .filling = {{(int64_t[]){2, 3}, 2}, halves, halves, 2}};
  assert_error(ask(caller, filling), "do not fit");
  filling.filling.shards.items[1] = 2;
  assert_error(ask(caller, filling), "no such position");
  assert_error(run(caller, 2, 2, 1), "wrong number of shards");
  assert_error(run(caller, 2, 1, 2), "no such array");
  assert_error(run(caller, 2, 3, 2), "expected f32[4], got f32[1]");
  assert_error(run(caller, 2, 9, 2), "expected f32[4], got f32[1]");
  assert_ok(run(caller, 2, -2, 2));
  assert_error(run(caller, 9, 2, 2), "no such array");
  assert_vector(others, 1, 2, 3, 4);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(a_malformed_frame_closes_only_its_connection),
      api_test(nothing_is_served_before_a_greeting),
      api_test(code_is_never_accepted),
      api_test(requests_are_checked_against_what_the_client_holds),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
