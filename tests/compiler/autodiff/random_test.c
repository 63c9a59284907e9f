// On seeded random programs, tangents match finite differences, and cotangents match the tangents.
#include <math.h>
#include <stdlib.h>

#include "compiler/autodiff/activity.h"
#include "compiler/autodiff/differentiate.h"
#include "compiler/passes/build.h"
#include "eval/eval.h"
#include "ir/clone.h"
#include "ir/verify.h"
#include "support/random_program.h"
#include "support/test.h"

enum { DEFAULT_SEEDS = 500, MOST_ELEMENTS = 1200 };
#define STEP 1e-6

typedef MR_LIST(const mr_attribute *) tensors;

// Differences need double precision throughout.

static const mr_type *widened(mr_arena *arena, const mr_type *type) {
  if (!mr_is_inexact(type)) return type;
  return mr_type_with_element(arena, type, mr_is_complex(type->element) ? MR_C128 : MR_F64);
}

static int64_t part_count(const mr_type *type) {
  if (!mr_is_inexact(type)) return 0;
  return mr_type_element_count(type) * (mr_is_complex(type->element) ? 2 : 1);
}

static double part_at(const mr_attribute *dense, int64_t index) {
  int64_t parts = mr_is_complex(dense->type->element) ? 2 : 1;
  return mr_load_real(mr_real_type(dense->type->element), mr_dense_element(dense, index / parts),
                      index % parts);
}

// The tensor, widened, plus `factor` times `direction`, which may be NULL.
static const mr_attribute *moved(mr_arena *arena, const mr_attribute *dense,
                                 const mr_attribute *direction, double factor) {
  int64_t count = part_count(dense->type);
  if (!mr_is_inexact(dense->type)) return dense;
  double *data = MR_NEW_ARRAY(arena, double, count);
  for (int64_t i = 0; i < count; i++)
    data[i] = part_at(dense, i) + (direction ? factor * part_at(direction, i) : 0);
  return mr_dense_attribute(arena, widened(arena, dense->type), data);
}

static const mr_attribute *random_like(mr_arena *arena, const mr_type *type, uint64_t *seed) {
  if (!mr_is_inexact(type)) return NULL;
  double *data = MR_NEW_ARRAY(arena, double, part_count(type));
  for (int64_t i = 0; i < part_count(type); i++)
    data[i] = (double)(mr_test_random(seed) >> 11) * 0x1p-52 - 1;
  return mr_dense_attribute(arena, widened(arena, type), data);
}

static bool widen_values(mr_arena *arena, int count, mr_value *const *values) {
  bool is_small = true;
  for (int i = 0; i < count; i++) {
    values[i]->type = widened(arena, values[i]->type);
    is_small &= mr_type_element_count(values[i]->type) <= MOST_ELEMENTS;
  }
  return is_small;
}

// As in JAX, a clamp has no slope on a bound, even where that bound is the value itself.
static void spell_out_clamp(mr_module *module, mr_op *op) {
  mr_builder builder = mr_builder_before(module, op);
  mr_value *value = op->operands[1];
  for (int side = 0; side < 2; side++) {
    mr_value *bound = op->operands[2 * side];
    if (mr_rank(bound) == 0) bound = mr_build_filled(&builder, bound, mr_shape(value));
    value = mr_build_binary(&builder, side ? MR_OP_MINIMUM : MR_OP_MAXIMUM, value, bound);
  }
  mr_op_replace(op, &value);
}

// False for a program that is too large for the evaluator, or that depends on the narrow types.
static bool widen(mr_module *module, const mr_block *block) {
  bool fits = widen_values(module->arena, block->arguments.count, block->arguments.items);
  MR_FOR_EACH_OP (op, block) {
    fits &= widen_values(module->arena, op->result_count, op->results);
    fits &= op->opcode != MR_OP_BITCAST_CONVERT && op->opcode != MR_OP_REDUCE_PRECISION;
    for (int i = 0; i < op->region_count; i++) fits &= widen(module, op->regions[i]);
    if (op->opcode == MR_OP_CLAMP) spell_out_clamp(module, op);
    if (op->opcode == MR_OP_CONSTANT && fits) {
      mr_op_set_attribute(module, op, "value",
                          moved(module->arena, mr_get(op->attributes, "value"), NULL, 0));
    }
  }
  return fits;
}

static tensors evaluate(mr_arena *arena, const mr_module *module, tensors first, tensors more) {
  tensors arguments = {0};
  for (int i = 0; i < first.count + more.count; i++) {
    const mr_attribute *argument = i < first.count ? first.items[i] : more.items[i - first.count];
    if (argument) MR_PUSH(arena, &arguments, argument);
  }
  const mr_function *entry = mr_module_entry(module);
  tensors results = {MR_NEW_ARRAY(arena, const mr_attribute *, entry->results.count),
                     entry->results.count};
  assert_ok(mr_evaluate_function(arena, module, entry, arguments.items, results.items));
  return results;
}

// Every inexact value is active, or duplicated if it has a seed. It gives their derivatives, with
// NULL for the other values.
static tensors derive(mr_arena *arena, const mr_module *module, mr_derivative_request request,
                      tensors point, tensors seeds) {
  const mr_function *entry = mr_module_entry(module);
  int counts[] = {point.count, entry->results.count};
  int seeded_side = request.mode == MR_MODE_REVERSE;
  mr_value_activity *activities[2];
  for (int side = 0; side < 2; side++) {
    activities[side] = MR_NEW_ARRAY(arena, mr_value_activity, counts[side]);
    for (int i = 0; i < counts[side]; i++) {
      if (!mr_is_inexact(side ? entry->results.items[i].type : point.items[i]->type)) continue;
      activities[side][i] = side == seeded_side ? MR_VALUE_DUPLICATED : MR_VALUE_ACTIVE;
    }
  }
  request.arguments = activities[0];
  request.results = activities[1];
  mr_module *derivative = mr_clone_module(arena, module, false);
  assert_ok(mr_differentiate_module(derivative, &request));
  assert_ok(mr_verify_module(derivative));
  const mr_attribute **next =
      evaluate(arena, derivative, point, seeds).items + entry->results.count;
  tensors found = {0};
  for (int i = 0; i < counts[!seeded_side]; i++)
    MR_PUSH(arena, &found, activities[!seeded_side][i] ? *next++ : NULL);
  return found;
}

// The real part of the sum of all products, which is how cotangents pair with tangents.
static double pair(tensors cotangents, tensors tangents) {
  double sum = 0;
  for (int i = 0; i < tangents.count; i++) {
    const mr_attribute *tangent = tangents.items[i];
    for (int64_t j = 0; tangent && j < part_count(tangent->type); j++) {
      double sign = mr_is_complex(tangent->type->element) && j % 2 ? -1 : 1;
      sum += sign * part_at(cotangents.items[i], j) * part_at(tangent, j);
    }
  }
  return sum;
}

static tensors evaluate_near(mr_arena *arena, const mr_module *module, tensors point,
                             tensors direction, double step) {
  tensors near = {0};
  for (int i = 0; i < point.count; i++)
    MR_PUSH(arena, &near, moved(arena, point.items[i], direction.items[i], step));
  return evaluate(arena, module, near, (tensors){0});
}

static bool is_close(double found, double expected, double tolerance) {
  return fabs(found - expected) <= tolerance * (1 + fabs(expected));
}

// It passes over kinks, where the slopes on the two sides differ. It gives how many were not zero.
static int64_t compare_with_differences(mr_arena *arena, const mr_module *module, tensors point,
                                        tensors direction, tensors tangents, int number) {
  tensors below = evaluate_near(arena, module, point, direction, -STEP);
  tensors here = evaluate_near(arena, module, point, direction, 0);
  tensors above = evaluate_near(arena, module, point, direction, STEP);
  int64_t compared = 0;
  for (int i = 0; i < tangents.count; i++) {
    for (int64_t j = 0; j < part_count(here.items[i]->type); j++) {
      double value = part_at(here.items[i], j);
      double left = (value - part_at(below.items[i], j)) / STEP;
      double right = (part_at(above.items[i], j) - value) / STEP;
      if (!is_close(left, right, 1e-4) || fabs(value) > 1e4) continue;
      double tangent = part_at(tangents.items[i], j);
      compared += tangent != 0;
      if (is_close(tangent, (left + right) / 2, 1e-4)) continue;
      fail_msg("program %d, result %d, part %lld: the tangent is %g, and the slope %g", number, i,
               (long long)j, tangent, left);
    }
  }
  return compared;
}

// It says whether the program had derivatives to compare.
static bool check_program(mr_arena *arena, int number) {
  uint64_t seed = (uint64_t)number;
  mr_random_program program = mr_generate_program(arena, seed);
  mr_module *module = program.module;
  mr_function *entry = mr_module_entry(module);
  if (!widen(module, entry->body)) return false;
  tensors point = {0};
  tensors direction = {0};
  tensors weights = {0};
  for (int i = 0; i < program.arguments.count; i++) {
    const mr_attribute *given = program.arguments.items[i];
    MR_PUSH(arena, &point, moved(arena, given, random_like(arena, given->type, &seed), 0.4));
    MR_PUSH(arena, &direction, random_like(arena, given->type, &seed));
  }
  for (int i = 0; i < entry->results.count; i++) {
    entry->results.items[i].type = widened(arena, entry->results.items[i].type);
    MR_PUSH(arena, &weights, random_like(arena, entry->results.items[i].type, &seed));
  }
  tensors tangents =
      derive(arena, module, (mr_derivative_request){MR_MODE_FORWARD}, point, direction);
  int64_t compared = compare_with_differences(arena, module, point, direction, tangents, number);
  // With one byte to spare, every loop runs from checkpoints.
  mr_derivative_request reverse = {MR_MODE_REVERSE, .options.loop_memory = (size_t)(number % 2)};
  double found = pair(derive(arena, module, reverse, point, weights), direction);
  double expected = pair(weights, tangents);
  if (isfinite(expected) && !is_close(found, expected, 1e-8)) {
    fail_msg("program %d: the cotangents give %.12g, and the tangents %.12g", number, found,
             expected);
  }
  return compared > 0;
}

static void test_random_programs(mr_arena *arena) {
  const char *chosen = getenv("MESHRUN_DERIVATIVE_SEEDS");
  int count = chosen ? (int)strtol(chosen, NULL, 10) : DEFAULT_SEEDS;
  int checked = 0;
  for (int number = 0; number < count; number++) {
    mr_arena *scratch = mr_arena_create_child(arena);
    checked += check_program(scratch, number);
    mr_arena_destroy(scratch);
  }
  print_message("%d of %d programs had derivatives to compare\n", checked, count);
  assert_true(checked > count / 4);
}

int main(void) {
  const struct CMUnitTest tests[] = {arena_test(test_random_programs)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
