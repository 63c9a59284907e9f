// The shards of ops that make or move elements by their position.
#include "compiler/passes/build.h"
#include "compiler/spmd/partition/local_op.h"

void mr_partition_constant(mr_local_op *op) {
  const void *element = mr_dense_element(mr_value_constant(op->whole->results[0]), 0);
  const mr_attribute *splat = mr_splat_attribute(op->arena, mr_local_result_type(op, 0), element);
  op->results[0] = mr_build_constant(&op->builder->ops, splat);
}

void mr_partition_iota(mr_local_op *op) {
  const mr_builder *ops = &op->builder->ops;
  int axis = (int)mr_get_integer(op->attributes, "iota_dimension", 0);
  mr_split split = mr_result_split(op, axis);
  if (split.count == 0) {
    mr_build_local_op(op);
    return;
  }
  const mr_type *type = mr_local_result_type(op, 0);
  bool is_short = mr_dimension(op->whole->results[0], axis) < INT32_MAX - MR_MAX_PARTITIONS;
  mr_element_type index = is_short ? MR_I32 : MR_I64;
  const int64_t *starts = mr_tile_steps(op->builder, split, 0, type->shape.items[axis]);
  mr_value *start = mr_build_convert(ops, mr_build_tile_entry(op->builder, split, starts), index);
  mr_value *indices = mr_build_binary(ops, MR_OP_ADD, mr_build_iota(ops, index, type->shape, axis),
                                      mr_build_filled(ops, start, type->shape));
  op->results[0] = mr_build_convert(ops, indices, type->element);
}

static bool is_moved(const mr_local_op *op, int axis) {
  bool moves = op->plan.rule->factors.items[axis].traits & MR_FACTOR_MOVED;
  return moves && mr_result_split(op, axis).count;
}

// Cutting the other axes first spares traffic. But where that spares little, exchanging first lets
// the slices of a stencil share their halos.
static void slice_whole_axes(mr_local_op *op, mr_axes *starts, mr_axes *limits, mr_axes *strides) {
  mr_value *shard = op->operands[0];
  mr_axes kept_starts = *starts;
  mr_axes kept_limits = mr_axes_from(mr_shape(shard));
  mr_axes kept_strides = *strides;
  for (int axis = 0; axis < mr_rank(shard); axis++) {
    int64_t kept = mr_dimension(op->whole->results[0], axis);
    if (mr_result_split(op, axis).count || kept * 16 > mr_dimension(shard, axis) * 15) {
      kept_starts.items[axis] = 0;
      kept_strides.items[axis] = 1;
      continue;
    }
    kept_limits.items[axis] = limits->items[axis];
    starts->items[axis] = 0;
    limits->items[axis] = kept;
    strides->items[axis] = 1;
  }
  op->operands[0] = mr_build_slice(&op->builder->ops, shard, kept_starts.items, kept_limits.items,
                                   kept_strides.items);
}

void mr_partition_slice(mr_local_op *op) {
  mr_axes starts = mr_axes_from(mr_get_integers(op->attributes, "start_indices"));
  mr_axes limits = mr_axes_from(mr_get_integers(op->attributes, "limit_indices"));
  mr_axes strides = mr_axes_from(mr_get_integers(op->attributes, "strides"));
  slice_whole_axes(op, &starts, &limits, &strides);
  mr_integers shape = mr_local_result_type(op, 0)->shape;
  for (int axis = 0; axis < shape.count; axis++) {
    mr_split split = mr_result_split(op, axis);
    if (split.count == 0) continue;
    if (is_moved(op, axis)) {
      int64_t stride = mr_min(strides.items[axis], limits.items[axis]);
      mr_halo halo = mr_operand_halo(op, 0, axis, split);
      halo.size = limits.items[axis];
      halo.starts =
          mr_tile_steps(op->builder, split, starts.items[axis], shape.items[axis] * stride);
      halo.length = (shape.items[axis] - 1) * stride + 1;
      mr_exchange_halo(op, 0, &halo);
    }
    starts.items[axis] = 0;
    limits.items[axis] = mr_dimension(op->operands[0], axis);
  }
  op->results[0] =
      mr_build_slice(&op->builder->ops, op->operands[0], starts.items, limits.items, strides.items);
}

void mr_partition_pad(mr_local_op *op) {
  mr_axes lows = mr_axes_from(mr_get_integers(op->attributes, "edge_padding_low"));
  mr_axes highs = mr_axes_from(mr_get_integers(op->attributes, "edge_padding_high"));
  mr_axes gaps = mr_axes_from(mr_get_integers(op->attributes, "interior_padding"));
  mr_integers shape = mr_local_result_type(op, 0)->shape;
  for (int axis = 0; axis < shape.count; axis++) {
    if (mr_result_split(op, axis).count == 0) continue;
    if (is_moved(op, axis)) {
      mr_halo halo = mr_operand_halo(op, 0, axis, mr_result_split(op, axis));
      halo.starts = mr_tile_steps(op->builder, halo.split, -lows.items[axis], shape.items[axis]);
      halo.length = shape.items[axis];
      halo.gap = halo.size > 1 ? gaps.items[axis] : 0;
      halo.fill = op->operands[1];
      mr_exchange_halo(op, 0, &halo);
    }
    lows.items[axis] = highs.items[axis] = gaps.items[axis] = 0;
  }
  op->results[0] = mr_build_pad(&op->builder->ops, op->operands[0], op->operands[1], lows.items,
                                highs.items, gaps.items);
}

void mr_partition_reverse(mr_local_op *op) {
  mr_integers shape = mr_local_result_type(op, 0)->shape;
  for (int axis = 0; axis < shape.count; axis++) {
    if (!is_moved(op, axis)) continue;
    mr_halo halo = mr_operand_halo(op, 0, axis, mr_result_split(op, axis));
    halo.length = shape.items[axis];
    halo.starts = mr_tile_steps(op->builder, halo.split, halo.size - halo.length, -halo.length);
    mr_exchange_halo(op, 0, &halo);
  }
  mr_build_local_op(op);
}

// Each operand is brought under the tiles of the result, and covers what came before it.
void mr_partition_concatenate(mr_local_op *op) {
  int axis = (int)mr_get_integer(op->attributes, "dimension", 0);
  if (!is_moved(op, axis)) {
    mr_build_local_op(op);
    return;
  }
  int64_t length = mr_local_result_type(op, 0)->shape.items[axis];
  int64_t offset = 0;
  for (int i = 0; i < op->whole->operand_count; i++) {
    mr_halo halo = mr_operand_halo(op, i, axis, mr_result_split(op, axis));
    halo.starts = mr_tile_steps(op->builder, halo.split, -offset, length);
    halo.length = length;
    halo.fill = i ? op->operands[i - 1] : NULL;
    mr_exchange_halo(op, i, &halo);
    offset += halo.size;
  }
  op->results[0] = op->operands[op->whole->operand_count - 1];
}
