#include "compiler/autodiff/expand.h"

#include "compiler/autodiff/formulas.h"
#include "compiler/passes/lower_to_loops.h"
#include "compiler/passes/lower_windows.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"

bool mr_scatter_overwrites(const mr_op *op) {
  const mr_block *region = op->regions[0];
  return op->result_count == 1 && region->last->operands[0] == region->arguments.items[1];
}

bool mr_has_own_derivative(const mr_op *op) {
  mr_opcode combiner = mr_match_combiner(op->regions[0]);
  bool is_extreme = combiner == MR_OP_MAXIMUM || combiner == MR_OP_MINIMUM;
  if (combiner == MR_OP_ADD) return true;
  if (op->opcode == MR_OP_SCATTER) {
    return is_extreme || combiner == MR_OP_SUBTRACT || mr_scatter_overwrites(op);
  }
  if (!is_extreme || !mr_is_identity_of(combiner, op->operands[1])) return false;
  return op->opcode == MR_OP_REDUCE || mr_cumulative_axis(op, &(bool){0}) < 0;
}

// A reduction being spelled out. It works on groups of tensors, one for each of its results.
typedef struct expansion {
  const mr_builder *builder;
  mr_op *op;
  int count;
} expansion;

static mr_value **new_group(const expansion *work) {
  return MR_NEW_ARRAY(work->builder->module->arena, mr_value *, 2 * work->count);
}

static mr_value **inputs_of(const expansion *work) {
  mr_value **group = new_group(work);
  for (int i = 0; i < work->count; i++) {
    group[i] =
        mr_build_convert(work->builder, work->op->operands[i], work->op->results[i]->type->element);
  }
  return group;
}

static mr_value *initial_of(const expansion *work, int i) {
  return mr_build_convert(work->builder, work->op->operands[work->count + i],
                          work->op->results[i]->type->element);
}

static mr_value **combine(const expansion *work, mr_value **left, mr_value **right) {
  mr_value **arguments = new_group(work);
  for (int i = 0; i < work->count; i++) {
    arguments[i] = left[i];
    arguments[work->count + i] = right[i];
  }
  mr_value **results = new_group(work);
  mr_build_mapped(work->builder, work->op->regions[0], mr_shape(left[0]), arguments, results);
  return results;
}

static mr_value **take(const expansion *work, mr_value **group, int axis, int64_t first,
                       int64_t count, int64_t stride) {
  int64_t starts[MR_MAX_RANK] = {0};
  int64_t strides[MR_MAX_RANK];
  mr_axes limits = mr_axes_from(mr_shape(group[0]));
  for (int i = 0; i < limits.count; i++) strides[i] = i == axis ? stride : 1;
  starts[axis] = first;
  limits.items[axis] = first + (count - 1) * stride + 1;
  mr_value **taken = new_group(work);
  for (int i = 0; i < work->count; i++) {
    taken[i] = mr_build_slice(work->builder, group[i], starts, limits.items, strides);
  }
  return taken;
}

static mr_value **join(const expansion *work, mr_value **left, mr_value **right, int axis) {
  mr_value **joined = new_group(work);
  for (int i = 0; i < work->count; i++) {
    joined[i] = mr_build_concatenate(work->builder, 2, (mr_value *[]){left[i], right[i]}, axis);
  }
  return joined;
}

// Combines the initial values in, where they matter. NULL stands for no elements.
static void finish(const expansion *work, mr_value **group) {
  mr_op *op = work->op;
  mr_value **initials = new_group(work);
  for (int i = 0; i < work->count; i++) {
    initials[i] = mr_build_filled(work->builder, initial_of(work, i), mr_shape(op->results[i]));
    if (group) group[i] = mr_build_reshape(work->builder, group[i], mr_shape(op->results[i]));
  }
  bool is_neutral = mr_is_identity_of(mr_match_combiner(op->regions[0]), op->operands[work->count]);
  if (group && !is_neutral) group = combine(work, initials, group);
  mr_op_replace(op, group ? group : initials);
}

// Halves each axis until one element is left. For a product this needs no division, so it holds
// where a factor is zero.
static void expand_reduce(const expansion *work) {
  mr_integers axes = mr_get_integers(work->op->attributes, "dimensions");
  mr_value **group = inputs_of(work);
  for (int i = 0; i < axes.count; i++) {
    int axis = (int)axes.items[i];
    for (int64_t size = mr_dimension(group[0], axis); size > 1; size -= size / 2) {
      int64_t half = size / 2;
      mr_value **pairs = combine(work, take(work, group, axis, 0, half, 1),
                                 take(work, group, axis, size - half, half, 1));
      group = size % 2 ? join(work, pairs, take(work, group, axis, half, 1, 1), axis) : pairs;
    }
  }
  finish(work, group);
}

static mr_value *interleave(const mr_builder *builder, mr_value *even, mr_value *odd, int axis) {
  int64_t low[MR_MAX_RANK] = {0};
  int64_t high[MR_MAX_RANK] = {0};
  int64_t interior[MR_MAX_RANK] = {0};
  bool ends_even = mr_dimension(even, axis) > mr_dimension(odd, axis);
  mr_value *zero = scalar_zero(builder, even);
  interior[axis] = 1;
  high[axis] = !ends_even;
  even = mr_build_pad(builder, even, zero, low, high, interior);
  low[axis] = 1;
  high[axis] = ends_even;
  odd = mr_build_pad(builder, odd, zero, low, high, interior);
  mr_value *position = mr_build_iota(builder, MR_I64, mr_shape(even), axis);
  mr_value *parity = mr_build_with_integer(builder, MR_OP_AND, position, 1);
  return mr_build_select(builder, compare_to(builder, parity, "EQ", 0), even, odd);
}

// The prefixes of the pairs are those that end at odd places, and the others follow from them.
static mr_value **prefixes(const expansion *work, mr_value **group, int axis) {
  int64_t size = mr_dimension(group[0], axis);
  if (size < 2) return group;
  mr_value **pairs = combine(work, take(work, group, axis, 0, size / 2, 2),
                             take(work, group, axis, 1, size / 2, 2));
  mr_value **odd = prefixes(work, pairs, axis);
  mr_value **even = take(work, group, axis, 0, 1, 1);
  int64_t rest = (size - 1) / 2;
  if (rest > 0) {
    mr_value **later =
        combine(work, take(work, odd, axis, 0, rest, 1), take(work, group, axis, 2, rest, 2));
    even = join(work, even, later, axis);
  }
  for (int i = 0; i < work->count; i++) even[i] = interleave(work->builder, even[i], odd[i], axis);
  return even;
}

static mr_value **accumulate_along(const expansion *work, int axis, bool is_reversed) {
  mr_integers flipped = is_reversed ? MR_INTEGERS(axis) : MR_NO_INTEGERS;
  mr_value **group = inputs_of(work);
  for (int i = 0; i < work->count; i++)
    group[i] = mr_build_reverse(work->builder, group[i], flipped);
  group = prefixes(work, group, axis);
  for (int i = 0; i < work->count; i++)
    group[i] = mr_build_reverse(work->builder, group[i], flipped);
  return group;
}

// One axis at a time, with a slice for each place in the window.
static void expand_window(const expansion *work) {
  mr_value **group = inputs_of(work);
  for (int axis = 0; axis < mr_rank(group[0]); axis++) {
    mr_window_axis window = mr_op_window_axis(work->op, axis);
    int64_t low[MR_MAX_RANK] = {0};
    int64_t high[MR_MAX_RANK] = {0};
    int64_t interior[MR_MAX_RANK] = {0};
    low[axis] = window.low;
    high[axis] = window.high;
    interior[axis] = window.base_dilation - 1;
    mr_value **padded = new_group(work);
    for (int i = 0; i < work->count; i++) {
      padded[i] = mr_build_pad(work->builder, group[i], initial_of(work, i), low, high, interior);
    }
    int64_t count = mr_dimension(work->op->results[0], axis);
    for (int64_t place = 0; place < window.size; place++) {
      mr_value **next =
          take(work, padded, axis, place * window.window_dilation, count, window.stride);
      group = place ? combine(work, group, next) : next;
    }
  }
  finish(work, group);
}

static void expand_reduction(const expansion *work) {
  const mr_op *op = work->op;
  bool is_reversed = false;
  int axis = op->opcode == MR_OP_REDUCE ? -1 : mr_cumulative_axis(op, &is_reversed);
  if (mr_element_count(op->operands[0]) == 0) {
    finish(work, NULL);
  } else if (op->opcode == MR_OP_REDUCE) {
    expand_reduce(work);
  } else if (axis >= 0) {
    finish(work, accumulate_along(work, axis, is_reversed));
  } else {
    expand_window(work);
  }
}

// Where no two updates meet, each is combined with what it finds, and then written.
static void expand_unique_scatter(const expansion *work) {
  const mr_builder *builder = work->builder;
  mr_op *op = work->op;
  mr_value *table = inputs_of(work)[0];
  mr_value *found = mr_build_scatter_targets(builder, op, table, scalar_zero(builder, table));
  mr_value *operands[] = {table, op->operands[1],
                          combine(work, &found, &(mr_value *){op->operands[2]})[0]};
  mr_value *result = mr_build_similar(builder, op, operands, mr_shape(table));
  const mr_type *scalar = op->regions[0]->arguments.items[0]->type;
  mr_builder region =
      mr_builder_in_new_region(builder, result->producer, 2, (const mr_type *[]){scalar, scalar});
  mr_build_return(&region, 1, &region.block->arguments.items[1]);
  mr_op_replace(op, &result);
}

static void expand_scatter(const expansion *work) {
  mr_op *op = work->op;
  bool is_unique = mr_get_integer(op->attributes, "unique_indices", false);
  if (mr_element_count(op->operands[work->count + 1]) == 0) {
    mr_op_replace(op, inputs_of(work));
  } else if (is_unique && work->count == 1 && mr_region_is_elementwise(op->regions[0])) {
    expand_unique_scatter(work);
  } else {
    mr_lower_scatter_to_loop(work->builder, op);
  }
}

static mr_status expand(const mr_builder *builder, mr_op *op, void *state) {
  if (!mr_has_active_result(state, op)) return MR_OK;
  expansion work = {builder, op, op->result_count};
  if (op->opcode == MR_OP_SELECT_AND_SCATTER) return mr_lower_select_and_scatter(builder, op);
  if (op->opcode == MR_OP_SCAN && mr_region_is_elementwise(op->regions[0])) {
    int axis = (int)mr_get_integer(op->attributes, "dimension", 0);
    mr_op_replace(op,
                  accumulate_along(&work, axis, mr_get_integer(op->attributes, "reverse", false)));
    return MR_OK;
  }
  bool reduces = op->opcode == MR_OP_REDUCE || op->opcode == MR_OP_REDUCE_WINDOW;
  if ((!reduces && op->opcode != MR_OP_SCATTER) || mr_has_own_derivative(op)) return MR_OK;
  if (!reduces) {
    expand_scatter(&work);
  } else if (mr_region_is_elementwise(op->regions[0])) {
    expand_reduction(&work);
  }
  return MR_OK;
}

mr_status mr_expand_active_ops(mr_module *module, const mr_active_set *active) {
  return mr_rewrite_module(module, expand, (void *)active);
}
