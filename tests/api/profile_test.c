#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "support/api.h"
#include "support/ledger.h"

// Squares a matrix `steps` times over.
static const char looping_program[] =
    "func.func @main(%steps: tensor<i32>) -> tensor<64x64xf32> {\n"
    "  %zero = stablehlo.constant dense<0> : tensor<i32>\n"
    "  %one = stablehlo.constant dense<1> : tensor<i32>\n"
    "  %start = stablehlo.constant dense<0.015625> : tensor<64x64xf32>\n"
    "  %end:2 = stablehlo.while(%i = %zero, %x = %start) : tensor<i32>, tensor<64x64xf32>\n"
    "  cond {\n"
    "    %more = stablehlo.compare LT, %i, %steps : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
    "    stablehlo.return %more : tensor<i1>\n"
    "  } do {\n"
    "    %next = stablehlo.add %i, %one : tensor<i32>\n"
    "    %y = func.call @square(%x) : (tensor<64x64xf32>) -> tensor<64x64xf32>\n"
    "        loc(\"jit(f)/layer\"(\"model.py\":12:3))\n"
    "    stablehlo.return %next, %y : tensor<i32>, tensor<64x64xf32>\n"
    "  } loc(\"jit(f)/while\"(\"model.py\":10:1))\n"
    "  return %end#1 : tensor<64x64xf32>\n"
    "}\n"
    "func.func private @square(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {\n"
    "  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]\n"
    "      : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32> loc(\"dot_general\")\n"
    "  return %0 : tensor<64x64xf32>\n"
    "}";

static void destroy_profile(void *profile) {
  mr_profile_destroy(profile);
}

static mr_profile *keep(mr_profile *profile) {
  mr_arena_defer(api_arena(), destroy_profile, profile);
  return profile;
}

static mr_profile *start(mr_profile_options options) {
  options.size = sizeof options;
  mr_profile *profile = NULL;
  assert_ok(mr_profile_start(&options, &profile));
  return keep(profile);
}

static mr_executable *compile_loop(void) {
  mr_client *client = api_client((mr_client_options){.thread_count = 1});
  return api_compile(client, looping_program, (mr_compile_options){0});
}

static void run_loop(mr_executable *loop, int32_t steps) {
  static float result[64][64];
  result[63][63] = 0;
  assert_ok(mr_execute_on_host(loop, (const void *[]){&steps}, (void *[]){result}));
  assert_true(result[63][63] == 0.015625F);
}

static mr_profile *record_loop(mr_executable *loop, int32_t steps, mr_profile_options options) {
  mr_profile *profile = start(options);
  mr_activity activity = mr_activity_begin("step");
  run_loop(loop, steps);
  mr_activity_end(activity);
  assert_ok(mr_profile_stop(profile));
  return profile;
}

static mr_profile_event event_at(const mr_profile *profile, int index) {
  mr_profile_event event = {.size = sizeof event};
  assert_ok(mr_profile_get_event(profile, index, &event));
  return event;
}

// `out_last` may be NULL.
static int count_events(const mr_profile *profile, mr_trace_category category,
                        mr_profile_event *out_last) {
  int count = 0;
  for (int i = 0; i < mr_profile_event_count(profile); i++) {
    mr_profile_event event = event_at(profile, i);
    if (event.category == category && out_last) *out_last = event;
    count += event.category == category;
  }
  return count;
}

static mr_profile_line find_line(const mr_profile *profile, const char *source) {
  mr_profile_line line = {.size = sizeof line};
  for (int i = 0; !line.source || strcmp(line.source, source) != 0; i++) {
    assert_ok(mr_profile_get_line(profile, i, &line));
  }
  return line;
}

static void assert_inside(mr_profile_event inner, mr_profile_event outer) {
  assert_true(inner.start >= outer.start);
  assert_true(inner.start + inner.duration <= outer.start + outer.duration);
}

// meshrun's own plugin reports them through PJRT's extension.
static void skip_without_kernels(void) {
  if (!api_is_cpu() && !strstr(api_backend(), "meshrun")) skip();
}

static void test_kernels_have_their_line_scope_and_cost(void) {
  skip_without_kernels();
  mr_profile *profile = record_loop(compile_loop(), 5, (mr_profile_options){0});
  mr_profile_event kernel = {0};
  mr_profile_event loop = {0};
  assert_true(count_events(profile, MR_TRACE_KERNEL, &kernel) >= 5);
  assert_int_equal(count_events(profile, MR_TRACE_LOOP, &loop), 1);
  assert_string_equal(kernel.name, "dot_general");
  assert_string_equal(kernel.source, "model.py:12");
  assert_string_equal(kernel.scope, "jit(f)/layer/dot_general");
  assert_string_equal(kernel.place, "/device:CUSTOM:cpu:0");
  assert_string_equal(loop.source, "model.py:10");
  assert_int_equal(kernel.depth, 2);
  assert_inside(kernel, loop);
  mr_profile_line line = find_line(profile, "model.py:12");
  assert_int_equal(line.count, 5);
  assert_true(line.flops == 5 * 2.0 * 64 * 64 * 64);
  int64_t untold = line.duration;
  for (int i = 0; i < mr_profile_event_count(profile); i++) {
    mr_profile_event event = event_at(profile, i);
    if (strcmp(event.source, line.source) == 0) untold -= event.duration;
  }
  assert_int_equal(untold, 0);
}

static void test_the_levels_are_separate(void) {
  mr_executable *loop = compile_loop();
  mr_profile *host = record_loop(loop, 2, (mr_profile_options){.device_level = MR_TRACE_OFF});
  assert_int_equal(count_events(host, MR_TRACE_ACTIVITY, NULL), 1);
  assert_int_equal(count_events(host, MR_TRACE_PROGRAM, NULL), 0);
  assert_int_equal(count_events(host, MR_TRACE_KERNEL, NULL), 0);
  mr_profile *device = record_loop(
      loop, 2, (mr_profile_options){.host_level = MR_TRACE_OFF, .device_level = MR_TRACE_BRIEF});
  assert_int_equal(count_events(device, MR_TRACE_ACTIVITY, NULL), 0);
  assert_true(count_events(device, MR_TRACE_PROGRAM, NULL) >= 1);
  if (api_is_cpu()) assert_int_equal(mr_profile_event_count(device), 1);
}

static void test_activities_nest_around_compiling_and_transfers(void) {
  mr_client *client = api_client((mr_client_options){0});
  mr_profile *profile = start((mr_profile_options){0});
  mr_activity outer = mr_activity_begin("outer");
  mr_activity inner = mr_activity_begin("inner \xff");
  api_compile(client, api_add_program, (mr_compile_options){0});
  mr_activity_end(inner);
  api_vector(client, 0, FLOATS(1, 2, 3));
  mr_activity_end(outer);
  assert_ok(mr_profile_stop(profile));
  const char *names[] = {"outer", "inner ?", "compile add"};
  for (int depth = 0; depth < 3; depth++) {
    assert_string_equal(event_at(profile, depth).name, names[depth]);
    assert_int_equal(event_at(profile, depth).depth, depth);
  }
  assert_true(count_events(profile, MR_TRACE_COMPILE, NULL) > 5);
  mr_profile_event event = {0};
  assert_true(count_events(profile, MR_TRACE_TRANSFER, &event) >= 1);
  assert_int_equal(event.bytes, 12);
  if (!api_is_cpu()) return;
  assert_int_equal(count_events(profile, MR_TRACE_MEMORY, &event), 1);
  assert_int_equal(event.bytes, 12);
}

static void test_activities_that_cross_get_a_track_each(void) {
  mr_profile *profile = start((mr_profile_options){.device_level = MR_TRACE_OFF});
  mr_activity first = mr_activity_begin("first");
  mr_activity second = mr_activity_begin("second");
  second.start++;
  usleep(10);
  mr_activity_end(first);
  usleep(10);
  mr_activity_end(second);
  assert_ok(mr_profile_stop(profile));
  assert_string_equal(event_at(profile, 0).track, "main thread");
  assert_string_equal(event_at(profile, 1).track, "main thread (2)");
}

static void test_a_long_loop_is_counted_whole_within_the_limit(void) {
  if (!api_is_cpu()) skip();
  mr_profile *profile = record_loop(compile_loop(), 3000, (mr_profile_options){.event_limit = 200});
  assert_in_range(mr_profile_event_count(profile), 100, 200);
  assert_int_equal(count_events(profile, MR_TRACE_LOOP, NULL), 1);
  assert_int_equal(count_events(profile, MR_TRACE_ACTIVITY, NULL), 1);
  assert_int_equal(find_line(profile, "model.py:12").count, 3000);
  assert_non_null(strstr(mr_profile_warning(profile, 0), "limit of 200"));
}

static void test_a_loop_of_scalars_is_one_event_even_when_it_is_stopped(void) {
  if (!api_is_cpu()) skip();
  mr_client *client = api_client((mr_client_options){.thread_count = 1});
  mr_executable *endless = api_compile(client, api_loop_program, (mr_compile_options){0});
  mr_array *even = api_integer(client, 2);
  mr_profile *profile = start((mr_profile_options){0});
  mr_array *result = NULL;
  assert_error(mr_execute(endless, &even, 1, &result, 1, EXECUTE_OPTIONS(.timeout_seconds = 0.02)),
               "deadline");
  assert_ok(mr_profile_stop(profile));
  assert_true(count_events(profile, MR_TRACE_LOOP, NULL) <= 1);
  assert_int_equal(count_events(profile, MR_TRACE_KERNEL, NULL), 0);
  assert_int_equal(count_events(profile, MR_TRACE_CALL, NULL), 1);
}

static void *call_often(void *loop) {
  for (int i = 0; i < 200; i++) {
    float result[64][64];
    mr_status status =
        mr_execute_on_host(loop, (const void *[]){&(int32_t){3}}, (void *[]){result});
    if (status) return status;
  }
  return NULL;
}

static void test_profiles_come_and_go_while_threads_call(void) {
  mr_executable *loop = compile_loop();
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, call_often, loop);
  for (int round = 0; round < 20; round++) {
    mr_profile *profile = start((mr_profile_options){0});
    usleep(200);
    assert_ok(mr_profile_stop(profile));
    for (int i = 0; api_is_cpu() && i < mr_profile_event_count(profile); i++) {
      assert_true(event_at(profile, i).start >= 0 && event_at(profile, i).depth <= 2);
    }
  }
  for (int i = 0; i < 2; i++) {
    void *status = NULL;
    pthread_join(threads[i], &status);
    assert_ok(status);
  }
}

static mr_blob serialize(const mr_profile *profile) {
  mr_blob bytes = {0};
  assert_ok(mr_profile_serialize(profile, MR_PROFILE_XSPACE, &bytes));
  mr_blob kept = {mr_arena_copy(api_arena(), bytes.data, bytes.size), bytes.size};
  mr_blob_destroy(&bytes);
  return kept;
}

static void test_a_saved_profile_reads_back_and_its_executable_finds_it(void) {
  mr_executable *loop = compile_loop();
  mr_profile *profile = record_loop(loop, 4, (mr_profile_options){0});
  mr_blob path = {0};
  mr_blob found = {0};
  api_error(mr_executable_profile_path(loop, &found), MR_NOT_FOUND, "no profile");
  assert_ok(mr_profile_save(profile, api_path(api_directory(), "run.xplane.pb"), &path));
  assert_ok(mr_executable_profile_path(loop, &found));
  assert_string_equal(found.data, path.data);
  mr_profile *read = NULL;
  assert_ok(mr_profile_open(NULL, path.data, &read));
  mr_blob_destroy(&path);
  mr_blob_destroy(&found);
  assert_int_equal(mr_profile_event_count(keep(read)), mr_profile_event_count(profile));
  for (int i = 0; i < mr_profile_event_count(profile); i++) {
    mr_profile_event a = event_at(profile, i);
    mr_profile_event b = event_at(read, i);
    assert_true(a.start == b.start && a.duration == b.duration);
    if (!api_is_cpu()) continue;  // Another profiler's events may start together.
    assert_true(a.category == b.category && a.depth == b.depth && a.bytes == b.bytes);
    assert_string_equal(a.name, b.name);
    assert_string_equal(a.scope, b.scope);
  }
  if (api_is_cpu()) assert_int_equal(find_line(read, "model.py:12").count, 4);
}

static void test_a_damaged_xspace_is_refused_or_read(void) {
  mr_blob bytes = serialize(record_loop(compile_loop(), 2, (mr_profile_options){0}));
  mr_profile *read = NULL;
  api_error(mr_profile_deserialize(NULL, bytes.data, 20, &read), MR_DATA_LOSS, "XSpace");
  api_error(mr_profile_deserialize(NULL, "{}", 2, &read), MR_DATA_LOSS, "XSpace");
  for (size_t i = 0; api_is_cpu() && i < bytes.size; i++) {
    bytes.data[i] ^= (char)(1 << i % 8);
    mr_status_destroy(mr_profile_deserialize(NULL, bytes.data, bytes.size, &read));
    for (mr_profile_format format = 0; read && format <= MR_PROFILE_HTML; format++) {
      mr_blob written = {0};
      assert_ok(mr_profile_serialize(read, format, &written));
      mr_blob_destroy(&written);
    }
    mr_profile_destroy(read);
    bytes.data[i] ^= (char)(1 << i % 8);
  }
}

static void test_misuse_is_refused(void) {
  mr_profile *other = NULL;
  mr_profile_options bad = {.size = sizeof bad, .host_level = 9};
  api_error(mr_profile_start(&bad, &other), MR_INVALID_ARGUMENT, "level for the host");
  mr_profile *profile = start((mr_profile_options){0});
  api_error(mr_profile_start(NULL, &other), MR_FAILED_PRECONDITION, "another profile");
  api_error(mr_profile_save(profile, "a.json", NULL), MR_FAILED_PRECONDITION, "stop it first");
  assert_ok(mr_profile_stop(profile));
  api_error(mr_profile_save(profile, "a.txt", NULL), MR_INVALID_ARGUMENT, "saved as .html");
  api_error(mr_profile_get_event(profile, 99, &(mr_profile_event){0}), MR_OUT_OF_RANGE, "event 99");
}

static mr_status record_and_convert(const mr_allocator *allocator, mr_executable *loop) {
  mr_profile *profile = NULL;
  mr_profile *read = NULL;
  mr_blob files[MR_PROFILE_HTML + 1] = {0};
  MR_TRY(mr_profile_start(&(mr_profile_options){sizeof(mr_profile_options), allocator}, &profile));
  run_loop(loop, 300);
  mr_status status = mr_profile_stop(profile);
  for (mr_profile_format format = 0; !status && format <= MR_PROFILE_HTML; format++) {
    status = mr_profile_serialize(profile, format, &files[format]);
  }
  if (!status) status = mr_profile_deserialize(allocator, files->data, files->size, &read);
  if (!status && !mr_profile_warning(read, 0)) {
    assert_int_equal(find_line(read, "model.py:12").count, 300);
  }
  for (size_t i = 0; i < MR_COUNT_OF(files); i++) mr_blob_destroy(&files[i]);
  mr_profile_destroy(read);
  mr_profile_destroy(profile);
  return status;
}

static void test_a_profile_without_memory_says_so_and_spares_the_run(void) {
  if (!api_is_cpu()) skip();
  mr_executable *loop = compile_loop();
  for (int failing = 1, attempts = 1; failing <= attempts; failing++) {
    mr_ledger ledger = {.first_failure = failing, .last_failure = failing};
    mr_allocator allocator = mr_ledger_allocator(&ledger);
    mr_status status = record_and_convert(&allocator, loop);
    if (status) api_error(status, MR_RESOURCE_EXHAUSTED, "memory");
    assert_int_equal(ledger.live, 0);
    attempts = ledger.attempts < failing ? 0 : failing + 1;
  }
}

static void stop_server(void *server) {
  mr_profile_server_stop(server);
}

typedef struct capture {
  const char *address;
  mr_capture_options options;
  mr_profile *profile;
  atomic_bool is_done;
} capture;

static void *run_capture(void *state) {
  capture *work = state;
  mr_status status = mr_profile_capture(work->address, &work->options, &work->profile);
  work->is_done = true;
  return status;
}

// On a loaded machine, no call may fall within a short capture.
static mr_profile *capture_calls(const mr_profile_server *server, mr_executable *loop) {
  for (int round = 1;; round++) {
    capture work = {
        mr_profile_server_address(server),
        {sizeof work.options, mr_profile_server_token(server), .seconds = 0.02 * round}};
    pthread_t thread;
    pthread_create(&thread, NULL, run_capture, &work);
    while (!work.is_done) run_loop(loop, 20);
    void *status = NULL;
    pthread_join(thread, &status);
    assert_ok(status);
    if (count_events(keep(work.profile), MR_TRACE_KERNEL, NULL) || round == 20) return work.profile;
  }
}

static void test_a_server_gives_a_profile_to_those_with_its_token(void) {
  if (!api_is_cpu()) skip();
  mr_profile_server *server = NULL;
  assert_ok(mr_profile_server_start(NULL, &server));
  mr_arena_defer(api_arena(), stop_server, server);
  const char *address = mr_profile_server_address(server);
  assert_non_null(strstr(address, "tcp://127.0.0.1:"));
  assert_true(find_line(capture_calls(server, compile_loop()), "model.py:12").count > 0);

  mr_profile *refused = NULL;
  mr_capture_options options = {sizeof options, "a guess"};
  api_error(mr_profile_capture(address, &options, &refused), MR_UNAUTHENTICATED, "token");
  start((mr_profile_options){0});
  options.token = mr_profile_server_token(server);
  api_error(mr_profile_capture(address, &options, &refused), MR_FAILED_PRECONDITION, "another");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_kernels_have_their_line_scope_and_cost),
      api_test(test_the_levels_are_separate),
      api_test(test_activities_nest_around_compiling_and_transfers),
      api_test(test_activities_that_cross_get_a_track_each),
      api_test(test_a_long_loop_is_counted_whole_within_the_limit),
      api_test(test_a_loop_of_scalars_is_one_event_even_when_it_is_stopped),
      api_test(test_profiles_come_and_go_while_threads_call),
      api_test(test_a_saved_profile_reads_back_and_its_executable_finds_it),
      api_test(test_a_damaged_xspace_is_refused_or_read),
      api_test(test_misuse_is_refused),
      api_test(test_a_profile_without_memory_says_so_and_spares_the_run),
      api_test(test_a_server_gives_a_profile_to_those_with_its_token),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
