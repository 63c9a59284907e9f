// The general path for a combiner that is no scalar expression, such as one with a loop in it.
//
// A reduction, a window and a scatter all come to the same thing: a list of updates, each of which
// is combined into one position of the results. A while loop does them one by one.
#include "compiler/passes/lower_to_loops.h"

#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"
#include "ir/geometry.h"

static bool needs_loop(const mr_op *op) {
  if (!mr_op_is_plain(op) || mr_element_count(op->results[0]) == 0) return false;
  return !mr_region_is_scalar(op->regions[0]);
}

static mr_value *flatten(const mr_builder *builder, mr_value *value) {
  return mr_build_reshape(builder, value, MR_INTEGERS(mr_element_count(value)));
}

// `positions` has the shape of the updates, and is negative where one is dropped.
static void combine_in_loop(const mr_builder *builder, mr_op *op, mr_value *const *starts,
                            mr_value *const *updates, mr_value *positions) {
  int count = op->result_count;
  mr_value **targets = MR_NEW_ARRAY(builder->module->arena, mr_value *, 4 * count);
  mr_value **arguments = targets + count;
  mr_value **combined = targets + 3 * count;
  for (int i = 0; i < count; i++) {
    mr_value *start = mr_build_convert(builder, starts[i], op->results[i]->type->element);
    if (mr_rank(start) == 0) start = mr_build_filled(builder, start, mr_shape(op->results[i]));
    targets[i] = flatten(builder, start);
  }
  mr_builder body;
  mr_op *loop = mr_build_counted_loop(builder, mr_element_count(positions), count, targets, &body);
  mr_value *step = body.block->arguments.items[0];
  mr_value **carries = body.block->arguments.items + 1;
  mr_value *position = mr_build_slice_at(&body, flatten(&body, positions), 0, step);
  for (int i = 0; i < count; i++) {
    mr_value *update = mr_build_slice_at(&body, flatten(&body, updates[i]), 0, step);
    arguments[i] = mr_build_slice_at(&body, carries[i], 0, position);
    arguments[count + i] = mr_build_convert(&body, update, carries[i]->type->element);
  }
  // A dropped update must not reach the region, which might not end on it.
  mr_value *is_kept = mr_build_compare(&body, "GE", position, mr_build_like(&body, position, 0));
  mr_value *branch = mr_build_convert(&body, is_kept, MR_I32);
  const mr_type **types = MR_NEW_ARRAY(builder->module->arena, const mr_type *, count);
  for (int i = 0; i < count; i++) types[i] = arguments[i]->type;
  mr_op *choice = mr_build_op(&body, MR_OP_CASE, 1, &branch, count, types);
  mr_builder dropped = mr_builder_in_new_region(&body, choice, 0, NULL);
  mr_build_return(&dropped, count, arguments);
  mr_builder kept = mr_builder_in_new_region(&body, choice, 0, NULL);
  mr_build_inlined(&kept, op->regions[0], arguments, combined);
  mr_build_return(&kept, count, combined);
  for (int i = 0; i < count; i++) {
    targets[i] = mr_build_update_at(&body, carries[i], 0, position, choice->results[i]);
  }
  mr_finish_counted_loop(&body, targets);
  for (int i = 0; i < count; i++) {
    targets[i] = mr_build_reshape(builder, loop->results[i + 1], mr_shape(op->results[i]));
  }
  mr_op_replace(op, targets);
}

// The row-major position of each element of the result.
static mr_value *result_positions(const mr_builder *builder, const mr_op *op) {
  mr_value *flat = mr_build_iota(builder, MR_I64, MR_INTEGERS(mr_element_count(op->results[0])), 0);
  return mr_build_reshape(builder, flat, mr_shape(op->results[0]));
}

static mr_status lower_reduce(const mr_builder *builder, mr_op *op) {
  if (!needs_loop(op) || mr_element_count(op->operands[0]) == 0) return MR_OK;
  mr_integers shape = mr_shape(op->operands[0]);
  mr_axes kept =
      mr_other_axes(shape.count, mr_get_integers(op->attributes, "dimensions"), MR_NO_INTEGERS);
  mr_value *positions =
      mr_build_broadcast(builder, result_positions(builder, op), shape, mr_axes_list(&kept));
  combine_in_loop(builder, op, op->operands + op->result_count, op->operands, positions);
  return MR_OK;
}

// Splits an axis into the windows along it and the offsets in a window, which go last.
static mr_value *gather_windows(const mr_builder *builder, const mr_op *op, mr_value *value,
                                int axis) {
  mr_window_axis window = mr_op_window_axis(op, axis);
  mr_integers grid = MR_INTEGERS(mr_dimension(op->results[0], axis), window.size);
  mr_value *first = mr_build_with_integer(builder, MR_OP_MULTIPLY,
                                          mr_build_iota(builder, MR_I64, grid, 0), window.stride);
  mr_value *offset = mr_build_with_integer(
      builder, MR_OP_MULTIPLY, mr_build_iota(builder, MR_I64, grid, 1), window.window_dilation);
  mr_value *indices = mr_build_binary(builder, MR_OP_ADD, first, offset);
  mr_axes sizes = mr_axes_from(mr_shape(value));
  mr_axes shape = sizes;
  sizes.items[axis] = 1;
  shape.items[axis] = grid.items[0];
  mr_axes_add(&shape, window.size);
  mr_axes whole_axes = mr_other_axes(sizes.count, MR_INTEGERS(axis), MR_NO_INTEGERS);
  mr_indexing_layout layout = {.window = mr_axes_list(&whole_axes),
                               .collapsed = MR_INTEGERS(axis),
                               .index_map = MR_INTEGERS(axis),
                               .vector_axis = 2};
  return mr_build_gather(builder, value, indices, layout, mr_axes_list(&sizes),
                         mr_axes_list(&shape));
}

// The windows of `value`, with the result's axes first. Padding and holes are zero.
static mr_value *build_windows(const mr_builder *builder, const mr_op *op, mr_value *value) {
  int rank = mr_rank(value);
  int64_t low[MR_MAX_RANK];
  int64_t high[MR_MAX_RANK];
  int64_t interior[MR_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    mr_window_axis window = mr_op_window_axis(op, axis);
    low[axis] = window.low;
    high[axis] = window.high;
    interior[axis] = window.base_dilation - 1;
  }
  mr_value *zero = mr_build_integer(builder, value->type->element, MR_NO_INTEGERS, 0);
  value = mr_build_pad(builder, value, zero, low, high, interior);
  for (int axis = 0; axis < rank; axis++) value = gather_windows(builder, op, value, axis);
  return value;
}

// Whether no rank or size on the way to the windows can overflow.
static bool windows_fit(const mr_op *op) {
  const mr_value *input = op->operands[0];
  double bound = (double)mr_element_count(op->results[0]);
  for (int axis = 0; axis < mr_rank(input); axis++) {
    mr_window_axis window = mr_op_window_axis(op, axis);
    double padding = (double)mr_max(window.low, 0) + (double)mr_max(window.high, 0);
    bound *= (double)mr_dimension(input, axis) * (double)window.base_dilation + padding;
    bound *= (double)window.size;
  }
  return 2 * mr_rank(input) <= MR_MAX_RANK && bound <= 0x1p52;
}

// Padding takes no part, as in the engine's own windows.
static mr_status lower_window(const mr_builder *builder, mr_op *op) {
  if (!needs_loop(op) || !windows_fit(op)) return MR_OK;
  int count = op->result_count;
  mr_value **updates = MR_NEW_ARRAY(builder->module->arena, mr_value *, count);
  for (int i = 0; i < count; i++) updates[i] = build_windows(builder, op, op->operands[i]);
  mr_value *everywhere = mr_build_integer(builder, MR_BOOL, mr_shape(op->operands[0]), true);
  mr_axes leading = mr_other_axes(mr_rank(everywhere), MR_NO_INTEGERS, MR_NO_INTEGERS);
  mr_value *positions = mr_build_broadcast(builder, result_positions(builder, op),
                                           mr_shape(updates[0]), mr_axes_list(&leading));
  mr_value *is_element = build_windows(builder, op, everywhere);
  positions =
      mr_build_select(builder, is_element, positions, mr_build_like(builder, positions, -1));
  combine_in_loop(builder, op, op->operands + count, updates, positions);
  return MR_OK;
}

mr_value *mr_build_clamped_indices(const mr_builder *builder, const mr_op *op, mr_integers sizes) {
  mr_indexing_layout layout = mr_op_indexing_layout(op);
  mr_value *indices = op->operands[op->result_count];
  mr_element_type element = indices->type->element;
  mr_value *limits = mr_build_like(builder, indices, 0);
  for (int i = 0; i < layout.index_map.count; i++) {
    int64_t axis = layout.index_map.items[i];
    int64_t room = mr_dimension(op->operands[0], axis) - sizes.items[axis];
    mr_value *limit = mr_build_integer(builder, element, mr_shape(indices),
                                       mr_min(room, mr_integer_greatest(element)));
    if (i > 0) {
      mr_value *component =
          mr_build_iota(builder, MR_I32, mr_shape(indices), (int)layout.vector_axis);
      limit = mr_build_select(
          builder, mr_build_compare(builder, "EQ", component, mr_build_like(builder, component, i)),
          limit, limits);
    }
    limits = limit;
  }
  mr_value *raised = mr_build_with_integer(builder, MR_OP_MAXIMUM, indices, 0);
  return mr_build_binary(builder, MR_OP_MINIMUM, raised, limits);
}

// The gather that mirrors the scatter clamps the windows that the scatter drops.
mr_value *mr_build_scatter_targets(const mr_builder *builder, const mr_op *op, mr_value *table,
                                   mr_value *outside) {
  mr_indexing_layout layout = mr_op_indexing_layout(op);
  mr_axes sizes = mr_scatter_window(op);
  mr_value *indices = op->operands[op->result_count];
  mr_integers shape = mr_shape(op->operands[op->result_count + 1]);
  mr_value *fits = mr_build_compare(builder, "EQ", indices,
                                    mr_build_clamped_indices(builder, op, mr_axes_list(&sizes)));
  if (layout.vector_axis < mr_rank(indices)) {
    mr_value *holds = mr_build_integer(builder, MR_BOOL, MR_NO_INTEGERS, true);
    fits = mr_build_reduce(builder, MR_OP_AND, fits, holds, MR_INTEGERS(layout.vector_axis));
  }
  mr_axes batch = mr_other_axes(shape.count, layout.window, MR_NO_INTEGERS);
  return mr_build_select(
      builder, mr_build_broadcast(builder, fits, shape, mr_axes_list(&batch)),
      mr_build_gather(builder, table, indices, layout, mr_axes_list(&sizes), shape),
      mr_build_filled(builder, outside, shape));
}

void mr_lower_scatter_to_loop(const mr_builder *builder, mr_op *op) {
  mr_value *dropped = mr_build_integer(builder, MR_I64, MR_NO_INTEGERS, -1);
  mr_value *positions =
      mr_build_scatter_targets(builder, op, result_positions(builder, op), dropped);
  combine_in_loop(builder, op, op->operands, op->operands + op->result_count + 1, positions);
}

static mr_status lower_scatter(const mr_builder *builder, mr_op *op) {
  const mr_value *updates = op->operands[op->result_count + 1];
  if (needs_loop(op) && mr_element_count(updates) > 0) mr_lower_scatter_to_loop(builder, op);
  return MR_OK;
}

static const mr_rule rules[] = {
    {"reduce", MR_OP_REDUCE, lower_reduce},
    {"window", MR_OP_REDUCE_WINDOW, lower_window},
    {"scatter", MR_OP_SCATTER, lower_scatter},
};

mr_status mr_lower_to_loops(mr_module *module) {
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
