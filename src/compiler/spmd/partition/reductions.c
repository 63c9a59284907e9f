// The shards of reductions, products and sliding windows.
#include "compiler/passes/build.h"
#include "compiler/spmd/op_rules.h"
#include "compiler/spmd/partition/local_op.h"

// With no collective for the combiner, every device gathers the partial results and reduces those.
// They keep the order of the axes, which a combiner that does not commute relies on.
static void reduce_partial_results(mr_local_op *op) {
  mr_integers reduced = mr_get_integers(op->attributes, "dimensions");
  mr_split group = {0};
  for (int axis = 0; axis < mr_rank(op->operands[0]); axis++) {
    if (mr_integers_contain(reduced, axis))
      group = mr_split_join(group, mr_operand_split(op, 0, axis));
  }
  for (int i = 0; i < op->whole->result_count; i++) {
    mr_axes shape = mr_axes_from(MR_INTEGERS(1));
    for (int axis = 0; axis < mr_rank(op->results[i]); axis++) {
      mr_axes_add(&shape, mr_dimension(op->results[i], axis));
    }
    mr_value *partial = mr_build_reshape(&op->builder->ops, op->results[i], mr_axes_list(&shape));
    op->operands[i] = mr_build_all_gather(op->builder, partial, group, 0);
    op->plan.tilings[op->whole->operand_count + i].unreduced = 0;
  }
  mr_set_local_integers(op, "dimensions", MR_INTEGERS(0));
  mr_build_local_op(op);
}

void mr_partition_reduce(mr_local_op *op) {
  int count = op->whole->result_count;
  mr_opcode combiner = op->plan.rule->combiner;
  if (op->plan.reduced && combiner != MR_OP_UNKNOWN) {
    mr_element_type element = op->operands[0]->type->element;
    mr_fill_reduced_padding(op, 0, mr_build_identity(op->builder, combiner, element));
    op->operands[1] =
        mr_build_counted_once(op->builder, op->operands[1], op->plan.reduced, combiner);
  }
  bool needs_second_pass = op->plan.reduced && combiner == MR_OP_UNKNOWN;
  for (int i = 0; needs_second_pass && i < count; i++) {
    mr_fill_reduced_padding(op, i, op->operands[count + i]);
  }
  mr_build_local_op(op);
  if (needs_second_pass) reduce_partial_results(op);
}

static mr_value *build_zero(const mr_local_op *op, int operand) {
  return mr_build_integer(&op->builder->ops, op->operands[operand]->type->element, MR_NO_INTEGERS,
                          0);
}

// Both sides are cleared, since padding may hold a NaN.
void mr_partition_dot(mr_local_op *op) {
  for (int i = 0; op->plan.reduced && i < 2; i++) mr_fill_reduced_padding(op, i, build_zero(op, i));
  mr_build_local_op(op);
}

// The padding and dilation of the input that are left for the local op to do.
typedef struct local_windows {
  int64_t *padding;
  mr_axes dilations;
} local_windows;

static local_windows start_windows(const mr_local_op *op, int count) {
  local_windows windows = {MR_NEW_ARRAY(op->arena, int64_t, 2 * count)};
  for (int i = 0; i < count; i++) {
    mr_window_axis window = mr_op_window_axis(op->whole, i);
    windows.padding[2 * i] = window.low;
    windows.padding[2 * i + 1] = window.high;
    mr_axes_add(&windows.dilations, window.base_dilation);
  }
  return windows;
}

static void clear_window_axis(local_windows *windows, int axis) {
  windows->padding[2 * axis] = windows->padding[2 * axis + 1] = 0;
  windows->dilations.items[axis] = 1;
}

static void set_windows(mr_local_op *op, const local_windows *windows, const char *dilations_name) {
  const mr_type *type = mr_tensor_type(op->arena, MR_I64, MR_INTEGERS(windows->dilations.count, 2));
  op->attributes = mr_attribute_with(op->arena, op->attributes, "padding",
                                     mr_dense_attribute(op->arena, type, windows->padding));
  mr_set_local_integers(op, dilations_name, mr_axes_list(&windows->dilations));
}

// Brings in all that `count` windows cover, for tiles whose first windows lie `step` apart.
static void exchange_windows(mr_local_op *op, int operand, mr_halo halo, mr_window_axis window,
                             int64_t count, int64_t step) {
  halo.starts = mr_tile_steps(op->builder, halo.split, -window.low, step);
  halo.length = (count - 1) * window.stride + (window.size - 1) * window.window_dilation + 1;
  halo.gap = window.base_dilation - 1;
  mr_exchange_halo(op, operand, &halo);
}

void mr_partition_reduce_window(mr_local_op *op) {
  int count = op->whole->result_count;
  mr_integers shape = mr_local_result_type(op, 0)->shape;
  local_windows windows = start_windows(op, shape.count);
  for (int i = 0; i < op->plan.rule->tensors[0].count; i++) {
    mr_factor_place place = op->plan.rule->tensors[0].items[i];
    mr_split split = op->plan.splits[place.factor];
    if (!split.count || !op->plan.rule->factors.items[place.factor].traits) continue;
    mr_window_axis window = mr_op_window_axis(op->whole, place.axis);
    int64_t size = shape.items[place.axis];
    for (int input = 0; input < count; input++) {
      mr_halo halo = mr_operand_halo(op, input, place.axis, split);
      halo.fill = op->operands[count + input];
      exchange_windows(op, input, halo, window, size, size * window.stride);
    }
    clear_window_axis(&windows, place.axis);
  }
  set_windows(op, &windows, "base_dilations");
  mr_build_local_op(op);
}

static void divide_groups(mr_local_op *op, const char *name, mr_split split) {
  int64_t groups = mr_get_integer(op->attributes, name, 1);
  if (groups == 1) return;
  groups /= mr_tile_count(op->builder->grid, split);
  op->attributes = mr_attribute_with(op->arena, op->attributes, name,
                                     mr_integer_attribute(op->arena, MR_I64, groups));
}

void mr_partition_convolution(mr_local_op *op) {
  mr_convolution_layout layout = mr_op_convolution_layout(op->whole);
  mr_integers shape = mr_local_result_type(op, 0)->shape;
  local_windows windows = start_windows(op, layout.input_spatial.count);
  for (int i = 0; i < layout.input_spatial.count; i++) {
    bool contracts = mr_convolution_contracts(op->whole, i);
    int64_t kernel_axis = layout.kernel_spatial.items[i];
    int64_t result_axis = layout.output_spatial.items[i];
    mr_split split =
        contracts ? mr_operand_split(op, 1, kernel_axis) : mr_result_split(op, result_axis);
    if (split.count == 0) continue;
    mr_window_axis window = mr_op_window_axis(op->whole, i);
    window.size = mr_dimension(op->operands[1], kernel_axis);
    int64_t count = shape.items[result_axis];
    mr_halo halo = mr_operand_halo(op, 0, (int)layout.input_spatial.items[i], split);
    halo.fill = build_zero(op, 0);
    exchange_windows(op, 0, halo, window, count,
                     contracts ? window.size * window.window_dilation : count * window.stride);
    clear_window_axis(&windows, i);
  }
  if (layout.input_spatial.count) set_windows(op, &windows, "lhs_dilation");
  divide_groups(op, "feature_group_count", mr_result_split(op, layout.output_feature));
  divide_groups(op, "batch_group_count", mr_result_split(op, layout.output_feature));
  mr_partition_dot(op);
}
