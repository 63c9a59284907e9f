// The StableHLO corpus keeps its values through the passes, and reaches engine form.
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/refine_shapes.h"
#include "compiler/passes/transforms.h"
#include "formats/text.h"
#include "ir/builder.h"
#include "ir/clone.h"
#include "ir/verify.h"
#include "support/passes.h"
#include "support/test.h"

// `meshrun check` runs every file on native code, so a sample will do, unless this is set to 1.
#define STRIDE_VARIABLE "MESHRUN_CORPUS_STRIDE"
#define DEFAULT_STRIDE 7

static bool is_check(const mr_op *op) {
  return strncmp(mr_get_text(op->attributes, "call_target_name", op->name), "check.", 6) == 0;
}

// Where the program returns the verdict, it returns the checked value instead.
static void drop_check(mr_module *module, mr_op *check) {
  mr_function *entry = mr_module_entry(module);
  mr_value *checked = check->operands[check->operand_count - 1];
  for (int i = 0; i < entry->results.count; i++) {
    if (entry->body->last->operands[i]->producer != check) continue;
    mr_op_set_operand(entry->body->last, i, checked);
    entry->results.items[i].type = checked->type;
  }
  mr_op_erase(check);
}

// Makes the constants arguments, so that they are not just folded, and drops the checks.
static const mr_attribute **open_up(mr_arena *arena, mr_module *module) {
  MR_LIST(const mr_attribute *) arguments = {0};
  mr_function *entry = mr_module_entry(module);
  MR_FOR_EACH_OP (op, entry->body) {
    if (is_check(op)) drop_check(module, op);
    if (op->opcode != MR_OP_CONSTANT || mr_rank(op->results[0]) == 0) continue;
    MR_PUSH(arena, &arguments, mr_value_constant(op->results[0]));
    mr_value *argument = mr_function_add_argument(module, entry, op->results[0]->type, NULL);
    mr_op_replace(op, &argument);
  }
  return arguments.items;
}

static mr_status check_values(mr_arena *arena, mr_module *before) {
  MR_TRY(mr_inline(before));
  const mr_attribute **arguments = open_up(arena, before);
  mr_module *after = mr_clone_module(arena, before, false);
  MR_TRY(mr_run_passes(after, "canonicalize,expand,optimize"));
  MR_TRY(mr_test_compare_modules(arena, before, after, arguments, 1e-6));
  MR_TRY(mr_lower_for_cpu(after));
  return mr_verify_module(after);
}

// The files state no constraints on their symbols, so several sizes are tried.
static mr_status check_refinement(mr_arena *arena, mr_module *module) {
  static const int64_t sizes[] = {4, 2, 1, 6, 12};
  const mr_block *body = mr_module_entry(module)->body;
  mr_integers *shapes = MR_NEW_ARRAY(arena, mr_integers, body->arguments.count);
  mr_status status = MR_OK;
  for (size_t attempt = 0; attempt < MR_COUNT_OF(sizes); attempt++) {
    mr_status_destroy(status);
    mr_module *copy = mr_clone_module(arena, module, false);
    mr_function *entry = mr_module_entry(copy);
    mr_builder builder = mr_builder_before(copy, entry->body->first);
    bool leads = true;  // The values of the symbols come first, as scalars.
    for (int i = 0; i < body->arguments.count; i++) {
      mr_value *argument = entry->body->arguments.items[i];
      int64_t *shape = MR_NEW_ARRAY(arena, int64_t, mr_rank(argument));
      for (int axis = 0; axis < mr_rank(argument); axis++) {
        int64_t size = mr_dimension(argument, axis);
        shape[axis] = size == MR_DYNAMIC ? sizes[attempt] : size;
      }
      shapes[i] = (mr_integers){shape, mr_rank(argument)};
      leads &= mr_rank(argument) == 0 && argument->type->element == MR_I64;
      if (!leads) continue;
      mr_value_replace_uses(argument,
                            mr_build_integer(&builder, MR_I64, MR_NO_INTEGERS, sizes[attempt]));
    }
    status = mr_refine_shapes(copy, body->arguments.count, shapes);
    if (status) continue;
    MR_TRY(mr_verify_module(copy));
    MR_TRY(mr_canonicalize(copy));
    return mr_lower_for_cpu(copy);
  }
  return status;
}

typedef mr_status (*check_function)(mr_arena *arena, mr_module *module);

static mr_status check_file(mr_arena *arena, const char *path, check_function check) {
  mr_file file;
  mr_module *module = NULL;
  MR_TRY(mr_file_read(NULL, path, &file));
  const char *text = mr_arena_copy_text(arena, file.data, file.size);
  mr_file_close(&file);
  if (strstr(text, "// -----")) return MR_OK;  // Several programs, with no results to compare.
  MR_TRY(mr_parse_text(arena, (mr_bytes){text, strlen(text)}, path, &module));
  MR_TRY(mr_verify_module(module));
  return check(arena, module);
}

static void check_folder(mr_arena *arena, const char *folder, check_function check) {
  const char *corpus = getenv("MESHRUN_CORPUS");
  const char *stride_text = getenv(STRIDE_VARIABLE);
  size_t stride = (size_t)mr_max(stride_text ? strtol(stride_text, NULL, 10) : DEFAULT_STRIDE, 1);
  const char *pattern =
      mr_arena_format(arena, "%s/stablehlo/%s/*.mlir", corpus ? corpus : "../shared", folder);
  glob_t files;
  if (glob(pattern, 0, NULL, &files) != 0) skip();
  int failures = 0;
  for (size_t i = 0; i < files.gl_pathc; i += stride) {
    mr_arena *scratch = mr_arena_create_child(arena);
    mr_status status = check_file(scratch, files.gl_pathv[i], check);
    if (status) fprintf(stderr, "%s: %s\n", files.gl_pathv[i], mr_status_message(status));
    failures += status != MR_OK;
    mr_status_destroy(status);
    mr_arena_destroy(scratch);
  }
  globfree(&files);
  assert_int_equal(failures, 0);
}

static void plain_programs_keep_their_values(mr_arena *arena) {
  check_folder(arena, "testdata", check_values);
}

static void quantized_programs_keep_their_values(mr_arena *arena) {
  check_folder(arena, "testdata/quantized", check_values);
}

static void symbolic_programs_become_static(mr_arena *arena) {
  check_folder(arena, "testdata/dynamic", check_refinement);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      arena_test(plain_programs_keep_their_values),
      arena_test(quantized_programs_keep_their_values),
      arena_test(symbolic_programs_become_static),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
