// Seeded random stage graphs, schedules, options and rules give the values of one device.
#include <math.h>
#include <string.h>

#include "meshrun/meshrun.h"
#include "support/partitioned.h"
#include "support/test.h"
#include "support/unreliable.h"

#define T "tensor<3xf32>"

enum {
  TRIALS = 300,
  NATIVE_TRIALS = 60,
  RESULTS = 3,
  WIDTH = 3,
  WEIGHTS = 3,
  SUMS = 2,
  ARGUMENTS = WEIGHTS + SUMS + 1,
  NAMES = 6
};

typedef struct trial {
  mr_arena *arena;
  uint64_t seed;
  int mesh_count;
  mr_writer marked;
  mr_writer plain;
} trial;

static int pick(trial *trial, int count) {
  return (int)mr_test_random_between(&trial->seed, 0, count - 1);
}

static void write_both(trial *trial, const char *text) {
  mr_write_text(&trial->marked, text);
  mr_write_text(&trial->plain, text);
}

// Values are numbered with the arguments first. A stage gives two, and anything else one.
static int write_step(trial *trial, int next) {
  static const char *const binaries[] = {"add", "add", "maximum", "subtract"};
  mr_arena *arena = trial->arena;
  int a = next - 1 - pick(trial, 3);
  int b = pick(trial, next);
  const char *binary = binaries[pick(trial, MR_COUNT_OF(binaries))];
  int kind = pick(trial, 8);
  if (kind < 2) {
    write_both(trial, mr_arena_format(arena, "%%v%d = stablehlo.%s %%v%d, %%v%d : " T "\n", next,
                                      binary, a, b));
  } else if (kind == 2) {
    write_both(trial,
               mr_arena_format(arena, "%%v%d = stablehlo.constant dense<0.5> : " T "\n", next));
  } else if (kind == 3) {
    mr_write_format(&trial->marked, "%%v%d = mpmd.broadcast %%v%d : " T "\n", next, a);
    mr_write_format(&trial->plain, "%%v%d = stablehlo.convert %%v%d : " T "\n", next, a);
  } else {
    mr_write_format(&trial->marked,
                    "%%v%d, %%v%d = mpmd.named_computation<\"s%d\"(%d)> (%%v%d, %%v%d) "
                    "(%%a: " T ", %%b: " T ") {\n%%c = stablehlo.%s %%a, %%b : " T
                    "\n%%d = stablehlo.sine %%c : " T "\n%%e = stablehlo.cosine %%c : " T
                    "\nmpmd.return %%d, %%e : " T ", " T "\n} : (" T ", " T ") -> (" T ", " T ")\n",
                    next, next + 1, pick(trial, NAMES), next > 16, a, b, binary);
    mr_write_format(&trial->plain,
                    "%%c%d = stablehlo.%s %%v%d, %%v%d : " T "\n%%v%d = stablehlo.sine %%c%d : " T
                    "\n%%v%d = stablehlo.cosine %%c%d : " T "\n",
                    next, binary, a, b, next, next, next + 1, next);
    return next + 2;
  }
  return next + 1;
}

static void write_header(trial *trial, const char *name) {
  write_both(trial, mr_arena_format(trial->arena, "func.func @%s(", name));
  for (int i = 0; i < ARGUMENTS; i++) {
    write_both(trial, mr_arena_format(trial->arena, "%s%%v%d: " T, i ? ", " : "", i));
  }
  write_both(trial, ") -> (" T ", " T ", " T ") {\n");
}

static void write_program(trial *trial) {
  mr_arena *arena = trial->arena;
  write_header(trial, "microbatch");
  int next = ARGUMENTS;
  while (next < 26) next = write_step(trial, next);
  write_both(trial, mr_arena_format(arena,
                                    "%%p = stablehlo.add %%v3, %%v%d : " T
                                    "\n%%q = stablehlo.add %%v4, %%v%d : " T
                                    "\nreturn %%p, %%q, %%v%d : " T ", " T ", " T "\n}\n",
                                    next - 1, next - 1 - pick(trial, 8), pick(trial, next)));
  write_header(trial, "main");
  write_both(trial,
             "%p0 = stablehlo.constant dense<0.0> : " T "\n%q0 = stablehlo.negate %v4 : " T "\n");
  int count = 1 + pick(trial, 5);
  for (int i = 0; i < count; i++) {
    const char *results = mr_arena_format(arena, "%%p%d, %%q%d, %%r%d", i + 1, i + 1, i + 1);
    const char *call = mr_arena_format(arena, "@microbatch(%%v0, %%v1, %%v2, %%p%d, %%q%d, %%v%d)",
                                       i, i, 3 + pick(trial, 3));
    mr_write_format(&trial->marked, "%s = mpmd.call %s {call_counter = %d : ui32}", results, call,
                    i);
    mr_write_format(&trial->plain, "%s = call %s", results, call);
    write_both(trial, " : (" T ", " T ", " T ", " T ", " T ", " T ") -> (" T ", " T ", " T ")\n");
  }
  write_both(trial, mr_arena_format(arena, "return %%p%d, %%q%d, %%r%d : " T ", " T ", " T "\n}\n",
                                    count, count, count));
}

// Without its closing brace.
static const char *write_config(trial *trial) {
  static const char *const schedules[] = {"None", "GPipe", "1F1B", "Circular", "ZeroBubbleH1"};
  static const char *const options[] = {"infer_cross_mesh_reductions",
                                        "fragment_remat",
                                        "split_bwd_fragments",
                                        "merge_remat_fragments",
                                        "assume_homogeneous_devices",
                                        "absorb_inferred_fragments_on_entry_point_function",
                                        "copy_constant_creation_from_producer_to_consumer",
                                        "apply_merge_transfers_pass",
                                        "merge_inferred_after_scheduling"};
  mr_writer text = {.arena = trial->arena};
  mr_write_text(&text, "{'meshes': [");
  for (int i = 0; i < trial->mesh_count; i++)
    mr_write_format(&text, "%s{'name': 'm%d'}", i ? "," : "", i);
  mr_write_text(&text, "], 'assignment': {");
  for (int i = 0; i < NAMES; i++) {
    mr_write_format(&text, "%s's%d': 'm%d'", i ? "," : "", i, pick(trial, trial->mesh_count));
  }
  mr_write_format(&text, "}, 'schedule': '%s', 'options': {'infer_transfers': true",
                  schedules[pick(trial, MR_COUNT_OF(schedules))]);
  for (size_t i = 0; i < MR_COUNT_OF(options); i++) {
    if (!pick(trial, 3)) mr_write_format(&text, ", '%s': true", options[i]);
  }
  mr_write_text(&text, "}");
  return mr_writer_text(&text);
}

// Two named fragments of one mesh, as the import leaves them, or NULL.
static const char *pick_pair(trial *trial, const mr_pipeline_listing *listing,
                             const char **out_first) {
  const char *texts[2];
  const mr_fragment_info *pair[2];
  if (!listing->fragments.count) return NULL;
  for (int i = 0; i < 2; i++) {
    static const char *const splits[] = {"null", "'keep_transferred'", "'drop_transferred'"};
    const mr_fragment_info *info = &listing->fragments.items[pick(trial, listing->fragments.count)];
    if (info->origin_count != 1) return NULL;
    pair[i] = info;
    texts[i] = mr_arena_format(
        trial->arena,
        "{'mesh': '%s', 'origins': [{'name': '%s', 'transpose_count': %d}], 'call_counter': %d, "
        "'split': %s}",
        info->mesh, info->origins[0].name, info->origins[0].transpose_count, info->call_counter,
        splits[info->split]);
  }
  if (strcmp(pair[0]->mesh, pair[1]->mesh) != 0 || strcmp(texts[0], texts[1]) == 0) return NULL;
  *out_first = texts[0];
  return mr_arena_format(trial->arena, "[%s, %s]", texts[0], texts[1]);
}

static const char *write_rule(trial *trial, const char *json) {
  mr_pipeline_config *config = NULL;
  mr_program *program = NULL;
  mr_program *imported = NULL;
  mr_pipeline_listing *listing = NULL;
  assert_ok(mr_test_read_config(trial->arena, json, &config));
  assert_ok(mr_program_read(trial->marked.data, trial->marked.size, NULL, &program));
  assert_ok(mr_pipeline_import(program, config, &imported));
  assert_ok(mr_pipeline_list(imported, &listing));
  const char *first = NULL;
  const char *pair = NULL;
  for (int i = 0; i < 20 && !pair; i++) pair = pick_pair(trial, listing, &first);
  mr_pipeline_listing_destroy(listing);
  mr_program_destroy(imported);
  mr_program_destroy(program);
  if (!pair) return NULL;
  if (pick(trial, 2)) return mr_arena_format(trial->arena, "'schedule_rules': [%s]", pair);
  return mr_arena_format(trial->arena, "'merge_rules': [{'sources': %s, 'target': %s}]", pair,
                         first);
}

static void run_natively(mr_client *client, const mr_writer *text, const mr_pipeline_config *config,
                         float out_results[RESULTS][WIDTH]) {
  mr_program *program = NULL;
  mr_executable *executable = NULL;
  assert_ok(mr_program_read(text->data, text->size, NULL, &program));
  mr_compile_options options = {.size = sizeof options, .pipeline = config};
  assert_ok(mr_compile(client, program, &options, &executable));
  mr_array *arguments[ARGUMENTS];
  mr_array *results[RESULTS];
  mr_array_type type = {MR_F32, 1, (int64_t[]){WIDTH}};
  for (int i = 0; i < ARGUMENTS; i++) {
    float data[WIDTH] = {0.25F * (float)i, 1 - (float)i, 0.5F};
    const mr_sharding *sharding = mr_executable_argument_sharding(executable, i);
    assert_ok(mr_array_from_host_sharded(client, sharding, type, data, &arguments[i]));
  }
  assert_ok(mr_execute(executable, arguments, ARGUMENTS, results, RESULTS, NULL));
  for (int i = 0; i < RESULTS; i++) {
    assert_ok(mr_array_to_host(results[i], out_results[i], sizeof out_results[i]));
    mr_array_destroy(results[i]);
  }
  for (int i = 0; i < ARGUMENTS; i++) mr_array_destroy(arguments[i]);
  mr_executable_destroy(executable);
  mr_program_destroy(program);
}

static void expect_values_despite_delays(const trial *trial, const char *json) {
  mr_pipeline_config *config = NULL;
  mr_client *client = NULL;
  assert_ok(mr_test_read_config(trial->arena, json, &config));
  mr_client_options options = {.size = sizeof options, .device_count = trial->mesh_count};
  assert_ok(mr_client_create(&options, &client));
  float expected[RESULTS][WIDTH];
  float found[RESULTS][WIDTH];
  run_natively(client, &trial->plain, NULL, expected);
  run_natively(mr_test_make_unreliable(client), &trial->marked, config, found);
  mr_client_destroy(client);
  for (int i = 0; i < RESULTS; i++) {
    for (int k = 0; k < WIDTH; k++)
      assert_float_equal(found[i][k], expected[i][k], 1e-5F + 1e-4F * fabsf(expected[i][k]));
  }
}

// Whether a rule was kept.
static bool run_trial(mr_arena *arena, uint64_t seed) {
  trial trial = {arena, seed, 0, {.arena = arena}, {.arena = arena}};
  trial.mesh_count = 1 + pick(&trial, 4);
  write_program(&trial);
  const char *start = write_config(&trial);
  const char *json = mr_arena_format(arena, "%s}", start);
  mr_partitioned partitioned = mr_test_partition(arena, trial.marked.data, json);
  mr_test_expect_values(arena, &partitioned, trial.plain.data);

  const char *rule = write_rule(&trial, json);
  if (!rule && seed < NATIVE_TRIALS) expect_values_despite_delays(&trial, json);
  if (!rule) return false;
  json = mr_arena_format(arena, "%s, %s}", start, rule);
  mr_status status = mr_test_try_partition(arena, trial.marked.data, json, &partitioned);
  if (status) {
    assert_error(status, "there is a cycle");
    return false;
  }
  mr_test_expect_values(arena, &partitioned, trial.plain.data);
  if (seed < NATIVE_TRIALS) expect_values_despite_delays(&trial, json);
  return true;
}

static void test_random_pipelines_keep_their_values(mr_arena *arena) {
  int kept_rules = 0;
  for (uint64_t seed = 0; seed < TRIALS; seed++) {
    mr_arena *scratch = mr_arena_create_child(arena);
    kept_rules += run_trial(scratch, seed);
    mr_arena_destroy(scratch);
  }
  assert_true(kept_rules > TRIALS / 10);
}

int main(void) {
  const struct CMUnitTest tests[] = {arena_test(test_random_pipelines_keep_their_values)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
