#include "support/stages.h"

#include <math.h>
#include <string.h>

#include "base/bytes.h"

// In the texts below, T stands for the type of every value.
static const char *spell_types(const char *text, int width) {
  mr_writer spelled = {.arena = api_arena()};
  for (; *text; text++) {
    if (*text == 'T') {
      mr_write_format(&spelled, "tensor<%dxf32>", width);
    } else {
      mr_write(&spelled, text, 1);
    }
  }
  return mr_writer_text(&spelled);
}

static const char *repeat(const char *prefix, const char *suffix, int count) {
  mr_writer list = {.arena = api_arena()};
  for (int i = 0; i < count; i++) {
    mr_write_format(&list, "%s%s", i ? ", " : "", prefix);
    if (suffix) mr_write_format(&list, "%d%s", i, suffix);
  }
  return mr_writer_text(&list);
}

static void write_forward(mr_writer *text, const stage_chain *chain, int s, bool is_marked) {
  const char *operands =
      mr_arena_format(text->arena, "%%w%d, %%h%d, %%h%d", s, s, s - chain->skips[s]);
  if (!is_marked) {
    mr_write_format(text, "%%h%d = func.call @forward(%s) : (T, T, T) -> T\n", s + 1, operands);
    return;
  }
  mr_write_format(text,
                  "%%h%d = mpmd.named_computation<\"s%d\"> (%s) (%%a: T, %%b: T, %%c: T) {\n"
                  "%%r = func.call @forward(%%a, %%b, %%c) : (T, T, T) -> T\n"
                  "mpmd.return %%r : T\n} : (T, T, T) -> T\n",
                  s + 1, s, operands);
}

static void write_backward(mr_writer *text, const stage_chain *chain, int s, bool is_marked) {
  const char *incoming = s + 1 == chain->stage_count
                             ? mr_arena_format(text->arena, "%%h%d", s + 1)
                             : mr_arena_format(text->arena, "%%g%d#0", s + 1);
  const char *operands =
      mr_arena_format(text->arena, "%%w%d, %%h%d, %s, %%sum%d", s, s + 1, incoming, s);
  if (!is_marked) {
    mr_write_format(text, "%%g%d:2 = func.call @backward(%s) : (T, T, T, T) -> (T, T)\n", s,
                    operands);
    return;
  }
  mr_write_format(text,
                  "%%g%d:2 = mpmd.named_computation<\"s%d\"(1)> (%s) (%%a: T, %%b: T, %%c: T, "
                  "%%d: T) {\n%%r:2 = func.call @backward(%%a, %%b, %%c, %%d) : (T, T, T, T) -> "
                  "(T, T)\nmpmd.return %%r#0, %%r#1 : T, T\n} : (T, T, T, T) -> (T, T)\n",
                  s, s, operands);
}

static const char stage_functions[] =
    "func.func private @forward(%w: T, %x: T, %skip: T) -> T {\n"
    "  %0 = stablehlo.multiply %w, %x : T\n"
    "  %1 = stablehlo.add %0, %skip : T\n"
    "  %2 = stablehlo.tanh %1 : T\n"
    "  return %2 : T\n}\n"
    "func.func private @backward(%w: T, %y: T, %g: T, %sum: T) -> (T, T) {\n"
    "  %0 = stablehlo.multiply %w, %g : T\n"
    "  %1 = stablehlo.subtract %0, %y : T\n"
    "  %2 = stablehlo.multiply %y, %g : T\n"
    "  %3 = stablehlo.add %sum, %2 : T\n"
    "  return %1, %3 : T, T\n}\n";

const char *stage_chain_text(const stage_chain *chain, bool is_marked) {
  int count = chain->stage_count;
  const char *types = repeat("T", NULL, count);
  const char *weights = repeat("%w", ": T", count);
  mr_writer text = {.arena = api_arena()};
  mr_write_format(&text, "func.func public @main(%s, %s, %s) -> (%s) {\n", weights,
                  repeat("%sum", ": T {jax.buffer_donor = true}", count),
                  repeat("%x", ": T", chain->microbatch_count), types);
  const char *sums = repeat("%sum", "", count);
  for (int i = 0; i < chain->microbatch_count; i++) {
    mr_write_format(&text, "%%c%d:%d = %s.call @microbatch(%s, %s, %%x%d) ", i, count,
                    is_marked ? "mpmd" : "func", repeat("%w", "", count), sums, i);
    if (is_marked) mr_write_format(&text, "{call_counter = %d : ui32} ", i);
    mr_write_format(&text, ": (%s, %s, T) -> (%s)\n", types, types, types);
    sums = repeat(mr_arena_format(api_arena(), "%%c%d#", i), "", count);
  }
  mr_write_format(&text, "return %s : %s\n}\n", sums, types);
  mr_write_format(&text, "func.func private @microbatch(%s, %s, %%h0: T) -> (%s) {\n", weights,
                  repeat("%sum", ": T", count), types);
  for (int s = 0; s < count; s++) write_forward(&text, chain, s, is_marked);
  for (int s = count - 1; s >= 0; s--) write_backward(&text, chain, s, is_marked);
  mr_write_format(&text, "return %s : %s\n}\n", repeat("%g", "#1", count), types);
  mr_write_text(&text, stage_functions);
  return spell_types(mr_writer_text(&text), chain->width);
}

mr_pipeline_config *stage_chain_config(const stage_chain *chain) {
  static const mr_pipeline_axis axis = {"x", 1};
  int mesh_count = chain->mesh_count;
  mr_pipeline_mesh *meshes = MR_NEW_ARRAY(api_arena(), mr_pipeline_mesh, mesh_count);
  for (int m = 0; m < mesh_count; m++) {
    meshes[m] = (mr_pipeline_mesh){mr_arena_format(api_arena(), "m%d", m), &axis, 1};
  }
  mr_name_assignment *names = MR_NEW_ARRAY(api_arena(), mr_name_assignment, chain->stage_count);
  for (int s = 0; s < chain->stage_count; s++) {
    int mesh = chain->is_v && s >= mesh_count ? 2 * mesh_count - 1 - s : s % mesh_count;
    names[s] = (mr_name_assignment){mr_arena_format(api_arena(), "s%d", s), meshes[mesh].name, s};
  }
  mr_option remat = {"fragment_remat", MR_OPTION_BOOL, .integer = chain->rematerialises};
  mr_pipeline_config config = {.size = sizeof config,
                               .meshes = meshes,
                               .mesh_count = mesh_count,
                               .assignments = names,
                               .assignment_count = chain->stage_count,
                               .schedule = chain->schedule,
                               .options = mr_arena_copy(api_arena(), &remat, sizeof remat),
                               .option_count = 1};
  return mr_arena_copy(api_arena(), &config, sizeof config);
}

static size_t count_results(const mr_signature *signature) {
  size_t size = 0;
  for (int i = 0; i < signature->result_count; i++) {
    size += mr_array_type_size(signature->results[i]->type);
  }
  return size / sizeof(float);
}

mr_status call_with_seed(mr_executable *executable, uint64_t seed, float **out_values) {
  const mr_signature *signature = mr_executable_signature(executable);
  mr_array *arguments[MOST_STAGE_ARRAYS] = {0};
  mr_array *results[MOST_STAGE_ARRAYS] = {0};
  for (int i = 0; i < signature->argument_count; i++) {
    mr_array_type type = signature->arguments[i]->type;
    size_t count = mr_array_type_size(type) / sizeof(float);
    float *values = MR_NEW_ARRAY(api_arena(), float, count);
    for (size_t k = 0; k < count; k++)
      values[k] = (float)mr_test_random_between(&seed, -64, 64) / 64;
    api_ok(mr_array_from_host_sharded(mr_executable_client(executable),
                                      mr_executable_argument_sharding(executable, i), type, values,
                                      &arguments[i]));
  }
  mr_status status = mr_execute(executable, arguments, signature->argument_count, results,
                                signature->result_count, NULL);
  float *next = *out_values = MR_NEW_ARRAY(api_arena(), float, count_results(signature));
  for (int i = 0; !status && i < signature->result_count; i++) {
    size_t size = mr_array_type_size(signature->results[i]->type);
    status = mr_array_to_host(results[i], next, size);
    next += size / sizeof(float);
  }
  for (int i = 0; i < MOST_STAGE_ARRAYS; i++) {
    mr_array_destroy(arguments[i]);
    mr_array_destroy(results[i]);
  }
  return status;
}

void assert_same_results(mr_executable *actual, mr_executable *expected) {
  float *ours = NULL;
  float *theirs = NULL;
  api_ok(call_with_seed(actual, 7, &ours));
  api_ok(call_with_seed(expected, 7, &theirs));
  for (size_t i = 0; i < count_results(mr_executable_signature(expected)); i++) {
    if (fabsf(ours[i] - theirs[i]) <= 1e-5F + 1e-4F * fabsf(theirs[i])) continue;
    fail_msg("value %zu is %g, but one device gives %g", i, ours[i], theirs[i]);
  }
}
