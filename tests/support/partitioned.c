#include "support/partitioned.h"

#include <math.h>
#include <string.h>

#include "compiler/mpmd/phases.h"
#include "eval/eval.h"
#include "formats/text.h"
#include "support/formats.h"
#include "support/passes.h"
#include "support/test.h"

static void release_config(void *config) {
  mr_pipeline_config_destroy(config);
}

mr_status mr_test_read_config(mr_arena *arena, const char *json, mr_pipeline_config **out_config) {
  *out_config = NULL;
  if (!json) return MR_OK;
  char *text = mr_arena_copy_text(arena, json, strlen(json));
  bool is_plain = strchr(text, '"') != NULL;
  for (char *quote = strchr(text, '\''); quote && !is_plain; quote = strchr(quote, '\''))
    *quote = '"';
  MR_TRY(mr_pipeline_config_read(text, strlen(text), NULL, out_config));
  mr_arena_defer(arena, release_config, *out_config);
  return MR_OK;
}

mr_status mr_test_try_partition(mr_arena *arena, const char *program, const char *json,
                                mr_partitioned *out_partitioned) {
  mr_pipeline_config *config = NULL;
  MR_TRY(mr_test_read_config(arena, json, &config));
  return mr_partition_pipeline(arena, mr_test_module(arena, program), config, out_partitioned);
}

const char *mr_test_fragments(mr_arena *arena, const mr_partitioned *partitioned, int mesh,
                              bool with_unnamed) {
  static const char *const splits[] = {"", ":keep", ":drop"};
  mr_writer text = {.arena = arena};
  for (int s = 0; s < partitioned->step_count; s++) {
    const mr_mpmd_step *step = &partitioned->steps[s];
    const mr_fragment_info *info = &step->info;
    if (step->kind != MR_MPMD_FRAGMENT || step->mesh != mesh) continue;
    if (!info->origin_count && !with_unnamed) continue;
    mr_write_format(&text, "%s%s", text.size ? " " : "", info->origin_count ? "" : "_");
    for (int i = 0; i < info->origin_count; i++) {
      mr_write_format(&text, "%s%s%s", i ? "+" : "", info->origins[i].name,
                      info->origins[i].transpose_count ? "'" : "");
    }
    if (info->origin_count && info->call_counter >= 0) {
      mr_write_format(&text, "#%d", info->call_counter);
    }
    mr_write_format(&text, "%s%s", splits[info->split], info->is_remat ? ":remat" : "");
  }
  return mr_writer_text(&text);
}

int mr_test_count_transfers(const mr_partitioned *partitioned) {
  int count = 0;
  for (int s = 0; s < partitioned->step_count; s++) {
    const mr_mpmd_step *step = &partitioned->steps[s];
    count +=
        step->kind == MR_MPMD_TRANSFER && partitioned->values[step->inputs[0]].mesh != step->mesh;
  }
  return count;
}

static void check_invariants(const mr_partitioned *partitioned) {
  for (int s = 0; s < partitioned->step_count; s++) {
    const mr_mpmd_step *step = &partitioned->steps[s];
    for (int i = 0; i < step->input_count; i++) {
      const mr_mpmd_value *value = &partitioned->values[step->inputs[i]];
      assert_true(value->producer < s);
      assert_true(step->kind == MR_MPMD_TRANSFER || value->mesh == step->mesh);
      for (int k = 0; k < i; k++) assert_int_not_equal(step->inputs[k], step->inputs[i]);
    }
    for (int i = 0; i < step->output_count; i++) {
      const mr_mpmd_value *value = &partitioned->values[step->outputs[i]];
      assert_int_equal(value->producer, s);
      assert_int_equal(value->mesh, step->mesh);
      assert_non_null(value->sharding);
    }
  }
  for (int i = 0; i < partitioned->output_count; i++) {
    assert_true(partitioned->values[partitioned->outputs[i]].producer >= 0);
    for (int k = 0; k < i; k++)
      assert_int_not_equal(partitioned->outputs[k], partitioned->outputs[i]);
  }
}

static void check_resuming(mr_arena *arena, const mr_module *module,
                           const mr_pipeline_config *config, const mr_partitioned *direct) {
  for (mr_pipeline_phase phase = MR_PHASE_IMPORTED; phase <= MR_PHASE_PARTITIONED; phase++) {
    mr_flow_graph *graph = NULL;
    assert_ok(mr_run_phases(arena, module, config, phase, &graph));
    module = mr_test_module(arena, mr_sample_print(arena, mr_module_from_graph(graph), true));
  }
  mr_partitioned resumed;
  assert_ok(mr_partition_pipeline(arena, module, NULL, &resumed));
  check_invariants(&resumed);
  assert_int_equal(mr_test_count_transfers(&resumed), mr_test_count_transfers(direct));
  for (int mesh = 0; mesh < direct->mesh_count; mesh++) {
    assert_string_equal(mr_test_fragments(arena, &resumed, mesh, false),
                        mr_test_fragments(arena, direct, mesh, false));
    assert_int_equal(resumed.meshes[mesh].device_ids[0], direct->meshes[mesh].device_ids[0]);
  }
  for (int i = 0; i < direct->input_count; i++) {
    const mr_mpmd_value *a = &resumed.values[resumed.inputs[i]];
    const mr_mpmd_value *b = &direct->values[direct->inputs[i]];
    assert_int_equal(a->mesh, b->mesh);
    assert_true(mr_sharding_equal(a->sharding, b->sharding));
    assert_true(mr_same_memory_kind(a->memory_kind, b->memory_kind));
    assert_int_equal(resumed.is_donated[i], direct->is_donated[i]);
  }
}

mr_partitioned mr_test_partition(mr_arena *arena, const char *program, const char *json) {
  mr_pipeline_config *config = NULL;
  assert_ok(mr_test_read_config(arena, json, &config));
  const mr_module *module = mr_test_module(arena, program);
  const char *before = mr_sample_print(arena, module, true);
  mr_partitioned partitioned;
  assert_ok(mr_partition_pipeline(arena, module, config, &partitioned));
  assert_string_equal(mr_sample_print(arena, module, true), before);
  check_invariants(&partitioned);
  check_resuming(arena, module, config, &partitioned);
  return partitioned;
}

static void run_step(mr_arena *arena, const mr_partitioned *partitioned, const mr_mpmd_step *step,
                     const mr_attribute **values) {
  if (step->kind == MR_MPMD_TRANSFER) {
    values[step->outputs[0]] = values[step->inputs[0]];
    return;
  }
  const mr_attribute **inputs = MR_NEW_ARRAY(arena, const mr_attribute *, step->input_count);
  const mr_attribute **outputs = MR_NEW_ARRAY(arena, const mr_attribute *, step->output_count);
  for (int i = 0; i < step->input_count; i++) inputs[i] = values[step->inputs[i]];
  const mr_module *body = partitioned->bodies[step->body].module;
  assert_ok(mr_evaluate_function(arena, body, mr_module_entry(body), inputs, outputs));
  for (int i = 0; i < step->output_count; i++) values[step->outputs[i]] = outputs[i];
}

void mr_test_expect_values(mr_arena *arena, const mr_partitioned *partitioned, const char *plain) {
  const mr_module *module = mr_test_module(arena, plain);
  uint64_t seed = 1;
  const mr_attribute **arguments = mr_test_random_arguments(arena, module, false, &seed);
  const mr_attribute **expected =
      MR_NEW_ARRAY(arena, const mr_attribute *, partitioned->output_count);
  assert_ok(mr_evaluate_function(arena, module, mr_module_entry(module), arguments, expected));
  const mr_attribute **values = MR_NEW_ARRAY(arena, const mr_attribute *, partitioned->value_count);
  for (int i = 0; i < partitioned->input_count; i++) values[partitioned->inputs[i]] = arguments[i];
  for (int s = 0; s < partitioned->step_count; s++) {
    run_step(arena, partitioned, &partitioned->steps[s], values);
  }
  for (int i = 0; i < partitioned->output_count; i++) {
    const mr_attribute *found = values[partitioned->outputs[i]];
    assert_true(mr_type_equal(found->type, expected[i]->type));
    for (int64_t k = 0; k < mr_type_element_count(found->type); k++) {
      double a = mr_load_real(MR_F32, mr_dense_element(found, k), 0);
      double b = mr_load_real(MR_F32, mr_dense_element(expected[i], k), 0);
      if (!(fabs(a - b) <= 1e-5 + 1e-4 * fabs(b))) fail_msg("result %d is %g, not %g", i, a, b);
    }
  }
}
