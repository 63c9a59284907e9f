// The shards of ops that take their positions from data.
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/spmd/partition/local_op.h"

void mr_partition_dynamic_slice(mr_local_op *op) {
  mr_set_local_integers(op, "slice_sizes", mr_local_result_type(op, 0)->shape);
  mr_build_local_op(op);
}

// To i64, where the largest unsigned indices stay large.
static mr_value *widen(const mr_builder *ops, mr_value *indices) {
  if (indices->type->element == MR_U64) {
    indices = mr_build_with_integer(ops, MR_OP_MINIMUM, indices, INT64_MAX);
  }
  return mr_build_convert(ops, indices, MR_I64);
}

static mr_value *build_clamped(const mr_builder *ops, mr_value *index, int64_t greatest) {
  index = mr_build_with_integer(ops, MR_OP_MAXIMUM, index, 0);
  return mr_build_with_integer(ops, MR_OP_MINIMUM, index, greatest);
}

static mr_value *build_tile_start(const mr_local_op *op, int operand, int64_t axis) {
  mr_split split = mr_operand_split(op, operand, axis);
  int64_t size = mr_dimension(op->operands[operand], axis);
  return mr_build_tile_entry(op->builder, split, mr_tile_steps(op->builder, split, 0, size));
}

// Where each device writes along an axis that the update only partly covers. It writes a window of
// fixed width, of which the part that the update misses keeps its old elements.
typedef struct update_window {
  mr_value *start;         // In the shard.
  mr_value *update_start;  // The same place, in the update.
} update_window;

static update_window align_fixed_update(mr_local_op *op, int axis, int64_t width) {
  const mr_spmd_builder *builder = op->builder;
  mr_halo halo = mr_operand_halo(op, 1, axis, mr_result_split(op, axis));
  int64_t room = mr_dimension(op->whole->operands[0], axis) - halo.size;
  int64_t start = mr_dense_index(mr_match_constant(op->whole->operands[2 + axis]), 0);
  start = mr_max(0, mr_min(start, room));
  int64_t size = mr_dimension(op->operands[0], axis);
  int64_t *starts = mr_tile_table(builder, halo.split);
  int64_t *update_starts = mr_tile_table(builder, halo.split);
  for (int tile = 0; tile < mr_tile_count(builder->grid, halo.split); tile++) {
    starts[tile] = mr_max(0, mr_min(start - tile * size, size - width));
    update_starts[tile] = tile * size + starts[tile] - start;
  }
  halo.starts = update_starts;
  halo.length = width;
  mr_exchange_halo(op, 1, &halo);
  return (update_window){mr_build_tile_entry(builder, halo.split, starts),
                         mr_build_tile_entry(builder, halo.split, update_starts)};
}

static update_window align_moving_update(mr_local_op *op, int axis, int64_t width) {
  const mr_builder *ops = &op->builder->ops;
  int64_t room = mr_dimension(op->whole->operands[0], axis) - mr_dimension(op->operands[1], axis);
  mr_value *start = build_clamped(ops, widen(ops, op->operands[2 + axis]), room);
  start = mr_build_binary(ops, MR_OP_SUBTRACT, start, build_tile_start(op, 0, axis));
  update_window window;
  window.start = build_clamped(ops, start, mr_dimension(op->operands[0], axis) - width);
  window.update_start = mr_build_binary(ops, MR_OP_SUBTRACT, window.start, start);
  mr_value *padded = mr_build_pad_axis(op->builder, op->operands[1], axis, width, width, 0, NULL);
  op->operands[1] =
      mr_build_run(op->builder, padded, axis,
                   mr_build_with_integer(ops, MR_OP_ADD, window.update_start, width), width);
  return window;
}

void mr_partition_dynamic_update_slice(mr_local_op *op) {
  const mr_builder *ops = &op->builder->ops;
  mr_value *target = op->operands[0];
  mr_value *starts[MR_MAX_RANK];
  mr_value *update_starts[MR_MAX_RANK] = {0};
  for (int axis = 0; axis < mr_rank(target); axis++) {
    int64_t size = mr_dimension(op->whole->operands[1], axis);
    starts[axis] = widen(ops, op->operands[2 + axis]);
    if (!mr_result_split(op, axis).count || size == mr_dimension(op->whole->operands[0], axis))
      continue;
    int64_t width = mr_min(size, mr_dimension(target, axis));
    update_window window = mr_match_constant(op->whole->operands[2 + axis])
                               ? align_fixed_update(op, axis, width)
                               : align_moving_update(op, axis, width);
    starts[axis] = window.start;
    update_starts[axis] = window.update_start;
  }
  mr_value *update = op->operands[1];
  mr_value *old = mr_build_dynamic_slice(ops, target, starts, mr_shape(update).items);
  for (int axis = 0; axis < mr_rank(target); axis++) {
    if (!update_starts[axis]) continue;
    mr_value *first = mr_build_unary(ops, MR_OP_NEGATE, update_starts[axis]);
    mr_value *limit =
        mr_build_with_integer(ops, MR_OP_ADD, first, mr_dimension(op->whole->operands[1], axis));
    mr_value *is_new = mr_build_between(op->builder, mr_shape(update), axis, first, limit);
    update = mr_build_select(ops, is_new, update, old);
  }
  op->results[0] = mr_build_dynamic_update_slice(ops, target, update, starts);
}

static bool splits_indexed_axis(const mr_local_op *op, mr_integers index_map) {
  for (int i = 0; i < index_map.count; i++) {
    if (mr_operand_split(op, 0, index_map.items[i]).count) return true;
  }
  return false;
}

// A tensor like `indices` that has `components` in every index vector.
static mr_value *build_index_vectors(const mr_local_op *op, const mr_value *indices,
                                     mr_value *const *components) {
  const mr_builder *ops = &op->builder->ops;
  mr_indexing_layout layout = mr_op_indexing_layout(op->whole);
  if (layout.index_map.count == 1) return mr_build_filled(ops, components[0], mr_shape(indices));
  mr_value *parts[MR_MAX_RANK];
  for (int i = 0; i < layout.index_map.count; i++) {
    parts[i] = mr_build_reshape(ops, components[i], MR_INTEGERS(1));
  }
  mr_value *vector = mr_build_concatenate(ops, layout.index_map.count, parts, 0);
  return mr_build_broadcast(ops, vector, mr_shape(indices), MR_INTEGERS(layout.vector_axis));
}

// From indices into the whole operand to indices into this device's shard.
static mr_value *build_local_indices(const mr_local_op *op, mr_value *indices) {
  mr_integers index_map = mr_op_indexing_layout(op->whole).index_map;
  mr_value *starts[MR_MAX_RANK] = {0};
  for (int i = 0; i < index_map.count; i++) starts[i] = build_tile_start(op, 0, index_map.items[i]);
  return mr_build_binary(&op->builder->ops, MR_OP_SUBTRACT, indices,
                         build_index_vectors(op, indices, starts));
}

// Clamps the indices as a gather from `operand` would.
static mr_value *clamp_indices(const mr_local_op *op, mr_value *indices, const mr_value *operand) {
  const mr_builder *ops = &op->builder->ops;
  mr_integers index_map = mr_op_indexing_layout(op->whole).index_map;
  mr_integers sizes = mr_get_integers(op->whole->attributes, "slice_sizes");
  mr_value *rooms[MR_MAX_RANK] = {0};
  for (int i = 0; i < index_map.count; i++) {
    int64_t axis = index_map.items[i];
    rooms[i] = mr_build_index(op->builder, mr_dimension(operand, axis) - sizes.items[axis]);
  }
  return mr_build_binary(ops, MR_OP_MINIMUM, mr_build_with_integer(ops, MR_OP_MAXIMUM, indices, 0),
                         build_index_vectors(op, indices, rooms));
}

// For each element of a gather's result, whether this device has it.
static mr_value *build_is_here(const mr_local_op *op) {
  const mr_builder *ops = &op->builder->ops;
  mr_indexing_layout layout = mr_op_indexing_layout(op->whole);
  mr_value *indices = op->operands[1];
  mr_value *is_here =
      mr_build_compare(ops, "EQ", indices, clamp_indices(op, indices, op->operands[0]));
  if (layout.vector_axis < mr_rank(indices)) {
    is_here =
        mr_build_reduce(ops, MR_OP_AND, is_here, mr_build_identity(op->builder, MR_OP_AND, MR_BOOL),
                        MR_INTEGERS(layout.vector_axis));
  }
  mr_integers shape = mr_shape(op->results[0]);
  mr_axes outer = mr_other_axes(shape.count, layout.window, MR_NO_INTEGERS);
  return mr_build_broadcast(ops, is_here, shape, mr_axes_list(&outer));
}

// Shifted indices, and those in padding, break these promises.
static void drop_promises(mr_local_op *op) {
  op->attributes = mr_attribute_with(op->arena, op->attributes, "indices_are_sorted", NULL);
  op->attributes = mr_attribute_with(op->arena, op->attributes, "unique_indices", NULL);
}

void mr_partition_gather(mr_local_op *op) {
  const mr_builder *ops = &op->builder->ops;
  mr_axes sizes = mr_axes_from(mr_get_integers(op->attributes, "slice_sizes"));
  for (int axis = 0; axis < sizes.count; axis++) {
    sizes.items[axis] = mr_min(sizes.items[axis], mr_dimension(op->operands[0], axis));
  }
  mr_set_local_integers(op, "slice_sizes", mr_axes_list(&sizes));
  drop_promises(op);
  if (op->plan.reduced) {
    mr_value *indices = clamp_indices(op, widen(ops, op->operands[1]), op->whole->operands[0]);
    op->operands[1] = build_local_indices(op, indices);
  }
  mr_build_local_op(op);
  if (!op->plan.reduced) return;
  mr_value *found = op->results[0];
  mr_value *nothing = mr_build_identity(op->builder, op->plan.rule->combiner, found->type->element);
  op->results[0] = mr_build_select(ops, build_is_here(op), found,
                                   mr_build_filled(ops, nothing, mr_shape(found)));
}

// An update for another tile falls outside this one, and is dropped as any such update is.
void mr_partition_scatter(mr_local_op *op) {
  int count = op->whole->result_count;
  drop_promises(op);
  if (splits_indexed_axis(op, mr_op_indexing_layout(op->whole).index_map)) {
    op->operands[count] = build_local_indices(op, widen(&op->builder->ops, op->operands[count]));
  }
  if (op->plan.reduced) {
    mr_opcode combiner = op->plan.rule->combiner;
    mr_element_type element = op->operands[0]->type->element;
    mr_fill_reduced_padding(op, 2, mr_build_identity(op->builder, combiner, element));
    op->operands[0] =
        mr_build_counted_once(op->builder, op->operands[0], op->plan.reduced, combiner);
  }
  mr_build_local_op(op);
}
