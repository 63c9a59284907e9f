#include "ir/verify.h"

#include <glob.h>
#include <string.h>

#include "base/file.h"
#include "eval/eval.h"
#include "formats/text.h"
#include "support/checks.h"
#include "support/random_program.h"
#include "support/test.h"

static mr_module *parse_body(mr_arena *arena, const char *body) {
  const char *text = mr_arena_format(
      arena,
      "!m = tensor<2x3xf32>\n!s = tensor<f32>\n!i = tensor<2x1xi32>\n!d = tensor<?x3xf32>\n"
      "func.func @main(%%m: !m, %%s: !s, %%i: !i, %%d: !d) {\n%s\nreturn\n}",
      body);
  mr_module *module = NULL;
  assert_ok(mr_parse_text(arena, (mr_bytes){text, strlen(text)}, "test", &module));
  return module;
}

#define OP(name, rest) "%0 = \"stablehlo." name "\"" rest
#define ADDITION "({^bb0(%x: !s, %y: !s): %z = stablehlo.add %x, %y : !s stablehlo.return %z : !s})"

static const struct {
  const char *body;
  const char *message;
} faults[] = {
    {OP("add", "(%m, %s) : (!m, !s) -> !m"),
     "test:6:6: stablehlo.add: expected all operands and the result to have shape [2, 3], but "
     "found tensor<f32>"},
    {OP("add", "(%m) : (!m) -> !m"), "expected 2 operands, but found 1"},
    {OP("add", "(%d, %m) : (!d, !m) -> tensor<4x3xf32>"),
     "shape [2, 3], but found tensor<4x3xf32>"},
    {OP("not", "(%m) : (!m) -> !m"), "operand 0 to be a tensor of booleans or integers"},
    {OP("compare", "(%s, %s) : (!s, !s) -> tensor<i1>"), "the attribute comparison_direction"},
    {OP("transpose", "(%m) {permutation = 1} : (!m) -> !m"), "permutation to be an array"},
    {OP("transpose", "(%m) {permutation = array<i64: 0, 0>} : (!m) -> !m"), "no repeats"},
    {OP("reshape", "(%m) : (!m) -> tensor<7xf32>"), "to have 6 elements"},
    {OP("bitcast_convert", "(%s) : (!s) -> tensor<3xi8>"), "shape [4]"},
    {"%0 = stablehlo.slice %m [0:2, 1:4] : (!m) -> !m",
     "within axis 1 of tensor<2x3xf32>, but found 1:4"},
    {"%0 = stablehlo.pad %m, %s, low = [0, -4], high = [0, 0], interior = [0, 0] : (!m, !s) -> !m",
     "padded size of axis 1"},
    {"%0 = stablehlo.dot_general %m, %m, contracting_dims = [1] x [0] : (!m, !m) -> !m",
     "contracting dimensions of equal sizes"},
    {OP("reduce", "(%m, %s) " ADDITION " {dimensions = array<i64: 2>} : (!m, !s) -> !s"),
     "dimensions to be in [0, 2), but found 2"},
    {OP("sort", "(%m) " ADDITION " : (!m) -> !m"), "comparator's result to be tensor<i1>"},
    {OP("gather",
        "(%m, %i) {slice_sizes = array<i64: 1, 4>, dimension_numbers = "
        "#stablehlo.gather<offset_dims = [1], "
        "collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>} : (!m, !i) -> "
        "tensor<2x4xf32>"),
     "slice_sizes to fit"},
    {OP("all_reduce",
        "(%m) " ADDITION " {replica_groups = dense<[[0, 2]]> : tensor<1x2xi64>} : (!m) -> !m"),
     "every id up to 2"},
    {OP("while",
        "(%s) ("
        "{^bb0(%x: !s): stablehlo.return %x : !s}, {^bb0(%x: !s): stablehlo.return %x : !s}) : "
        "(!s) -> !s"),
     "condition's result to be tensor<i1>"},
    {"call @absent() : () -> ()", "a function @absent"},
    {"call @main(%m) : (!m) -> ()", "operands to be 4, but found 1"},
    {"stablehlo.return %s : !s", "expected it to end its block"},
};

static void test_faults_are_named(mr_arena *arena) {
  for (size_t i = 0; i < MR_COUNT_OF(faults); i++) {
    assert_error(mr_verify_module(parse_body(arena, faults[i].body)), faults[i].message);
  }
}

static void test_dynamic_sizes_fit_any(mr_arena *arena) {
  assert_ok(mr_verify_module(parse_body(arena, OP("add", "(%d, %m) : (!d, !m) -> !d"))));
}

static void test_a_use_must_follow_its_definition(mr_arena *arena) {
  mr_module *module = parse_body(arena, "%0 = stablehlo.abs %s : !s\n%1 = stablehlo.abs %0 : !s");
  mr_block *body = mr_module_entry(module)->body;
  assert_ok(mr_verify_module(module));
  mr_block_insert(body, body->first, body->first->next);
  assert_error(mr_verify_module(module), "operand 0 is not defined before this use");
}

static void test_every_op_has_a_rule(mr_arena *arena) {
  mr_module *module = parse_body(arena, "");
  for (mr_opcode opcode = MR_OP_UNKNOWN + 1; opcode < MR_OP_COUNT; opcode++) {
    mr_op *op = mr_op_create(module, opcode, 0, NULL, 0, NULL);
    mr_op_add_region(module, op, mr_block_create(module));
    assert_error(mr_verify_op(module, op), "expected");
  }
}

static const mr_attribute *disturb_attribute(mr_arena *arena, const mr_attribute *old,
                                             uint64_t *seed) {
  int64_t step = mr_test_random(seed) % 2 ? 1 : -1;
  if (!old) return NULL;
  if (old->kind == MR_ATTRIBUTE_INTEGER)
    return mr_integer_attribute(arena, MR_I64, old->integer + step);
  if (old->count) {
    const mr_field *field = &old->fields[mr_test_random(seed) % old->count];
    return mr_attribute_with(arena, old, field->name, disturb_attribute(arena, field->value, seed));
  }
  int count = old->integers.count;
  if (count == 0) return NULL;
  int64_t *items = mr_arena_copy(arena, old->integers.items, count * sizeof *items);
  items[mr_test_random(seed) % count] += step;
  return mr_integers_attribute(arena,
                               (mr_integers){items, count - (mr_test_random(seed) % 4 == 0)});
}

// Under the sanitizers this shows that what verifies stays inside its buffers.
static void test_disturbed_programs_are_refused_or_run(mr_arena *arena) {
  int refused = 0;
  int accepted = 0;
  for (uint64_t trial = 0; trial < 300; trial++) {
    uint64_t seed = trial;
    mr_arena *scratch = mr_arena_create_child(arena);
    mr_random_program program = mr_generate_program(scratch, seed);
    mr_function *entry = mr_module_entry(program.module);
    MR_FOR_EACH_OP (op, entry->body) {
      const mr_attribute *sound = op->attributes;
      op->attributes = disturb_attribute(scratch, sound, &seed);
      mr_status status = mr_verify_op(program.module, op);
      if (status) op->attributes = sound;
      refused += status != MR_OK;
      accepted += op->attributes != sound;
      mr_status_destroy(status);
    }
    const mr_attribute **results =
        MR_NEW_ARRAY(scratch, const mr_attribute *, entry->results.count);
    assert_ok(
        mr_evaluate_function(scratch, program.module, entry, program.arguments.items, results));
    mr_arena_destroy(scratch);
  }
  assert_true(accepted > 0 && refused > accepted);
}

static void test_dynamic_corpus_verifies(mr_arena *arena) {
  glob_t paths;
  assert_int_equal(glob(mr_test_stablehlo_path(arena, "testdata/dynamic/*.mlir"), 0, NULL, &paths),
                   0);
  for (size_t i = 0; i < paths.gl_pathc; i++) {
    mr_file file;
    mr_module *module = NULL;
    assert_ok(mr_file_read(NULL, paths.gl_pathv[i], &file));
    assert_ok(mr_parse_text(arena, (mr_bytes){file.data, file.size}, paths.gl_pathv[i], &module));
    assert_ok(mr_verify_module(module));
    mr_file_close(&file);
  }
  globfree(&paths);
}

int main(void) {
  const struct CMUnitTest tests[] = {arena_test(test_faults_are_named),
                                     arena_test(test_dynamic_sizes_fit_any),
                                     arena_test(test_a_use_must_follow_its_definition),
                                     arena_test(test_every_op_has_a_rule),
                                     arena_test(test_disturbed_programs_are_refused_or_run),
                                     arena_test(test_dynamic_corpus_verifies)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
