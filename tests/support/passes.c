#include "support/passes.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/passes/passes.h"
#include "eval/eval.h"
#include "formats/text.h"
#include "ir/clone.h"
#include "ir/verify.h"
#include "support/test.h"

mr_module *mr_test_module(mr_arena *arena, const char *program) {
  mr_module *module = NULL;
  assert_ok(mr_parse_text(arena, (mr_bytes){program, strlen(program)}, "test.mlir", &module));
  assert_ok(mr_verify_module(module));
  return module;
}

static int count_ops(const mr_block *block, const char *name) {
  int count = 0;
  MR_FOR_EACH_OP (op, block) {
    if (name[0] == '*' && op->opcode == MR_OP_WHILE) {
      count += count_ops(op->regions[1], name + 1);
      continue;
    }
    bool is_short = !strchr(name, '.') && strchr(op->name, '.');
    count += strcmp(is_short ? strchr(op->name, '.') + 1 : op->name, name) == 0;
    for (int i = 0; i < op->region_count; i++) count += count_ops(op->regions[i], name);
  }
  return count;
}

void mr_test_expect_census(const mr_module *module, const char *name, const char *census) {
  for (const char *at = census; *at; at += strspn(at, " ")) {
    const char *op_name = mr_arena_copy_text(module->arena, at, strcspn(at, "="));
    char *end = NULL;
    long expected = strtol(at + strlen(op_name) + 1, &end, 10);
    at = end;
    int found = count_ops(mr_module_entry(module)->body, op_name);
    if (found == expected) continue;
    mr_writer text = {.arena = module->arena};
    mr_print_module(&text, module, (mr_print_options){0});
    fputs(mr_writer_text(&text), stderr);
    fail_msg("%s: expected %ld of %s, but found %d", name, expected, op_name, found);
  }
}

static int64_t part_count(const mr_type *type) {
  return mr_type_element_count(type) * (mr_is_complex(type->element) ? 2 : 1);
}

static uint64_t random_bits(mr_element_type type, bool with_specials, uint64_t *seed) {
  static const double specials[] = {NAN, INFINITY, -INFINITY, -0.0, 0.0};
  if (type == MR_BOOL) return mr_test_random(seed) & 1;
  int64_t small = mr_test_random_between(seed, -9, 9);
  if (!mr_is_float(type)) return (uint64_t)small;
  uint64_t pick = mr_test_random(seed) % (3 * MR_COUNT_OF(specials));
  bool is_special = with_specials && pick < MR_COUNT_OF(specials);
  return mr_float_encode(type, is_special ? specials[pick] : (double)small / 2);
}

const mr_attribute **mr_test_random_arguments(mr_arena *arena, const mr_module *module,
                                              bool with_specials, uint64_t *seed) {
  const mr_block *body = mr_module_entry(module)->body;
  const mr_attribute **arguments = MR_NEW_ARRAY(arena, const mr_attribute *, body->arguments.count);
  for (int i = 0; i < body->arguments.count; i++) {
    const mr_type *type = body->arguments.items[i]->type;
    mr_element_type part = mr_real_type(type->element);
    void *data = mr_arena_allocate(arena, 1, (size_t)mr_type_byte_size(type));
    for (int64_t j = 0; j < part_count(type); j++) {
      mr_store_bits(part, data, j, random_bits(part, with_specials, seed));
    }
    arguments[i] = mr_dense_attribute(arena, type, data);
  }
  return arguments;
}

static mr_status compare_values(mr_arena *arena, const mr_attribute *expected,
                                const mr_attribute *found, double tolerance) {
  const mr_type *type = expected->type;
  if (type->element != found->type->element ||
      !mr_integers_equal(type->shape, found->type->shape)) {
    return mr_status_create(MR_INTERNAL, "its type became %s", mr_type_text(arena, found->type));
  }
  if (mr_type_byte_size(type) == 0) return MR_OK;
  mr_element_type part = mr_real_type(type->element);
  void *left = mr_arena_allocate(arena, 1, (size_t)mr_type_byte_size(type));
  void *right = mr_arena_allocate(arena, 1, (size_t)mr_type_byte_size(type));
  mr_dense_expand(expected, left);
  mr_dense_expand(found, right);
  int64_t count = part_count(type);
  double largest = 0;
  for (int64_t i = 0; i < count; i++) {
    double magnitude = fabs(mr_load_real(part, left, i));
    if (isfinite(magnitude)) largest = fmax(largest, magnitude);
  }
  for (int64_t i = 0; i < count; i++) {
    double a = mr_load_real(part, left, i);
    double b = mr_load_real(part, right, i);
    if (mr_load_bits(part, left, i) == mr_load_bits(part, right, i) || (isnan(a) && isnan(b)))
      continue;
    if (mr_is_float(part) && tolerance > 0 && fabs(a - b) <= tolerance * largest) continue;
    return mr_status_create(MR_INTERNAL, "element %lld went from %.17g to %.17g", (long long)i, a,
                            b);
  }
  return MR_OK;
}

mr_status mr_test_compare_modules(mr_arena *arena, const mr_module *before, const mr_module *after,
                                  const mr_attribute *const *arguments, double tolerance) {
  int count = mr_module_entry(before)->results.count;
  const mr_attribute **expected = MR_NEW_ARRAY(arena, const mr_attribute *, count);
  const mr_attribute **found = MR_NEW_ARRAY(arena, const mr_attribute *, count);
  assert_int_equal(mr_module_entry(after)->results.count, count);
  MR_TRY_IN(mr_verify_module(after), "after the passes");
  MR_TRY_IN(mr_evaluate_function(arena, before, mr_module_entry(before), arguments, expected),
            "before the passes");
  MR_TRY_IN(mr_evaluate_function(arena, after, mr_module_entry(after), arguments, found),
            "after the passes");
  for (int i = 0; i < count; i++) {
    MR_TRY_IN(compare_values(arena, expected[i], found[i], tolerance), "result %d", i);
  }
  return MR_OK;
}

void mr_test_pass_cases(mr_arena *arena, const mr_pass_case *cases, size_t count) {
  enum { RUNS = 8 };
  uint64_t seed = 1;
  for (const mr_pass_case *row = cases; row < cases + count; row++) {
    mr_module *before = mr_test_module(arena, row->program);
    mr_module *after = mr_clone_module(arena, before, false);
    assert_ok(mr_status_add_context(mr_run_passes(after, row->passes), "%s", row->name));
    mr_test_expect_census(after, row->name, row->census);
    for (int run = 0; run < RUNS; run++) {
      bool with_specials = row->tolerance == 0 && run % 2;
      const mr_attribute **arguments =
          mr_test_random_arguments(arena, before, with_specials, &seed);
      mr_status status = mr_test_compare_modules(arena, before, after, arguments, row->tolerance);
      assert_ok(mr_status_add_context(status, "%s", row->name));
    }
  }
}
