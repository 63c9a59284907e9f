// Runs the functions of the files in programs/.
#include <string.h>

#include "base/file.h"
#include "compiler/check/judge.h"
#include "compiler/passes/passes.h"
#include "eval/eval.h"
#include "ir/clone.h"
#include "ir/verify.h"
#include "support/lock_step.h"
#include "support/passes.h"
#include "support/random_shardings.h"
#include "support/test.h"

enum { STATED_DEVICE_COUNT = 4, SHARDINGS_PER_FUNCTION = 40 };

static mr_module *read_programs(mr_arena *arena, const char *name) {
  mr_file file;
  assert_ok(
      mr_file_read(NULL, mr_arena_format(arena, "tests/compiler/spmd/programs/%s", name), &file));
  const char *text = mr_arena_copy_text(arena, file.data, file.size);
  mr_file_close(&file);
  return mr_test_module(arena, text);
}

static mr_module *with_entry(mr_arena *arena, const mr_module *programs, const mr_function *entry) {
  mr_module *module = mr_clone_module(arena, programs, false);
  for (int i = 0; i < module->functions.count; i++) {
    mr_function *function = module->functions.items[i];
    function->is_public = strcmp(function->name, entry->name) == 0;
  }
  return module;
}

static mr_status compare(mr_arena *arena, const mr_module *programs, const mr_function *reference,
                         mr_module *sharded, int device_count,
                         const mr_attribute *const *arguments) {
  int count = reference->results.count;
  const mr_attribute **expected = MR_NEW_ARRAY(arena, const mr_attribute *, count);
  const mr_attribute **actual = MR_NEW_ARRAY(arena, const mr_attribute *, count);
  mr_spmd_report report;
  MR_TRY(mr_evaluate_function(arena, programs, reference, arguments, expected));
  MR_TRY(mr_run_in_lock_step(arena, sharded, device_count, arguments, actual, &report));
  for (int i = 0; i < count; i++) {
    const char *mismatch = mr_find_mismatch(arena, actual[i], expected[i], (mr_tolerance){0});
    if (mismatch) return mr_status_create(MR_INTERNAL, "result %d: %s", i, mismatch);
  }
  return MR_OK;
}

static void test_ops_agree_under_random_shardings(mr_arena *arena) {
  const mr_module *programs = read_programs(arena, "ops.mlir");
  uint64_t seed = 1;
  for (int i = 0; i < programs->functions.count * SHARDINGS_PER_FUNCTION; i++) {
    const mr_function *function = programs->functions.items[i / SHARDINGS_PER_FUNCTION];
    mr_arena *scratch = mr_arena_create_child(arena);
    mr_random_program program = {with_entry(scratch, programs, function)};
    program.arguments.items = mr_test_random_arguments(scratch, program.module, false, &seed);
    program.arguments.count = function->body->arguments.count;
    int device_count = mr_shard_at_random(&program);
    mr_status status =
        compare(scratch, programs, function, program.module, device_count, program.arguments.items);
    assert_ok(mr_status_add_context(status, "@%s, trial %d", function->name, i));
    mr_arena_destroy(scratch);
  }
}

// Only the dimensions, and those without quotes.
static void write_shardings(mr_writer *out, mr_shardings shardings) {
  for (int i = 0; i < shardings.count; i++) {
    const char *text =
        strchr(mr_sharding_text(out->arena, shardings.items[i], MR_MESH_BY_NAME), '[');
    if (out->size) mr_write_text(out, " ");
    for (; *text != ']'; text++) mr_write(out, text, *text != '"');
    mr_write_text(out, "]");
  }
}

static const char *describe_traffic(mr_arena *arena, const mr_spmd_report *report) {
  mr_writer out = {.arena = arena};
  for (int i = 0; i < report->collectives.count; i++) {
    mr_spmd_collective collective = report->collectives.items[i];
    mr_write_format(&out, "%s%s:%lld", i ? " " : "",
                    strchr(mr_opcode_name(collective.opcode), '.') + 1,
                    (long long)collective.bytes);
  }
  for (int i = 0; i < report->fallbacks.count; i++) {
    mr_write_format(&out, " %s", report->fallbacks.items[i].op);
  }
  return mr_writer_text(&out);
}

static void expect_text(const mr_function *function, const char *name, const char *found) {
  const char *expected = mr_get_text(function->attributes, name, found);
  if (strcmp(found, expected) != 0) fail_msg("@%s has the %s %s", function->name, name, found);
}

static void check_stated(mr_arena *arena, const mr_module *programs, const mr_function *function) {
  mr_module *module = with_entry(arena, programs, function);
  assert_ok(mr_canonicalize(module));
  mr_spmd_options options = {STATED_DEVICE_COUNT};
  mr_spmd_signature signature;
  mr_status status = mr_propagate_shardings(arena, module, &options, &signature);
  if (mr_get(function->attributes, "error")) {
    assert_error(status, mr_get_text(function->attributes, "error", ""));
    return;
  }
  assert_ok(status);
  mr_writer shardings = {.arena = arena};
  write_shardings(&shardings, signature.arguments);
  write_shardings(&shardings, signature.results);
  expect_text(function, "shardings", mr_writer_text(&shardings));
  mr_spmd_report report;
  assert_ok(mr_partition(arena, module, &options, &report));
  assert_ok(mr_verify_module(module));
  expect_text(function, "collectives", describe_traffic(arena, &report));
  mr_test_expect_census(module, function->name, mr_get_text(function->attributes, "census", ""));

  const char *like = mr_get_text(function->attributes, "like", NULL);
  if (!like) return;
  uint64_t seed = 1;
  module = with_entry(arena, programs, function);
  status = compare(arena, programs, mr_module_find_function(programs, like), module,
                   STATED_DEVICE_COUNT, mr_test_random_arguments(arena, module, false, &seed));
  assert_ok(mr_status_add_context(status, "@%s", function->name));
}

static void test_stated_shardings_have_their_effects(mr_arena *arena) {
  const mr_module *programs = read_programs(arena, "stated.mlir");
  for (int i = 0; i < programs->functions.count; i++) {
    const mr_function *function = programs->functions.items[i];
    if (function->is_public) check_stated(arena, programs, function);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(test_ops_agree_under_random_shardings),
      arena_test(test_stated_shardings_have_their_effects),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
