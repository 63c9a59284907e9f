// Derivatives of gathers, scatters and sorts.
#include "compiler/autodiff/indexing.h"

#include "compiler/autodiff/expand.h"
#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/grow.h"
#include "compiler/autodiff/rules.h"
#include "compiler/passes/lower_to_loops.h"
#include "compiler/passes/match.h"

static mr_value *scatter_add(const mr_builder *builder, mr_value *table, mr_value *indices,
                             mr_value *updates, mr_indexing_layout layout) {
  mr_arena *arena = builder->module->arena;
  mr_field fields[] = {
      {"update_window_dims", mr_integers_attribute(arena, layout.window)},
      {"inserted_window_dims", mr_integers_attribute(arena, layout.collapsed)},
      {"input_batching_dims", mr_integers_attribute(arena, layout.operand_batch)},
      {"scatter_indices_batching_dims", mr_integers_attribute(arena, layout.indices_batch)},
      {"scatter_dims_to_operand_dims", mr_integers_attribute(arena, layout.index_map)},
      {"index_vector_dim", mr_integer_attribute(arena, MR_I64, layout.vector_axis)},
  };
  mr_value *sum =
      mr_build_value(builder, MR_OP_SCATTER, 3, (mr_value *[]){table, indices, updates},
                     table->type, "scatter_dimension_numbers",
                     mr_struct_attribute(arena, "stablehlo.scatter", MR_COUNT_OF(fields), fields));
  mr_build_combiner(builder, sum->producer, MR_OP_ADD, table->type->element);
  return sum;
}

// It adds in place. A scatter drops the indices that a gather clamps.
static mr_status reverse_gather(const mr_derivation *at) {
  const mr_op *op = at->op;
  mr_value *indices =
      mr_build_clamped_indices(at->builder, op, mr_get_integers(op->attributes, "slice_sizes"));
  mr_value *table = mr_derivative_or_zeros(at->sweep, at->builder, op->operands[0]);
  mr_set_derivative(
      at->sweep, op->operands[0],
      scatter_add(at->builder, table, indices, at->given[0], mr_op_indexing_layout(op)));
  return MR_OK;
}

static mr_value *read_targets(const mr_builder *builder, const mr_op *op, mr_value *table) {
  return mr_build_scatter_targets(builder, op, table, scalar_zero(builder, table));
}

static bool scatters_extremes(const mr_op *op) {
  mr_opcode combiner = mr_match_combiner(op->regions[0]);
  return combiner == MR_OP_MAXIMUM || combiner == MR_OP_MINIMUM;
}

// The updates and the old element that tie for an extreme share it equally.
static mr_status forward_scatter(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  const mr_op *op = at->op;
  if (!mr_has_own_derivative(op)) return mr_refuse_derivative(op, " with this region");
  if (!scatters_extremes(op)) return mr_forward_linear(at);
  mr_indexing_layout layout = mr_op_indexing_layout(op);
  mr_value *result = op->results[0];
  mr_value *extremes[] = {result, read_targets(builder, op, result)};
  mr_value *counts[2];
  mr_value *shares[2];
  for (int i = 0; i < 2; i++) {
    mr_value *wins = mr_build_compare(
        builder, "EQ", convert_like(builder, op->operands[2 * i], result), extremes[i]);
    counts[i] = convert_like(builder, wins, result);
    shares[i] =
        only_where(builder, wins, convert_like(builder, mr_full_tangent(at, 2 * i), result));
  }
  mr_value *indices = op->operands[1];
  at->made[0] = divide(builder, scatter_add(builder, shares[0], indices, shares[1], layout),
                       scatter_add(builder, counts[0], indices, counts[1], layout));
  return MR_OK;
}

// The scatter of `op`, writing `updates` of any element type over `table`.
static mr_value *overwrite(const mr_builder *builder, const mr_op *op, mr_value *table,
                           mr_value *updates) {
  mr_op *copy = mr_build_op(builder, MR_OP_SCATTER, 3,
                            (mr_value *[]){table, op->operands[1], updates}, 1, &table->type);
  copy->attributes = op->attributes;
  const mr_type *scalar = mr_type_with_shape(builder->module->arena, table->type, MR_NO_INTEGERS);
  mr_builder region =
      mr_builder_in_new_region(builder, copy, 2, (const mr_type *[]){scalar, scalar});
  mr_build_return(&region, 1, &region.block->arguments.items[1]);
  return copy->results[0];
}

// Which of the updates that meet is left, as the same scatter of their numbers shows.
static mr_value *find_survivors(const mr_builder *builder, const mr_op *op) {
  const mr_value *updates = op->operands[2];
  int64_t count = mr_element_count(updates);
  mr_element_type element = count < INT32_MAX ? MR_I32 : MR_I64;
  mr_value *numbers = offset(builder, mr_build_iota(builder, element, MR_INTEGERS(count), 0), 1);
  numbers = mr_build_reshape(builder, numbers, mr_shape(updates));
  mr_value *table = mr_build_integer(builder, element, mr_shape(op->results[0]), 0);
  mr_value *left = read_targets(builder, op, overwrite(builder, op, table, numbers));
  return mr_build_compare(builder, "EQ", left, numbers);
}

static mr_status reverse_scatter(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  const mr_op *op = at->op;
  if (!mr_has_own_derivative(op) || scatters_extremes(op))
    return mr_reverse_by_transposing(at, forward_scatter);
  mr_value *cotangent = at->given[0];
  bool overwrites = mr_scatter_overwrites(op);
  if (mr_wants(at, 2)) {
    mr_value *landed = read_targets(builder, op, cotangent);
    if (mr_match_combiner(op->regions[0]) == MR_OP_SUBTRACT) landed = negate(builder, landed);
    if (overwrites && !mr_get_integer(op->attributes, "unique_indices", false)) {
      landed = only_where(builder, find_survivors(builder, op), landed);
    }
    mr_contribute(at, 2, landed);
  }
  if (overwrites) {
    mr_value *zeros =
        mr_build_real(builder, cotangent->type->element, mr_shape(op->operands[2]), 0);
    cotangent = overwrite(builder, op, cotangent, zeros);
  }
  mr_contribute(at, 0, cotangent);
  return MR_OK;
}

mr_value *mr_build_take_along(const mr_builder *builder, mr_value *value, mr_value *indices,
                              int axis) {
  int leading = mr_rank(indices);
  mr_axes batch = mr_other_axes(leading, MR_INTEGERS(axis), MR_NO_INTEGERS);
  mr_axes window = mr_other_axes(mr_rank(value), MR_INTEGERS(axis), mr_axes_list(&batch));
  mr_axes sizes = mr_axes_from(mr_shape(value));
  mr_axes shape = sizes;
  for (int i = 0; i < leading; i++) sizes.items[i] = 1;
  shape.items[axis] = mr_dimension(indices, axis);
  mr_indexing_layout layout = {mr_axes_list(&window), MR_INTEGERS(axis), mr_axes_list(&batch),
                               mr_axes_list(&batch),  MR_INTEGERS(axis), leading};
  return mr_build_gather(builder, value, indices, layout, mr_axes_list(&sizes),
                         mr_axes_list(&shape));
}

// The sort itself takes along the places that its elements came from.
static mr_status forward_sort(const mr_derivation *at) {
  mr_module *module = at->builder->module;
  mr_op *op = at->op;
  int count = op->result_count;
  mr_integers shape = mr_shape(op->operands[0]);
  int axis = (int)mr_get_integer(op->attributes, "dimension", -1);
  if (axis < 0) axis += shape.count;
  mr_builder before = mr_builder_before(module, op);
  mr_value *places =
      mr_build_iota(&before, shape.items[axis] <= INT32_MAX ? MR_I32 : MR_I64, shape, axis);
  mr_append_operand(module, op, places);
  const mr_type *scalar = mr_type_with_shape(module->arena, places->type, MR_NO_INTEGERS);
  for (int side = 0; side < 2; side++) mr_block_add_argument(module, op->regions[0], scalar);
  mr_value *order = mr_append_result(module, op, places->type);
  for (int i = 0; i < count; i++) {
    if (at->given[i]) at->made[i] = mr_build_take_along(at->builder, at->given[i], order, axis);
  }
  return MR_OK;
}

static mr_status forward_top_k(const mr_derivation *at) {
  mr_value *places = at->op->results[1];
  at->made[0] = mr_build_take_along(at->builder, at->given[0], places, mr_rank(places) - 1);
  return MR_OK;
}

const mr_op_derivative mr_indexing_derivatives[] = {
    {MR_OP_GATHER, mr_forward_linear, reverse_gather},
    {MR_OP_SCATTER, forward_scatter, reverse_scatter},
    {MR_OP_SORT, forward_sort},
    {MR_OP_TOP_K, forward_top_k},
    {0},
};
