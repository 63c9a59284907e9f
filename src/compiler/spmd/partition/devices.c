#include "compiler/spmd/partition/devices.h"

#include <math.h>

#include "compiler/passes/build.h"
#include "compiler/passes/match.h"

mr_spmd_builder mr_builder_beside(const mr_spmd_builder *builder, const mr_value *value) {
  mr_spmd_builder beside = *builder;
  beside.ops.block = mr_value_block(value);
  return beside;
}

static mr_arena *arena_of(const mr_spmd_builder *builder) {
  return builder->ops.module->arena;
}

int64_t *mr_tile_table(const mr_spmd_builder *builder, mr_split split) {
  return MR_NEW_ARRAY(builder->scratch, int64_t, mr_tile_count(builder->grid, split));
}

int64_t *mr_tile_steps(const mr_spmd_builder *builder, mr_split split, int64_t first,
                       int64_t step) {
  int64_t *table = mr_tile_table(builder, split);
  for (int tile = 0; tile < mr_tile_count(builder->grid, split); tile++) {
    table[tile] = first + tile * step;
  }
  return table;
}

mr_value *mr_build_index(const mr_spmd_builder *builder, int64_t index) {
  return mr_build_integer(&builder->ops, MR_I64, MR_NO_INTEGERS, index);
}

mr_value *mr_build_tile_entry(const mr_spmd_builder *builder, mr_split split,
                              const int64_t *table) {
  const mr_grid *grid = builder->grid;
  mr_arena *arena = arena_of(builder);
  int64_t *entries = MR_NEW_ARRAY(arena, int64_t, grid->device_count);
  for (int position = 0; position < grid->device_count; position++) {
    entries[mr_device_at(grid, builder->order, position)] =
        table[mr_tile_at(grid, split, position)];
  }
  const mr_type *type = mr_tensor_type(arena, MR_I64, MR_INTEGERS(grid->device_count));
  const mr_attribute *dense = mr_dense_attribute(arena, type, entries);
  if (dense->is_splat || split.count == 0) return mr_build_index(builder, table[0]);
  mr_value *device = mr_build_value(&builder->ops, MR_OP_PARTITION_ID, 0, NULL,
                                    mr_tensor_type(arena, MR_U32, MR_NO_INTEGERS), NULL, NULL);
  return mr_build_slice_at(&builder->ops, mr_build_constant(&builder->ops, dense), 0, device);
}

mr_value *mr_build_run(const mr_spmd_builder *builder, mr_value *value, int axis, mr_value *start,
                       int64_t length) {
  if (length == mr_dimension(value, axis)) return value;
  mr_value *starts[MR_MAX_RANK];
  mr_value *zero = mr_build_index(builder, 0);
  for (int i = 0; i < mr_rank(value); i++) starts[i] = i == axis ? start : zero;
  mr_axes sizes = mr_axes_from(mr_shape(value));
  sizes.items[axis] = length;
  return mr_build_dynamic_slice(&builder->ops, value, starts, sizes.items);
}

mr_value *mr_build_pad_axis(const mr_spmd_builder *builder, mr_value *value, int axis, int64_t low,
                            int64_t high, int64_t interior, mr_value *fill) {
  if (!low && !high && !interior) return value;
  int64_t lows[MR_MAX_RANK] = {0};
  int64_t highs[MR_MAX_RANK] = {0};
  int64_t gaps[MR_MAX_RANK] = {0};
  lows[axis] = low;
  highs[axis] = high;
  gaps[axis] = interior;
  if (!fill) fill = mr_build_integer(&builder->ops, value->type->element, MR_NO_INTEGERS, 0);
  return mr_build_pad(&builder->ops, value, fill, lows, highs, gaps);
}

// The bound as an index of the narrowest usual type, repeated along the axis.
static mr_value *build_bound(const mr_spmd_builder *builder, mr_value *bound,
                             const mr_value *indices) {
  const mr_builder *ops = &builder->ops;
  bound = mr_build_with_integer(ops, MR_OP_MAXIMUM, bound, 0);
  bound = mr_build_with_integer(ops, MR_OP_MINIMUM, bound, mr_dimension(indices, 0));
  return mr_build_filled(ops, mr_build_convert(ops, bound, indices->type->element),
                         mr_shape(indices));
}

mr_value *mr_build_between(const mr_spmd_builder *builder, mr_integers shape, int axis,
                           mr_value *first, mr_value *limit) {
  const mr_builder *ops = &builder->ops;
  int64_t size = shape.items[axis];
  mr_value *indices = mr_build_iota(ops, size < INT32_MAX ? MR_I32 : MR_I64, MR_INTEGERS(size), 0);
  mr_value *is_inside = mr_build_binary(
      ops, MR_OP_AND, mr_build_compare(ops, "GE", indices, build_bound(builder, first, indices)),
      mr_build_compare(ops, "LT", indices, build_bound(builder, limit, indices)));
  return mr_build_broadcast(ops, is_inside, shape, MR_INTEGERS(axis));
}

mr_value *mr_build_masked(const mr_spmd_builder *builder, mr_value *value, int axis, mr_split split,
                          const int64_t *starts, int64_t size, mr_value *other) {
  int64_t length = mr_dimension(value, axis);
  int64_t *firsts = mr_tile_table(builder, split);
  int64_t *limits = mr_tile_table(builder, split);
  bool masks_any = false;
  for (int tile = 0; tile < mr_tile_count(builder->grid, split); tile++) {
    firsts[tile] = mr_max(-starts[tile], 0);
    limits[tile] = mr_min(size - starts[tile], length);
    masks_any |= firsts[tile] > 0 || limits[tile] < length;
  }
  if (!masks_any) return value;
  mr_value *is_inside =
      mr_build_between(builder, mr_shape(value), axis, mr_build_tile_entry(builder, split, firsts),
                       mr_build_tile_entry(builder, split, limits));
  if (mr_rank(other) == 0) other = mr_build_filled(&builder->ops, other, mr_shape(value));
  return mr_build_select(&builder->ops, is_inside, value, other);
}

mr_value *mr_build_filled_padding(const mr_spmd_builder *builder, mr_value *value, int axis,
                                  mr_split split, int64_t size, mr_value *fill) {
  const int64_t *starts = mr_tile_steps(builder, split, 0, mr_dimension(value, axis));
  return mr_build_masked(builder, value, axis, split, starts, size, fill);
}

mr_value *mr_build_identity(const mr_spmd_builder *builder, mr_opcode combiner,
                            mr_element_type element) {
  const mr_builder *ops = &builder->ops;
  bool is_real = mr_is_float(mr_real_type(element));
  if (combiner == MR_OP_MULTIPLY) return mr_build_integer(ops, element, MR_NO_INTEGERS, 1);
  if (is_real) {
    // Only a negative zero leaves every sum as it is.
    double identity = -0.0;
    if (combiner != MR_OP_ADD) identity = combiner == MR_OP_MAXIMUM ? -INFINITY : INFINITY;
    return mr_build_real(ops, element, MR_NO_INTEGERS, identity);
  }
  int64_t greatest = element == MR_U64 ? -1 : mr_integer_greatest(element);
  int64_t identity = 0;
  if (combiner == MR_OP_MAXIMUM) identity = mr_integer_least(element);
  if (combiner == MR_OP_MINIMUM) identity = greatest;
  if (combiner == MR_OP_AND) identity = mr_is_signed(element) ? -1 : greatest;
  return mr_build_integer(ops, element, MR_NO_INTEGERS, identity);
}

mr_value *mr_build_counted_once(const mr_spmd_builder *builder, mr_value *value,
                                mr_digit_set digits, mr_opcode combiner) {
  bool counts_repeats =
      combiner == MR_OP_ADD || combiner == MR_OP_MULTIPLY || combiner == MR_OP_XOR;
  if (!digits || !counts_repeats || mr_is_identity_of(combiner, value)) return value;
  const mr_builder *ops = &builder->ops;
  mr_split split = mr_split_of_set(builder->grid, digits);
  mr_value *tile = mr_build_tile_entry(builder, split, mr_tile_steps(builder, split, 0, 1));
  mr_value *is_first = mr_build_compare(ops, "EQ", tile, mr_build_index(builder, 0));
  mr_value *identity = mr_build_identity(builder, combiner, value->type->element);
  return mr_build_select(ops, mr_build_filled(ops, is_first, mr_shape(value)), value,
                         mr_build_filled(ops, identity, mr_shape(value)));
}

static mr_op *build_collective(const mr_spmd_builder *builder, mr_opcode opcode, mr_value *value,
                               const mr_axes *shape) {
  mr_arena *arena = arena_of(builder);
  const mr_type *type = mr_type_with_shape(arena, value->type, mr_axes_list(shape));
  const mr_field fields[] = {
      {"handle", mr_integer_attribute(arena, MR_I64, ++*builder->last_channel)},
      {"type", mr_integer_attribute(arena, MR_I64, 1)}};
  const mr_attribute *channel = mr_struct_attribute(arena, "stablehlo.channel_handle", 2, fields);
  return mr_build_value(&builder->ops, opcode, 1, &value, type, "channel_handle", channel)
      ->producer;
}

static void set_table(const mr_spmd_builder *builder, mr_op *op, const char *name,
                      const int64_t *ids, int64_t rows, int64_t columns) {
  mr_arena *arena = arena_of(builder);
  const mr_type *type = mr_tensor_type(arena, MR_I64, MR_INTEGERS(rows, columns));
  mr_op_set_attribute(builder->ops.module, op, name, mr_dense_attribute(arena, type, ids));
}

// An all-to-all takes partition ids. The others take global ones, so each replica has its groups.
static mr_op *build_grouped(const mr_spmd_builder *builder, mr_opcode opcode, mr_value *value,
                            const mr_axes *shape, mr_split group) {
  const mr_grid *grid = builder->grid;
  mr_op *op = build_collective(builder, opcode, value, shape);
  bool has_global_ids = opcode != MR_OP_ALL_TO_ALL;
  int64_t total = (int64_t)grid->device_count * (has_global_ids ? builder->replica_count : 1);
  int64_t *ids = MR_NEW_ARRAY(arena_of(builder), int64_t, total);
  mr_split all = mr_split_join(mr_split_of_set(grid, ~mr_split_set(group)), group);
  for (int64_t i = 0; i < total; i++) {
    int tile = (int)(i % grid->device_count);
    ids[i] = i - tile + mr_device_at(grid, builder->order, mr_position_of_tile(grid, all, tile, 0));
  }
  int size = mr_tile_count(grid, group);
  set_table(builder, op, "replica_groups", ids, total / size, size);
  if (has_global_ids) {
    mr_op_set_attribute(builder->ops.module, op, "use_global_device_ids", mr_unit_attribute());
  }
  return op;
}

mr_value *mr_build_all_reduce(const mr_spmd_builder *builder, mr_value *value, mr_split group,
                              mr_opcode combiner) {
  mr_axes shape = mr_axes_from(mr_shape(value));
  mr_op *op = build_grouped(builder, MR_OP_ALL_REDUCE, value, &shape, group);
  mr_build_combiner(&builder->ops, op, combiner, value->type->element);
  return op->results[0];
}

mr_value *mr_build_reduce_scatter(const mr_spmd_builder *builder, mr_value *value, mr_split group,
                                  mr_opcode combiner, int axis) {
  mr_axes shape = mr_axes_from(mr_shape(value));
  shape.items[axis] /= mr_tile_count(builder->grid, group);
  mr_op *op = build_grouped(builder, MR_OP_REDUCE_SCATTER, value, &shape, group);
  mr_set_integer(&builder->ops, op, "scatter_dimension", axis);
  mr_build_combiner(&builder->ops, op, combiner, value->type->element);
  return op->results[0];
}

mr_value *mr_build_all_gather(const mr_spmd_builder *builder, mr_value *value, mr_split group,
                              int axis) {
  mr_axes shape = mr_axes_from(mr_shape(value));
  shape.items[axis] *= mr_tile_count(builder->grid, group);
  mr_op *op = build_grouped(builder, MR_OP_ALL_GATHER, value, &shape, group);
  mr_set_integer(&builder->ops, op, "all_gather_dim", axis);
  return op->results[0];
}

mr_value *mr_build_all_to_all(const mr_spmd_builder *builder, mr_value *value, mr_split group,
                              int split_axis, int joined_axis) {
  int count = mr_tile_count(builder->grid, group);
  mr_axes shape = mr_axes_from(mr_shape(value));
  shape.items[split_axis] /= count;
  shape.items[joined_axis] *= count;
  mr_op *op = build_grouped(builder, MR_OP_ALL_TO_ALL, value, &shape, group);
  mr_set_integer(&builder->ops, op, "split_dimension", split_axis);
  mr_set_integer(&builder->ops, op, "concat_dimension", joined_axis);
  mr_set_integer(&builder->ops, op, "split_count", count);
  return op->results[0];
}

mr_value *mr_build_permute(const mr_spmd_builder *builder, mr_value *value, const int *sources) {
  int64_t *pairs = MR_NEW_ARRAY(arena_of(builder), int64_t, 2 * builder->grid->device_count);
  int64_t count = 0;
  bool moves = false;
  for (int device = 0; device < builder->grid->device_count; device++) {
    if (sources[device] < 0) continue;
    moves |= sources[device] != device;
    pairs[count++] = sources[device];
    pairs[count++] = device;
  }
  if (!moves) return value;
  mr_axes shape = mr_axes_from(mr_shape(value));
  mr_op *op = build_collective(builder, MR_OP_COLLECTIVE_PERMUTE, value, &shape);
  set_table(builder, op, "source_target_pairs", pairs, count / 2, 2);
  return op->results[0];
}

mr_value *mr_build_tile_permute(const mr_spmd_builder *builder, mr_value *value, mr_split group,
                                const int64_t *sources) {
  const mr_grid *grid = builder->grid;
  int *devices = MR_NEW_ARRAY(builder->scratch, int, grid->device_count);
  for (int position = 0; position < grid->device_count; position++) {
    int tile = (int)sources[mr_tile_at(grid, group, position)];
    int *source = &devices[mr_device_at(grid, builder->order, position)];
    *source = -1;
    if (tile < 0) continue;
    *source = mr_device_at(grid, builder->order, mr_position_of_tile(grid, group, tile, position));
  }
  return mr_build_permute(builder, value, devices);
}

mr_value *mr_build_broadcast_from(const mr_spmd_builder *builder, mr_value *value, int device) {
  int count = builder->grid->device_count;
  int64_t *ids = MR_NEW_ARRAY(arena_of(builder), int64_t, count);
  for (int i = 0; i < count; i++) ids[i] = (device + i) % count;
  mr_axes shape = mr_axes_from(mr_shape(value));
  mr_op *op = build_collective(builder, MR_OP_COLLECTIVE_BROADCAST, value, &shape);
  set_table(builder, op, "replica_groups", ids, 1, count);
  return op->results[0];
}
