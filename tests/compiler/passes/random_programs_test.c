// Random chains of the ops that the simplifier rewrites keep every bit of their results.
#include <stdio.h>

#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"
#include "formats/text.h"
#include "ir/clone.h"
#include "support/passes.h"
#include "support/test.h"

#define PROGRAM_COUNT 4000
#define MAX_ELEMENTS 400
#define MAX_RANK 4

typedef struct generator {
  mr_builder builder;
  uint64_t seed;
  mr_element_type element;
  MR_LIST(mr_value *) values;
} generator;

static int64_t between(generator *generator, int64_t least, int64_t greatest) {
  return mr_test_random_between(&generator->seed, least, greatest);
}

static mr_axes shuffled_axes(generator *generator, int rank) {
  mr_axes axes = {.count = rank};
  for (int i = 0; i < rank; i++) {
    int64_t other = between(generator, 0, i);
    axes.items[i] = axes.items[other];
    axes.items[other] = i;
  }
  return axes;
}

static mr_value *add_argument(generator *generator, mr_element_type element, mr_integers shape) {
  mr_module *module = generator->builder.module;
  const mr_type *type = mr_tensor_type(module->arena, element, shape);
  return mr_function_add_argument(module, mr_module_entry(module), type, NULL);
}

// An earlier value, a splat, an iota, a broadcast or an argument.
static mr_value *any_value(generator *generator, mr_integers shape) {
  static const double numbers[] = {0, -0.0, 1, -1, 2, 0.5};
  const mr_builder *builder = &generator->builder;
  int64_t kind = between(generator, 0, 5);
  for (int i = generator->values.count - 1; kind == 0 && i >= 0; i--) {
    mr_value *earlier = generator->values.items[i];
    if (mr_integers_equal(mr_shape(earlier), shape)) return earlier;
  }
  if (kind <= 2)
    return mr_build_real(builder, generator->element, shape, numbers[between(generator, 0, 5)]);
  if (kind == 3 && shape.count) {
    return mr_build_iota(builder, generator->element, shape,
                         (int)between(generator, 0, shape.count - 1));
  }
  if (kind == 5) return add_argument(generator, generator->element, shape);
  mr_axes axes = shuffled_axes(generator, shape.count);
  axes.count = (int)between(generator, 0, shape.count);
  mr_axes sizes = mr_axes_select(shape, mr_axes_list(&axes));
  mr_value *source = add_argument(generator, generator->element, mr_axes_list(&sizes));
  return mr_build_broadcast(builder, source, shape, mr_axes_list(&axes));
}

static mr_value *broadcast(generator *generator, mr_value *value) {
  mr_axes axes = shuffled_axes(generator, (int)between(generator, mr_rank(value), MAX_RANK));
  mr_axes shape = {0};
  while (shape.count < axes.count) mr_axes_add(&shape, between(generator, 1, 3));
  axes.count = mr_rank(value);
  for (int i = 0; i < axes.count; i++) {
    if (mr_dimension(value, i) != 1) shape.items[axes.items[i]] = mr_dimension(value, i);
  }
  return mr_build_broadcast(&generator->builder, value, mr_axes_list(&shape), mr_axes_list(&axes));
}

static mr_value *reshape(generator *generator, mr_value *value) {
  mr_axes shape = {0};
  for (int axis = 0; axis < mr_rank(value); axis++) {
    if (shape.count && between(generator, 0, 3) == 0) {
      shape.items[shape.count - 1] *= mr_dimension(value, axis);
    } else if (mr_dimension(value, axis) != 1) {
      mr_axes_add(&shape, mr_dimension(value, axis));
    }
    if (shape.count + mr_rank(value) - axis <= MAX_RANK && between(generator, 0, 3) == 0) {
      mr_axes_add(&shape, 1);
    }
  }
  return mr_build_reshape(&generator->builder, value, mr_axes_list(&shape));
}

static mr_value *transpose(generator *generator, mr_value *value) {
  mr_axes permutation = shuffled_axes(generator, mr_rank(value));
  return mr_build_transpose(&generator->builder, value, mr_axes_list(&permutation));
}

static mr_value *slice(generator *generator, mr_value *value) {
  int64_t starts[MAX_RANK];
  int64_t limits[MAX_RANK];
  int64_t strides[MAX_RANK];
  for (int axis = 0; axis < mr_rank(value); axis++) {
    int64_t size = mr_dimension(value, axis);
    starts[axis] = between(generator, 0, size / 2);
    limits[axis] =
        between(generator, mr_min(starts[axis] + (between(generator, 0, 20) > 0), size), size);
    strides[axis] = between(generator, 1, 2);
  }
  return mr_build_slice(&generator->builder, value, starts, limits, strides);
}

static mr_value *pad(generator *generator, mr_value *value) {
  int64_t low[MAX_RANK];
  int64_t high[MAX_RANK];
  int64_t interior[MAX_RANK];
  for (int axis = 0; axis < mr_rank(value); axis++) {
    low[axis] = between(generator, mr_dimension(value, axis) ? -1 : 0, 2);
    high[axis] = between(generator, 0, 1);
    interior[axis] = between(generator, 0, 7) == 0;
  }
  mr_value *padding = any_value(generator, MR_NO_INTEGERS);
  return mr_build_pad(&generator->builder, value, padding, low, high, interior);
}

static mr_value *concatenate(generator *generator, mr_value *value) {
  if (mr_rank(value) == 0) return value;
  const mr_builder *builder = &generator->builder;
  int axis = (int)between(generator, 0, mr_rank(value) - 1);
  int64_t size = mr_dimension(value, axis);
  int64_t cut = between(generator, 0, size);
  mr_value *parts[3];
  parts[0] = mr_build_slice_axis(builder, value, axis, 0, cut);
  parts[1] = mr_build_slice_axis(builder, value, axis, between(generator, 0, 1) * cut, size);
  parts[2] = any_value(generator, mr_shape(value));
  return mr_build_concatenate(builder, (int)between(generator, 2, 3), parts, axis);
}

static mr_value *window(generator *generator, mr_value *value) {
  const mr_builder *builder = &generator->builder;
  mr_value *starts[MAX_RANK];
  mr_axes sizes = {0};
  for (int axis = 0; axis < mr_rank(value); axis++) {
    int64_t size = mr_dimension(value, axis);
    mr_axes_add(&sizes, between(generator, mr_min(size, 1), size));
    starts[axis] = between(generator, 0, 3) ? mr_build_integer(builder, MR_I32, MR_NO_INTEGERS,
                                                               between(generator, -1, 3))
                                            : add_argument(generator, MR_I32, MR_NO_INTEGERS);
  }
  if (between(generator, 0, 1)) return mr_build_dynamic_slice(builder, value, starts, sizes.items);
  mr_value *update = any_value(generator, mr_axes_list(&sizes));
  return mr_build_dynamic_update_slice(builder, value, update, starts);
}

static mr_value *binary(generator *generator, mr_value *value) {
  static const mr_opcode opcodes[] = {MR_OP_ADD,     MR_OP_SUBTRACT, MR_OP_MULTIPLY,  MR_OP_DIVIDE,
                                      MR_OP_MAXIMUM, MR_OP_MINIMUM,  MR_OP_REMAINDER, MR_OP_AND,
                                      MR_OP_OR,      MR_OP_XOR};
  mr_opcode opcode = opcodes[between(generator, 0, mr_is_float(generator->element) ? 6 : 9)];
  mr_value *operands[] = {value, any_value(generator, mr_shape(value))};
  int64_t first = between(generator, 0, 1);
  return mr_build_binary(&generator->builder, opcode, operands[first], operands[!first]);
}

static mr_value *choose(generator *generator, mr_value *value) {
  static const char *const directions[] = {"EQ", "NE", "LT", "LE", "GT", "GE"};
  const mr_builder *builder = &generator->builder;
  mr_value *other = any_value(generator, mr_shape(value));
  mr_value *condition =
      mr_build_compare(builder, directions[between(generator, 0, 5)], value, other);
  if (between(generator, 0, 1)) condition = mr_build_unary(builder, MR_OP_NOT, condition);
  return mr_build_select(builder, condition, any_value(generator, mr_shape(value)), value);
}

static mr_value *convert(generator *generator, mr_value *value) {
  static const mr_element_type types[] = {MR_BOOL, MR_I8, MR_U8, MR_I32, MR_U64, MR_BF16, MR_F64};
  for (int i = 0; i < 2; i++) {
    value = mr_build_convert(&generator->builder, value, types[between(generator, 0, 6)]);
  }
  return mr_build_convert(&generator->builder, value, generator->element);
}

// On integers alone, whose sums are the same in any order.
static mr_value *contract(generator *generator, mr_value *value) {
  if (mr_rank(value) == 0 || mr_is_float(generator->element)) return value;
  const mr_builder *builder = &generator->builder;
  mr_axes axes = shuffled_axes(generator, mr_rank(value));
  mr_integers contracted = {axes.items, 1};
  if (between(generator, 0, 2) == 0) {
    return mr_build_reduce(builder, MR_OP_ADD, value,
                           mr_build_integer(builder, generator->element, MR_NO_INTEGERS, 0),
                           contracted);
  }
  int batch_count = (int)between(generator, 0, mr_min(1, axes.count - 1));
  int64_t batch = batch_count ? mr_dimension(value, axes.items[1]) : 1;
  mr_value *other = any_value(generator, MR_INTEGERS(mr_dimension(value, axes.items[0]), 2, batch));
  other = mr_build_transpose(builder, other, MR_INTEGERS(2, 1, 0));
  mr_dot_axes dot = {
      {axes.items + 1, batch_count}, {(int64_t[]){0}, batch_count}, contracted, MR_INTEGERS(2)};
  return mr_build_dot(builder, value, other, dot, generator->element);
}

static mr_module *generate(mr_arena *arena, uint64_t seed) {
  static mr_value *(*const steps[])(generator *, mr_value *) = {
      broadcast, reshape, transpose, slice,  slice,   pad,     concatenate,
      window,    binary,  binary,    choose, convert, contract};
  static const mr_element_type elements[] = {MR_F32, MR_I32, MR_I8, MR_U8};
  mr_module *module = mr_module_create_in(arena);
  mr_function *entry = mr_module_add_function(module, "main");
  generator generator = {{module, entry->body}, seed, elements[seed % MR_COUNT_OF(elements)]};
  int64_t rows = between(&generator, 1, 5);
  mr_value *value = any_value(&generator, MR_INTEGERS(rows, between(&generator, 1, 5)));
  for (int64_t left = between(&generator, 2, 10); left > 0; left--) {
    MR_PUSH(arena, &generator.values, value);
    mr_value *next = steps[between(&generator, 0, MR_COUNT_OF(steps) - 1)](&generator, value);
    if (mr_element_count(next) <= MAX_ELEMENTS && mr_rank(next) <= MAX_RANK) value = next;
  }
  mr_function_add_result(module, entry, value->type, NULL);
  mr_build_return(&generator.builder, 1, &value);
  return module;
}

static void results_keep_their_bits(mr_arena *arena) {
  for (uint64_t number = 0; number < PROGRAM_COUNT; number++) {
    mr_arena *scratch = mr_arena_create_child(arena);
    mr_module *before = generate(scratch, number);
    mr_module *after = mr_clone_module(scratch, before, false);
    assert_ok(mr_run_passes(after, "canonicalize,expand,optimize"));
    uint64_t seed = number;
    const mr_attribute **arguments = mr_test_random_arguments(scratch, before, true, &seed);
    mr_status status = mr_test_compare_modules(scratch, before, after, arguments, 0);
    if (status) {
      mr_writer text = {.arena = scratch};
      mr_print_module(&text, before, (mr_print_options){0});
      mr_print_module(&text, after, (mr_print_options){0});
      fputs(mr_writer_text(&text), stderr);
    }
    assert_ok(mr_status_add_context(status, "program %d", (int)number));
    mr_arena_destroy(scratch);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {arena_test(results_keep_their_bits)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
