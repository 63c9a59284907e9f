// Making the ops by which one program acts differently on each device, and devices talk.
#ifndef MESHRUN_COMPILER_SPMD_PARTITION_DEVICES_H
#define MESHRUN_COMPILER_SPMD_PARTITION_DEVICES_H

#include "compiler/spmd/tiling.h"
#include "ir/builder.h"

typedef struct mr_spmd_builder {
  mr_builder ops;
  mr_arena *scratch;
  const mr_grid *grid;
  mr_device_order order;
  int replica_count;
  int64_t *last_channel;
} mr_spmd_builder;

// Appends to the block that defines `value`, and so outside of any loop that only uses it.
mr_spmd_builder mr_builder_beside(const mr_spmd_builder *builder, const mr_value *value);

// A zeroed table with an entry for each tile, and the table of first + tile * step.
int64_t *mr_tile_table(const mr_spmd_builder *builder, mr_split split);
int64_t *mr_tile_steps(const mr_spmd_builder *builder, mr_split split, int64_t first, int64_t step);

// Scalars of type i64: a constant, and the entry of `table` for the device's tile.
mr_value *mr_build_index(const mr_spmd_builder *builder, int64_t index);
mr_value *mr_build_tile_entry(const mr_spmd_builder *builder, mr_split split, const int64_t *table);

// A dynamic slice and a pad along one axis. A NULL `fill` is zero.
mr_value *mr_build_run(const mr_spmd_builder *builder, mr_value *value, int axis, mr_value *start,
                       int64_t length);
mr_value *mr_build_pad_axis(const mr_spmd_builder *builder, mr_value *value, int axis, int64_t low,
                            int64_t high, int64_t interior, mr_value *fill);

// Booleans of `shape`: whether the index along `axis` is at least `first` and below `limit`.
mr_value *mr_build_between(const mr_spmd_builder *builder, mr_integers shape, int axis,
                           mr_value *first, mr_value *limit);

// Each tile holds the elements of an axis from its entry in `starts` on. This puts `other`, a
// scalar or a tensor like `value`, in the place of those outside [0, size).
mr_value *mr_build_masked(const mr_spmd_builder *builder, mr_value *value, int axis, mr_split split,
                          const int64_t *starts, int64_t size, mr_value *other);

// The same for the padding of an unevenly split axis.
mr_value *mr_build_filled_padding(const mr_spmd_builder *builder, mr_value *value, int axis,
                                  mr_split split, int64_t size, mr_value *fill);

// The scalar that a commutative combiner ignores.
mr_value *mr_build_identity(const mr_spmd_builder *builder, mr_opcode combiner,
                            mr_element_type element);

// Partial values that combine along `digits` to `value`, which is the same all along them.
mr_value *mr_build_counted_once(const mr_spmd_builder *builder, mr_value *value,
                                mr_digit_set digits, mr_opcode combiner);

// Among the devices that differ only in `group`, in the order of its tiles.
mr_value *mr_build_all_reduce(const mr_spmd_builder *builder, mr_value *value, mr_split group,
                              mr_opcode combiner);
mr_value *mr_build_reduce_scatter(const mr_spmd_builder *builder, mr_value *value, mr_split group,
                                  mr_opcode combiner, int axis);
mr_value *mr_build_all_gather(const mr_spmd_builder *builder, mr_value *value, mr_split group,
                              int axis);
mr_value *mr_build_all_to_all(const mr_spmd_builder *builder, mr_value *value, mr_split group,
                              int split_axis, int joined_axis);

// `sources` has for each device the device that it receives from, or -1.
mr_value *mr_build_permute(const mr_spmd_builder *builder, mr_value *value, const int *sources);

// The same among the tiles of `group`.
mr_value *mr_build_tile_permute(const mr_spmd_builder *builder, mr_value *value, mr_split group,
                                const int64_t *sources);

mr_value *mr_build_broadcast_from(const mr_spmd_builder *builder, mr_value *value, int device);

#endif
