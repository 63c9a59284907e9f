// What a plan says of itself, against what the CPU back end then does.
#include <math.h>
#include <string.h>

#include "support/stages.h"

enum { WIDTH = 4096, ARRAY_BYTES = WIDTH * sizeof(float) };

static mr_executable *compile_chain(mr_client *client, const stage_chain *chain) {
  return api_compile(client, stage_chain_text(chain, true),
                     (mr_compile_options){.pipeline = stage_chain_config(chain)});
}

static mr_allocator_statistics statistics_of(mr_client *client, int device) {
  mr_allocator_statistics statistics = {.size = sizeof statistics};
  api_ok(mr_memory_get_statistics(mr_device_default_memory(mr_client_device(client, device)),
                                  &statistics));
  return statistics;
}

static void test_the_predicted_peak_is_the_allocators(void) {
  const stage_chain chains[] = {
      {3, 3, 8, WIDTH, "GPipe"},
      {3, 3, 8, WIDTH, "1F1B", .skips = {[2] = 1}},
      {3, 3, 6, WIDTH, "GPipe", .rematerialises = true},
      {2, 4, 6, WIDTH, "Interleaved1F1B"},
      {2, 4, 6, WIDTH, "DualPipeV", .is_v = true},
      {4, 4, 8, WIDTH, "ZeroBubbleH1"},
  };
  for (const stage_chain *chain = chains; chain < chains + MR_COUNT_OF(chains); chain++) {
    mr_client *client = api_client((mr_client_options){.device_count = chain->mesh_count});
    mr_executable *cut = compile_chain(client, chain);
    float *values = NULL;
    for (int i = 0; i < 3; i++) api_ok(call_with_seed(cut, 1, &values));
    for (int m = 0; m < chain->mesh_count; m++) {
      mr_allocator_statistics statistics = statistics_of(client, m);
      assert_in_range(mr_executable_plan(cut)->meshes[m]->peak_bytes,
                      statistics.peak_bytes_in_use * 95 / 100,
                      statistics.peak_bytes_in_use * 105 / 100);
      assert_int_equal(statistics.bytes_in_use, 0);
    }
  }
}

static void test_sums_grow_in_place_and_transfers_copy_nothing(void) {
  stage_chain chain = {2, 2, 8, WIDTH, "1F1B"};
  mr_client *client = api_client((mr_client_options){.device_count = 2});
  float *values = NULL;
  api_ok(call_with_seed(compile_chain(client, &chain), 1, &values));
  // The first mesh has its weights, its sum and the microbatches, and makes an activation for each.
  assert_int_equal(statistics_of(client, 0).allocation_count, 2 + 8 + 8);
  assert_int_equal(statistics_of(client, 0).peak_bytes_in_use, (2 + 8 + 2 + 1) * ARRAY_BYTES);
}

static void test_equal_fragments_compile_once(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 3});
  mr_executable *cut = compile_chain(client, &(stage_chain){3, 3, 8, 8, "1F1B"});
  const mr_pipeline_plan *plan = mr_executable_plan(cut);
  assert_in_range(plan->program_count, 2, 6);
  assert_int_equal(plan->transfer_count, 2 * 2 * 8);
  const mr_planned_fragment *first = plan->meshes[1]->fragments[0];
  assert_ptr_equal(first->program, plan->meshes[1]->fragments[1]->program);
  assert_non_null(strstr(first->program->text, "tanh"));
  assert_true(first->program->cost->transcendentals == 8);
  assert_int_equal(first->program->memory->result_bytes, 8 * sizeof(float));
}

// The end stages have a little less to do, so the bubble is not quite that of equal stages.
static void test_the_report_has_the_schedules_formulas(void) {
  mr_client *client = api_client((mr_client_options){.device_count = 4});
  const mr_pipeline_plan *gpipe =
      mr_executable_plan(compile_chain(client, &(stage_chain){4, 4, 8, 8, "GPipe"}));
  const mr_pipeline_plan *alternating =
      mr_executable_plan(compile_chain(client, &(stage_chain){4, 4, 8, 8, "1F1B"}));
  for (int m = 0; m < 4; m++) {
    assert_int_equal(gpipe->meshes[m]->most_live_activations, 8);
    assert_int_equal(alternating->meshes[m]->most_live_activations, 4 - m);
  }
  double ramp = 0;
  for (int m = 0; m < 4; m++) ramp += gpipe->meshes[m]->busy_seconds / 8;
  double expected = ramp + 7 * gpipe->meshes[1]->busy_seconds / 8;
  assert_true(fabs(gpipe->seconds / expected - 1) < 1e-9);
  assert_true(fabs(gpipe->bubble - (4 * expected / (8 * ramp) - 1)) < 1e-9);
  assert_true(alternating->seconds <= expected * (1 + 1e-9));
}

static void test_a_plan_over_the_memory_limit_is_refused(void) {
  stage_chain chain = {2, 2, 8, WIDTH, "GPipe"};
  mr_client *client =
      api_client((mr_client_options){.device_count = 2, .memory_limit = (size_t)14 * ARRAY_BYTES});
  mr_executable *cut = NULL;
  mr_status status =
      api_try_compile(client, stage_chain_text(&chain, true),
                      (mr_compile_options){.pipeline = stage_chain_config(&chain)}, &cut);
  assert_non_null(strstr(mr_status_message(status), "device 0 of mesh 'm0'"));
  api_error(status, MR_RESOURCE_EXHAUSTED, "The peak is at ");
  chain.schedule = "1F1B";
  cut = compile_chain(client, &chain);
  assert_int_equal(mr_executable_least_free_bytes(cut, 0), ARRAY_BYTES);
  float *values = NULL;
  api_ok(call_with_seed(cut, 1, &values));
}

static bool keeps_subnormals(const mr_planned_fragment *fragment) {
  assert_int_equal(fragment->program->override_count, 1);
  return fragment->program->overrides[0].integer;
}

static void test_options_narrow_from_plan_to_mesh_to_fragment(void) {
  static const mr_option keep = {"keep_subnormals", MR_OPTION_BOOL, .integer = true};
  static const mr_option flush = {"keep_subnormals", MR_OPTION_BOOL, .integer = false};
  mr_fragment_info second_forward = {NULL, &(mr_origin){"s1", 0}, 1, MR_UNNUMBERED, 1};
  mr_scoped_overrides scopes[] = {{NULL, &second_forward, &flush, 1}, {"m1", NULL, &keep, 1}};
  stage_chain chain = {2, 2, 2, 8, "GPipe"};
  mr_compile_options options = {.pipeline = stage_chain_config(&chain),
                                .overrides = &flush,
                                .override_count = 1,
                                .scoped_overrides = scopes,
                                .scoped_override_count = 2};
  mr_client *client = api_client((mr_client_options){.device_count = 2});
  const char *text = stage_chain_text(&chain, true);
  mr_executable *cut = api_compile(client, text, options);
  const mr_pipeline_plan *plan = mr_executable_plan(cut);
  for (int i = 0; i < 4; i++) {
    assert_false(keeps_subnormals(plan->meshes[0]->fragments[i]));
    assert_int_equal(keeps_subnormals(plan->meshes[1]->fragments[i]), i != 1);
  }
  assert_string_equal(mr_executable_compile_options(cut)->scoped_overrides[1].mesh, "m1");

  scopes[1].mesh = "m7";
  api_error(api_try_compile(client, text, options, &cut), MR_INVALID_ARGUMENT,
            "for m7, match no fragment");
  scopes[1] = (mr_scoped_overrides){"m1", NULL, &(mr_option){"fast", MR_OPTION_BOOL}, 1};
  api_error(api_try_compile(client, text, options, &cut), MR_INVALID_ARGUMENT,
            "no compile option 'fast'");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      api_test(test_the_predicted_peak_is_the_allocators),
      api_test(test_sums_grow_in_place_and_transfers_copy_nothing),
      api_test(test_equal_fragments_compile_once),
      api_test(test_the_report_has_the_schedules_formulas),
      api_test(test_a_plan_over_the_memory_limit_is_refused),
      api_test(test_options_narrow_from_plan_to_mesh_to_fragment),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
