// Custom calls, callbacks and feeds.
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "support/api.h"

#define VECTOR "tensor<4xf32>"
#define UNARY(body) \
  "func.func @main(%x: " VECTOR ") -> " VECTOR " {\n" body "\nreturn %y : " VECTOR "\n}"
#define CALL(target, attributes)                                                          \
  "%y = stablehlo.custom_call @" target "(%x) {" attributes "} : (" VECTOR ") -> " VECTOR \
  " loc(\"model.py\":12:3)"
#define CALLBACK(name) "backend_config = {callback = \"" name "\"}, api_version = 4 : i32"

static mr_client *client;

static mr_executable *start(const char *text) {
  client = api_client((mr_client_options){0});
  return api_compile(client, text, (mr_compile_options){0});
}

static mr_array *call_with_one_to_four(mr_executable *executable) {
  return api_call(executable, (mr_array *[]){api_vector(client, 0, FLOATS(1, 2, 3, 4))}, 1, NULL);
}

// The error of a run may come from the call, or from its result.
static mr_status try_call(mr_executable *executable, const mr_execute_options *options) {
  mr_array *x = api_vector(client, 0, FLOATS(1, 2, 3, 4));
  mr_array *y = NULL;
  mr_status status = mr_execute(executable, &x, 1, &y, 1, options);
  return status ? status : mr_array_to_host(api_keep_array(y), (float[4]){0}, sizeof(float[4]));
}

static mr_status scale(void *state, const mr_call *call) {
  double factor = state ? *(double *)state : 0;
  mr_status status = state ? MR_OK : mr_call_get_number(call, "factor", &factor);
  const float *x = call->arguments[0].data;
  float *y = call->results[0].data;
  for (int i = 0; i < call->results[0].type.dimensions[0]; i++) y[i] = x[i] * (float)factor;
  return status;
}

static const char scale_program[] =
    UNARY(CALL("scale", "backend_config = {factor = 2.5 : f32}, api_version = 4 : i32"));

static void test_a_plain_function_gets_its_buffers_and_attributes(void) {
  assert_ok(mr_register_callback("scale", scale, NULL));
  assert_vector(call_with_one_to_four(start(scale_program)), 2.5, 5, 7.5, 10);
}

static void test_errors_name_the_line_and_spare_the_client(void) {
  assert_ok(mr_register_callback("scale", scale, NULL));
  mr_executable *failing = start(UNARY(CALL("scale", "")));
  assert_error(try_call(failing, NULL),
               "model.py:12:3: the custom call @scale: expected a number as the attribute");
  mr_executable *missing = NULL;
  assert_error(
      api_try_compile(client, UNARY(CALL("absent", "")), (mr_compile_options){0}, &missing),
      "model.py:12");
  mr_executable *sound = api_compile(client, scale_program, (mr_compile_options){0});
  assert_vector(call_with_one_to_four(sound), 2.5, 5, 7.5, 10);
}

static void test_a_saved_executable_holds_only_the_name(void) {
  static double three = 3;
  assert_ok(mr_register_callback("scale", scale, NULL));
  mr_executable *original = start(scale_program);
  mr_blob saved = api_serialize(original);
  mr_executable *loaded = NULL;
  assert_ok(mr_register_callback("scale", NULL, NULL));
  api_error(mr_executable_deserialize(client, saved.data, saved.size, NULL, &loaded), MR_NOT_FOUND,
            "the custom call @scale, at model.py:12:3");
  // A server is asked only by loading.
  if (!api_is_remote())
    assert_error(mr_client_can_load(client, original), "no target is registered");
  assert_ok(mr_register_callback("scale", scale, &three));
  api_ok(mr_executable_deserialize(client, saved.data, saved.size, NULL, &loaded));
  assert_vector(call_with_one_to_four(api_keep_executable(loaded)), 3, 6, 9, 12);
}

static void test_a_callback_is_looked_up_at_each_call(void) {
  static double factors[] = {2, 3};
  mr_executable *executable = start(UNARY(CALL("meshrun.callback", CALLBACK("late"))));
  assert_error(try_call(executable, NULL), "model.py:12:3: the callback 'late': no plain function");
  assert_ok(mr_register_callback("late", scale, &factors[0]));
  assert_vector(call_with_one_to_four(executable), 2, 4, 6, 8);
  assert_ok(mr_register_callback("late", scale, &factors[1]));
  assert_vector(call_with_one_to_four(executable), 3, 6, 9, 12);
}

// Adds each element's place in memory, in place.
static mr_status add_places(void *state, const mr_call *call) {
  (void)state;
  float *y = call->results[1].data;
  if (y != call->arguments[1].data) return mr_status_create(MR_INTERNAL, "they are not aliased");
  for (int i = 0; i < 4; i++) y[i] += 10 * (float)i;
  *(float *)call->results[0].data = 0;
  return MR_OK;
}

static void test_layouts_and_aliases_hold_and_spare_the_operand(void) {
  assert_ok(mr_register_callback("add_places", add_places, NULL));
  mr_executable *executable = start(
      UNARY("%m = stablehlo.reshape %x : (" VECTOR ") -> tensor<2x2xf32>\n"
            "%t = stablehlo.custom_call @add_places(%x, %m) {"
            "operand_layouts = [dense<0> : tensor<1xindex>, dense<[0, 1]> : tensor<2xindex>],"
            "result_layouts = [dense<> : tensor<0xindex>, dense<[0, 1]> : tensor<2xindex>],"
            "output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [1],"
            "operand_index = 1, operand_tuple_indices = []>]}"
            ": (" VECTOR ", tensor<2x2xf32>) -> tuple<tensor<f32>, tensor<2x2xf32>>\n"
            "%n = stablehlo.get_tuple_element %t[1] : (tuple<tensor<f32>, tensor<2x2xf32>>)"
            "-> tensor<2x2xf32>\n"
            "%v = stablehlo.reshape %n : (tensor<2x2xf32>) -> " VECTOR "\n"
            "%y = stablehlo.add %v, %x : " VECTOR));
  assert_vector(call_with_one_to_four(executable), 2, 24, 16, 38);
}

static void negate(void *out, const void **in) {
  bool is_aligned = (uintptr_t)in[0] % 16 == 0;
  for (int i = 0; i < 4; i++) ((float *)out)[i] = is_aligned ? -((const float *)in[0])[i] : 0;
}

static void add_length(void *out, const void **in, const char *opaque, size_t size, void *status) {
  (void)status;
  float *y = ((void **)out)[0];
  for (int i = 0; i < 4; i++) y[i] = ((const float *)in[0])[i] + (float)(size + strlen(opaque));
}

static void register_legacy(const char *name, mr_any_function function) {
  assert_ok(mr_register_custom_call(&(mr_custom_call){sizeof(mr_custom_call), name, "Host",
                                                      function, .convention = MR_CALL_XLA_LEGACY}));
}

static void test_legacy_functions_get_aligned_buffers_tuples_and_their_string(void) {
  register_legacy("negate", (mr_any_function)negate);
  register_legacy("add_length", (mr_any_function)add_length);
  mr_executable *executable = start(UNARY(
      "%long = stablehlo.concatenate %x, %x, dim = 0 : (" VECTOR ", " VECTOR
      ") -> tensor<8xf32>\n"
      "%part = stablehlo.slice %long [1:5] : (tensor<8xf32>) -> " VECTOR
      "\n"
      "%n = stablehlo.custom_call @negate(%part) : (" VECTOR ") -> " VECTOR
      "\n"
      "%t = stablehlo.custom_call @add_length(%n) {api_version = 3 : i32, backend_config = \"abc\"}"
      ": (" VECTOR ") -> tuple<" VECTOR
      ">\n"
      "%y = stablehlo.get_tuple_element %t[0] : (tuple<" VECTOR ">) -> " VECTOR));
  assert_vector(call_with_one_to_four(executable), 4, 3, 2, 5);
  assert_error(api_try_compile(client, UNARY(CALL("negate", "api_version = 4 : i32")),
                               (mr_compile_options){0}, &executable),
               "its target is a legacy function");
}

// Takes two vectors in, and gives their sum out.
static const char feed_program[] = UNARY(
    "%t = stablehlo.after_all : !stablehlo.token\n"
    "%in:3 = \"stablehlo.infeed\"(%t) : (!stablehlo.token) -> (" VECTOR ", " VECTOR
    ", !stablehlo.token) loc(\"model.py\":7:1)\n"
    "%sum = stablehlo.add %in#0, %in#1 : " VECTOR
    "\n"
    "%u = \"stablehlo.outfeed\"(%sum, %in#2) : (" VECTOR
    ", !stablehlo.token) -> !stablehlo.token\n"
    "%y = stablehlo.add %x, %in#0 : " VECTOR);

static void *feed_two(void *device) {
  mr_status_destroy(mr_device_infeed(device, VECTOR_TYPE(4), (float[]){10, 20, 30, 40}));
  mr_status_destroy(mr_device_infeed(device, VECTOR_TYPE(4), (float[]){5, 5, 5, 5}));
  return NULL;
}

static void test_feeds_pass_tensors_in_order(void) {
  mr_executable *executable = start(feed_program);
  mr_device *device = mr_client_device(client, 0);
  pthread_t feeder;
  pthread_create(&feeder, NULL, feed_two, device);
  assert_vector(call_with_one_to_four(executable), 11, 22, 33, 44);
  pthread_join(feeder, NULL);
  mr_array *sum = NULL;
  api_ok(mr_device_outfeed(device, 60, &sum));
  assert_vector(api_keep_array(sum), 15, 25, 35, 45);
  api_ok(mr_device_outfeed(device, 0, &sum));
  assert_null(sum);
}

static void test_an_infeed_that_cannot_go_on_is_an_error(void) {
  mr_executable *executable = start(feed_program);
  mr_device *device = mr_client_device(client, 0);
  if (api_is_cpu()) {
    api_error(try_call(executable, EXECUTE_OPTIONS(.timeout_seconds = 0.01)), MR_DEADLINE_EXCEEDED,
              "deadline");
  }
  api_ok(mr_device_infeed(device, VECTOR_TYPE(1), (float[]){1}));
  assert_error(try_call(executable, NULL), "model.py:7:1: stablehlo.infeed: expected f32[4], but");
  mr_device_end_infeed(device);
  assert_error(try_call(executable, NULL), "the infeed has ended");
  mr_device_reset_feeds(device);
  feed_two(device);
  assert_vector(call_with_one_to_four(executable), 11, 22, 33, 44);
}

// Keeps what is sent, and gives it back with the channel added.
static mr_status echo(void *state, const mr_call *call) {
  float *kept = state;
  int64_t channel = *(const int64_t *)mr_call_attribute_find(call->attributes, "channel")->data;
  if (call->argument_count) memcpy(kept, call->arguments[0].data, sizeof(float[4]));
  for (int i = 0; call->result_count && i < 4; i++) {
    ((float *)call->results[0].data)[i] = kept[i] + (float)channel;
  }
  return MR_OK;
}

static void test_host_transfers_reach_the_calls_function_or_the_feeds(void) {
  mr_executable *executable =
      start(UNARY("%t = stablehlo.after_all : !stablehlo.token\n"
                  "%u = \"stablehlo.send\"(%x, %t) {is_host_transfer = true,"
                  "channel_handle = #stablehlo.channel_handle<handle = 1, type = 2>}"
                  ": (" VECTOR ", !stablehlo.token) -> !stablehlo.token\n"
                  "%y, %v = \"stablehlo.recv\"(%u) {is_host_transfer = true,"
                  "channel_handle = #stablehlo.channel_handle<handle = 10, type = 3>}"
                  ": (!stablehlo.token) -> (" VECTOR ", !stablehlo.token)"));
  mr_device *device = mr_client_device(client, 0);
  feed_two(device);
  assert_vector(call_with_one_to_four(executable), 10, 20, 30, 40);
  mr_array *sent = NULL;
  api_ok(mr_device_outfeed(device, 0, &sent));
  assert_vector(api_keep_array(sent), 1, 2, 3, 4);
  if (!api_is_cpu()) return;
  float kept[4];
  mr_execute_options *options = EXECUTE_OPTIONS(.host_transfer = echo, .host_transfer_state = kept);
  assert_vector(api_call(executable, &sent, 1, options), 11, 12, 13, 14);
}

static mr_status count_and_double(void *count, const mr_call *call) {
  *(atomic_int *)count += 1;
  return scale(&(double){2}, call);
}

static mr_array *call_sharded(const char *text) {
  client = api_client((mr_client_options){.device_count = 2});
  mr_executable *executable = api_compile(client, text, (mr_compile_options){0});
  mr_array *x = NULL;
  api_ok(mr_array_from_host_sharded(client, mr_executable_argument_sharding(executable, 0),
                                    VECTOR_TYPE(4), (float[]){1, 2, 3, 4}, &x));
  return api_call(executable, (mr_array *[]){api_keep_array(x)}, 1, NULL);
}

#define SPLIT "<@mesh, [{\"x\"}]>"
#define SHARDED(body)                                                                   \
  "module attributes {mhlo.num_partitions = 2 : i32} {\nsdy.mesh @mesh = <[\"x\"=2]>\n" \
  "func.func @main(%x: " VECTOR " {sdy.sharding = #sdy.sharding" SPLIT "}) -> (" VECTOR \
  " {sdy.sharding = #sdy.sharding" SPLIT "}) {\n" body "\nreturn %y : " VECTOR "\n}\n}"

static void test_a_sharded_callback_runs_once_or_once_a_shard(void) {
  static atomic_int count;
  assert_ok(mr_register_callback("count", count_and_double, &count));
  assert_vector(call_sharded(SHARDED(CALL("meshrun.callback", CALLBACK("count")))), 2, 4, 6, 8);
  assert_int_equal(count, 1);
  assert_vector(call_sharded(SHARDED(
                    "%y = sdy.manual_computation(%x) in_shardings=[" SPLIT "] out_shardings=[" SPLIT
                    "] manual_axes={\"x\"} (%s: tensor<2xf32>) {\n"
                    "%r = stablehlo.custom_call @meshrun.callback(%s) {" CALLBACK(
                        "count") "} : (tensor<2xf32>) -> tensor<2xf32>\n"
                                 "sdy.return %r : tensor<2xf32>\n} : (" VECTOR ") -> " VECTOR)),
                2, 4, 6, 8);
  assert_int_equal(count, 3);
}

static void test_a_server_runs_the_targets_that_it_offers_and_takes_no_code(void) {
  assert_ok(mr_register_callback("scale", scale, NULL));
  mr_server *server = api_server((mr_server_options){.custom_calls = "scale"});
  mr_client_options options = {sizeof options, api_backend_of(server)};
  assert_ok(mr_client_create(&options, &client));
  mr_executable *executable = api_compile(client, scale_program, (mr_compile_options){0});
  assert_vector(call_with_one_to_four(executable), 2.5, 5, 7.5, 10);
  static const char code[] = "define void @scale(ptr %x, ptr %y) {\nret void\n}";
  mr_compile_options importing = {.llvm_modules = &(mr_llvm_module){"", code, strlen(code)},
                                  .llvm_module_count = 1};
  api_error(api_try_compile(client, scale_program, importing, &executable), MR_PERMISSION_DENIED,
            "no LLVM IR");
  mr_client_destroy(client);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_a_plain_function_gets_its_buffers_and_attributes),
      api_test(test_errors_name_the_line_and_spare_the_client),
      api_test(test_a_saved_executable_holds_only_the_name),
      api_test(test_a_callback_is_looked_up_at_each_call),
      api_test(test_layouts_and_aliases_hold_and_spare_the_operand),
      api_test(test_legacy_functions_get_aligned_buffers_tuples_and_their_string),
      api_test(test_feeds_pass_tensors_in_order),
      api_test(test_an_infeed_that_cannot_go_on_is_an_error),
      api_test(test_host_transfers_reach_the_calls_function_or_the_feeds),
      api_test(test_a_sharded_callback_runs_once_or_once_a_shard),
      api_test(test_a_server_runs_the_targets_that_it_offers_and_takes_no_code),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
