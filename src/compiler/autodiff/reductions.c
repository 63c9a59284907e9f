// Derivatives of sums and extremes, over axes and over windows. expand.c spells out the others.
#include "compiler/autodiff/expand.h"
#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/rules.h"
#include "compiler/autodiff/windows.h"
#include "compiler/passes/lower_windows.h"
#include "compiler/passes/match.h"

static bool is_sum(const mr_op *op) {
  return mr_match_combiner(op->regions[0]) == MR_OP_ADD;
}

// Repeats a reduction's result along the axes that it lost.
static mr_value *spread(const mr_derivation *at, mr_value *reduced) {
  const mr_value *operand = at->op->operands[0];
  mr_integers axes = mr_get_integers(at->op->attributes, "dimensions");
  mr_axes kept = mr_other_axes(mr_rank(operand), axes, MR_NO_INTEGERS);
  return mr_build_broadcast(at->builder, reduced, mr_shape(operand), mr_axes_list(&kept));
}

// The elements that tie for the extreme share it equally.
static mr_status forward_reduce(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  const mr_op *op = at->op;
  if (!mr_has_own_derivative(op)) return mr_refuse_derivative(op, " with this region");
  if (is_sum(op)) return mr_forward_linear(at);
  mr_integers axes = mr_get_integers(op->attributes, "dimensions");
  mr_value *result = op->results[0];
  mr_value *operand = convert_like(builder, op->operands[0], result);
  mr_value *wins = mr_build_compare(builder, "EQ", operand, spread(at, result));
  mr_value *count = sum_over(builder, convert_like(builder, wins, result), axes);
  mr_value *won = only_where(builder, wins, convert_like(builder, at->given[0], result));
  at->made[0] = divide(builder, sum_over(builder, won, axes), count);
  return MR_OK;
}

static mr_status reverse_reduce(const mr_derivation *at) {
  if (!is_sum(at->op)) return mr_reverse_by_transposing(at, forward_reduce);
  mr_contribute(at, 0, spread(at, at->given[0]));
  if (mr_wants(at, 1)) mr_contribute(at, 1, sum_all(at->builder, at->given[0]));
  return MR_OK;
}

// In a window, the first of the elements that tie takes all.
static mr_value *find_extremes(const mr_builder *builder, const mr_op *op) {
  mr_module *module = builder->module;
  const mr_type *scalar = mr_type_with_shape(module->arena, op->operands[0]->type, MR_NO_INTEGERS);
  mr_builder select = {module, mr_block_create(module), NULL, op->location};
  mr_value *earlier = mr_block_add_argument(module, select.block, scalar);
  mr_value *later = mr_block_add_argument(module, select.block, scalar);
  const char *direction = mr_match_combiner(op->regions[0]) == MR_OP_MAXIMUM ? "GE" : "LE";
  mr_value *keeps = mr_build_compare(&select, direction, earlier, later);
  mr_build_return(&select, 1, &keeps);
  return mr_build_selected_positions(builder, op, select.block);
}

static mr_status forward_window(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  const mr_op *op = at->op;
  if (!mr_has_own_derivative(op)) return mr_refuse_derivative(op, " with this region");
  if (is_sum(op)) return mr_forward_linear(at);
  mr_value *positions = find_extremes(builder, op);
  mr_value *flat =
      mr_build_reshape(builder, at->given[0], MR_INTEGERS(mr_element_count(op->operands[0])));
  mr_indexing_layout layout = {
      .collapsed = MR_INTEGERS(0), .index_map = MR_INTEGERS(0), .vector_axis = mr_rank(positions)};
  mr_value *chosen =
      mr_build_gather(builder, flat, positions, layout, MR_INTEGERS(1), mr_shape(positions));
  chosen = only_where(builder, compare_to(builder, positions, "GE", 0), chosen);
  at->made[0] = convert_like(builder, chosen, op->results[0]);
  return MR_OK;
}

// Holes and cuts are made by a pad. The rest stays the window's, so a prefix sum is still one.
static mr_status reverse_window(const mr_derivation *at) {
  const mr_builder *builder = at->builder;
  const mr_op *op = at->op;
  if (!is_sum(op)) return mr_reverse_by_transposing(at, forward_window);
  if (mr_wants(at, 1)) mr_contribute(at, 1, sum_all(builder, at->given[0]));
  if (!mr_wants(at, 0)) return MR_OK;
  mr_integers shape = mr_shape(op->operands[0]);
  mr_window_axis windows[MR_MAX_RANK];
  int64_t low[MR_MAX_RANK];
  int64_t high[MR_MAX_RANK];
  int64_t interior[MR_MAX_RANK];
  for (int axis = 0; axis < shape.count; axis++) {
    mr_window_axis *window = &windows[axis];
    *window = mr_transposed_window(mr_op_window_axis(op, axis), shape.items[axis],
                                   mr_dimension(op->results[0], axis));
    bool needs_pad = window->low < 0 || window->high < 0 || window->base_dilation > 1;
    low[axis] = needs_pad ? window->low : 0;
    high[axis] = needs_pad ? window->high : 0;
    interior[axis] = window->base_dilation - 1;
    window->low -= low[axis];
    window->high -= high[axis];
    window->base_dilation = 1;
  }
  mr_value *zero = scalar_zero(builder, at->given[0]);
  mr_value *operands[] = {mr_build_pad(builder, at->given[0], zero, low, high, interior), zero};
  const mr_type *type = mr_type_with_shape(builder->module->arena, zero->type, shape);
  mr_op *sum = mr_build_op(builder, MR_OP_REDUCE_WINDOW, 2, operands, 1, &type);
  mr_set_windows(builder, sum, shape.count, windows);
  mr_build_combiner(builder, sum, MR_OP_ADD, type->element);
  mr_contribute(at, 0, sum->results[0]);
  return MR_OK;
}

const mr_op_derivative mr_reduction_derivatives[] = {
    {MR_OP_REDUCE, forward_reduce, reverse_reduce},
    {MR_OP_REDUCE_WINDOW, forward_window, reverse_window},
    {0},
};
