// Running pipelines, on any back end.
#include <string.h>

#include "support/stages.h"
#include "support/unreliable.h"

static mr_executable *compile_chain(mr_client *client, const stage_chain *chain) {
  return api_compile(client, stage_chain_text(chain, true),
                     (mr_compile_options){.pipeline = stage_chain_config(chain)});
}

static mr_executable *compile_whole(mr_client *client, const stage_chain *chain) {
  return api_compile(client, stage_chain_text(chain, false), (mr_compile_options){0});
}

// A remote pipeline's fragments run on the server, so that is where they go wrong.
static mr_client *unreliable_client(mr_client_options options) {
  if (!api_is_remote()) return mr_test_make_unreliable(api_client(options));
  options.backend = "cpu";
  mr_client *served = mr_test_make_unreliable(api_client(options));
  options.backend = api_backend_of(api_server((mr_server_options){.client = served}));
  return api_client(options);
}

static stage_chain random_chain(uint64_t *seed, int round) {
  static const char *const schedules[] = {"None",
                                          "GPipe",
                                          "1F1B",
                                          "Circular",
                                          "Interleaved1F1B",
                                          "GPipeBut1F1BForLastMesh",
                                          "ZeroBubbleH1",
                                          "ZeroBubbleV",
                                          "ZeroBubbleH2ZeroTxLatency",
                                          "DualPipeV",
                                          "CircularWithReversedBackward",
                                          "ZeroBubbleH2FullTxLatency"};
  stage_chain chain = {.mesh_count = (int)mr_test_random_between(seed, 2, 4),
                       .microbatch_count = (int)mr_test_random_between(seed, 2, MOST_MICROBATCHES),
                       .width = 8,
                       .schedule = schedules[round % MR_COUNT_OF(schedules)],
                       .rematerialises = mr_test_random(seed) % 4 == 0};
  chain.is_v = strchr(chain.schedule, 'V') != NULL;
  chain.stage_count = chain.mesh_count * (chain.is_v ? 2 : (int)mr_test_random_between(seed, 1, 2));
  for (int s = 2; s < chain.stage_count; s++) {
    if (mr_test_random(seed) % 3 == 0) chain.skips[s] = (int)mr_test_random_between(seed, 1, s);
  }
  return chain;
}

// Without a schedule, the first stage may take any two microbatches out of order.
static void add_random_rule(uint64_t *seed, const stage_chain *chain, mr_pipeline_config *config) {
  static const mr_origin origin = {"s0", 0};
  int later = (int)mr_test_random_between(seed, 1, chain->microbatch_count - 1);
  int earlier = (int)mr_test_random_between(seed, 0, later - 1);
  mr_fragment_info order[] = {{"m0", &origin, 1, 0, later}, {"m0", &origin, 1, 0, earlier}};
  mr_fragment_list rule = {mr_arena_copy(api_arena(), order, sizeof order), 2};
  config->schedule_rules = mr_arena_copy(api_arena(), &rule, sizeof rule);
  config->schedule_rule_count = 1;
}

static void test_random_pipelines_give_the_values_of_one_device(void) {
  uint64_t seed = 11;
  for (int round = 0; round < (api_is_cpu() ? 24 : 4); round++) {
    stage_chain chain = random_chain(&seed, round);
    mr_client *client = unreliable_client((mr_client_options){.device_count = chain.mesh_count,
                                                              .thread_count = 1 + round % 4,
                                                              .is_asynchronous = round % 2});
    // Half of the rounds copy their transfers, as a back end with separate memories does.
    if (round % 24 >= 12) mr_test_copy_transfers();
    mr_pipeline_config *config = stage_chain_config(&chain);
    if (strcmp(chain.schedule, "None") == 0) add_random_rule(&seed, &chain, config);
    mr_executable *cut = api_compile(client, stage_chain_text(&chain, true),
                                     (mr_compile_options){.pipeline = config});
    mr_executable *whole = compile_whole(client, &chain);
    for (int i = 0; i < 3; i++) assert_same_results(cut, whole);
  }
}

static int64_t bytes_in_use(mr_client *client, int device) {
  mr_allocator_statistics statistics = {.size = sizeof statistics};
  api_ok(mr_memory_get_statistics(mr_device_default_memory(mr_client_device(client, device)),
                                  &statistics));
  return statistics.bytes_in_use;
}

static void test_a_failing_fragment_fails_the_call_by_name(void) {
  stage_chain chain = {3, 3, 3, 8, "1F1B"};
  mr_client *client = unreliable_client((mr_client_options){.device_count = 3});
  mr_executable *cut = compile_chain(client, &chain);
  for (int failing = 1; failing <= 18; failing++) {
    mr_test_fail_run(failing);
    float *values = NULL;
    mr_status status = call_with_seed(cut, 1, &values);
    assert_non_null(strstr(mr_status_message(status), "the device broke"));
    api_error(status, MR_INTERNAL, failing == 1 ? "fragment s0" : "fragment s");
    for (int i = 0; api_is_cpu() && i < 3; i++) assert_int_equal(bytes_in_use(client, i), 0);
  }
  mr_test_fail_run(0);
  assert_same_results(cut, compile_whole(client, &chain));
}

static void test_a_saved_pipeline_keeps_its_plan(void) {
  stage_chain chain = {2, 4, 4, 8, "ZeroBubbleV", .is_v = true};
  mr_client *client = api_client((mr_client_options){.device_count = 2});
  mr_executable *cut = compile_chain(client, &chain);
  mr_blob bytes = api_serialize(cut);
  mr_executable *loaded = NULL;
  api_ok(mr_executable_deserialize(client, bytes.data, bytes.size, NULL, &loaded));
  api_keep_executable(loaded);
  mr_blob again = api_serialize(loaded);
  assert_int_equal(again.size, bytes.size);
  assert_memory_equal(again.data, bytes.data, bytes.size);
  assert_string_equal(mr_executable_compile_options(loaded)->pipeline->schedule, "ZeroBubbleV");
  assert_int_equal(mr_executable_plan(loaded)->transfer_count,
                   mr_executable_plan(cut)->transfer_count);
  assert_same_results(loaded, compile_whole(client, &chain));
}

static void test_a_lowered_program_reads_back_and_resumes(void) {
  stage_chain chain = {2, 2, 3, 8, "1F1B"};
  mr_program *lowered = NULL;
  api_ok(mr_pipeline_lower(api_program(stage_chain_text(&chain, true)), stage_chain_config(&chain),
                           &lowered));
  mr_blob printed = {0};
  api_ok(mr_program_print(lowered, true, &printed));
  char *text = mr_arena_copy_text(api_arena(), printed.data, printed.size);
  mr_blob_destroy(&printed);
  mr_program_destroy(lowered);

  mr_client *client = api_client((mr_client_options){.device_count = 2});
  assert_same_results(api_compile(client, text, (mr_compile_options){0}),
                      compile_whole(client, &chain));
  char *step = strstr(text, "  receive %");
  assert_non_null(step);
  step[2] = 'd';
  mr_executable *edited = NULL;
  api_error(api_try_compile(client, text, (mr_compile_options){0}, &edited), MR_INVALID_ARGUMENT,
            "is not the plan of this module");
}

#define VECTOR "tensor<4xf32>"

// (x, y) -> (u * x + x, u), where u = update(-x, y) and update is api_update_program.
static const char calls_update[] =
    "func.func public @main(%x: " VECTOR ", %y: " VECTOR ") -> (" VECTOR ", " VECTOR
    ") {\n"
    "  %0 = mpmd.named_computation<\"s0\"> (%x) (%a: " VECTOR
    ") {\n"
    "    %n = stablehlo.negate %a : " VECTOR
    "\n"
    "    mpmd.return %n : " VECTOR
    "\n"
    "  } : (" VECTOR ") -> " VECTOR
    "\n"
    "  %1:2 = mpmd.named_computation<\"s1\"> (%0, %y) (%a: " VECTOR ", %b: " VECTOR
    ") {\n"
    "    %n = stablehlo.negate %a : " VECTOR
    "\n"
    "    %u = func.call @update(%a, %b) : (" VECTOR ", " VECTOR ") -> " VECTOR
    "\n"
    "    %p = stablehlo.multiply %u, %n : " VECTOR
    "\n"
    "    %q = stablehlo.subtract %p, %a : " VECTOR
    "\n"
    "    mpmd.return %q, %u : " VECTOR ", " VECTOR
    "\n"
    "  } : (" VECTOR ", " VECTOR ") -> (" VECTOR ", " VECTOR
    ")\n"
    "  return %1#0, %1#1 : " VECTOR ", " VECTOR
    "\n"
    "}\n"
    "func.func private @update(" VECTOR ", " VECTOR ") -> " VECTOR "\n";

static void test_a_function_runs_the_executable_that_is_bound_to_it(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 2});
  mr_binding binding = {"update", api_compile(client, api_update_program, (mr_compile_options){0})};
  mr_compile_options options = {.pipeline = stage_chain_config(&(stage_chain){2, 2}),
                                .bindings = &binding,
                                .binding_count = 1};
  mr_executable *cut = api_compile(client, calls_update, options);
  assert_string_equal(mr_executable_plan(cut)->meshes[1]->fragments[1]->program->bound_function,
                      "update");
  mr_array *arguments[] = {api_vector(client, 0, FLOATS(1, 2, 3, 4)),
                           api_vector(client, 1, FLOATS(10, 20, 30, 40))};
  mr_array *results[2];
  api_ok(mr_execute(cut, arguments, 2, results, 2, NULL));
  assert_vector(api_keep_array(results[0]), 39, 54, 45, 12);
  assert_vector(api_keep_array(results[1]), 38, 26, 14, 2);

  mr_executable *refused = NULL;
  binding.executable = api_compile(client, api_three_results_program, (mr_compile_options){0});
  api_error(api_try_compile(client, calls_update, options, &refused), MR_INVALID_ARGUMENT,
            "has 2 arguments and 3 results, not 2 and 1");
  binding.function = "upgrade";
  api_error(api_try_compile(client, calls_update, options, &refused), MR_INVALID_ARGUMENT,
            "cannot bind @upgrade");
  options.binding_count = 0;
  api_error(api_try_compile(client, calls_update, options, &refused), MR_INVALID_ARGUMENT,
            "@update has no body");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_random_pipelines_give_the_values_of_one_device),
      api_test(test_a_failing_fragment_fails_the_call_by_name),
      api_test(test_a_saved_pipeline_keeps_its_plan),
      api_test(test_a_lowered_program_reads_back_and_resumes),
      api_test(test_a_function_runs_the_executable_that_is_bound_to_it),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
