#include "compiler/spmd/tiling.h"

mr_split mr_split_range(mr_split split, int first, int limit) {
  mr_split range = {0};
  for (int i = first; i < limit; i++) mr_split_add(&range, split.digits[i]);
  return range;
}

mr_split mr_split_join(mr_split major, mr_split minor) {
  for (int i = 0; i < minor.count; i++) mr_split_add(&major, minor.digits[i]);
  return major;
}

mr_split mr_split_of_set(const mr_grid *grid, mr_digit_set set) {
  mr_split split = {0};
  for (int digit = 0; digit < grid->digit_count; digit++) {
    if (set & mr_digit_bit(digit)) mr_split_add(&split, digit);
  }
  return split;
}

mr_digit_set mr_split_set(mr_split split) {
  mr_digit_set set = 0;
  for (int i = 0; i < split.count; i++) set |= mr_digit_bit(split.digits[i]);
  return set;
}

int mr_split_common_length(mr_split a, mr_split b) {
  int length = 0;
  while (length < a.count && length < b.count && a.digits[length] == b.digits[length]) length++;
  return length;
}

bool mr_split_starts_with(mr_split split, mr_split prefix) {
  return mr_split_common_length(split, prefix) == prefix.count;
}

bool mr_split_equal(mr_split a, mr_split b) {
  return a.count == b.count && mr_split_starts_with(a, b);
}

mr_split mr_split_avoiding(mr_split split, mr_digit_set barred) {
  int length = 0;
  while (length < split.count && !(barred & mr_digit_bit(split.digits[length]))) length++;
  return mr_split_range(split, 0, length);
}

mr_split mr_split_dividing(const mr_grid *grid, mr_split split, int64_t size) {
  int length = 0;
  while (length < split.count && size % grid->radices[split.digits[length]] == 0) {
    size /= grid->radices[split.digits[length++]];
  }
  return mr_split_range(split, 0, length);
}

int mr_tile_count(const mr_grid *grid, mr_split split) {
  int count = 1;
  for (int i = 0; i < split.count; i++) count *= grid->radices[split.digits[i]];
  return count;
}

int mr_tile_at(const mr_grid *grid, mr_split split, int position) {
  int tile = 0;
  for (int i = 0; i < split.count; i++) {
    int radix = grid->radices[split.digits[i]];
    tile = tile * radix + position / grid->strides[split.digits[i]] % radix;
  }
  return tile;
}

int mr_position_of_tile(const mr_grid *grid, mr_split split, int tile, int position) {
  for (int i = split.count - 1; i >= 0; i--) {
    int radix = grid->radices[split.digits[i]];
    int stride = grid->strides[split.digits[i]];
    position += (tile % radix - position / stride % radix) * stride;
    tile /= radix;
  }
  return position;
}

int64_t mr_tile_size(const mr_grid *grid, mr_split split, int64_t size) {
  return mr_divide_up(size, mr_tile_count(grid, split));
}

int mr_device_at(const mr_grid *grid, mr_device_order order, int position) {
  return order ? order[position] : mr_mesh_device_id(grid->mesh, position);
}

mr_digit_set mr_tiling_digits(const mr_tiling *tiling) {
  mr_digit_set set = 0;
  for (int axis = 0; axis < tiling->rank; axis++) set |= mr_split_set(tiling->axes[axis]);
  return set;
}

bool mr_tiling_equal(const mr_tiling *a, const mr_tiling *b) {
  if (a->unreduced != b->unreduced || (a->unreduced && a->combiner != b->combiner)) return false;
  for (int axis = 0; axis < a->rank; axis++) {
    if (!mr_split_equal(a->axes[axis], b->axes[axis])) return false;
  }
  return a->order == b->order || !(mr_tiling_digits(a) | a->unreduced);
}

int64_t mr_shard_bytes(const mr_grid *grid, const mr_tiling *tiling, const mr_type *type) {
  int64_t bytes = mr_traits(type->element)->size;
  for (int axis = 0; axis < tiling->rank; axis++) {
    bytes *= mr_tile_size(grid, tiling->axes[axis], type->shape.items[axis]);
  }
  return bytes;
}

const mr_type *mr_shard_type(mr_arena *arena, const mr_grid *grid, const mr_tiling *tiling,
                             const mr_type *type) {
  if (!mr_tiling_digits(tiling)) return type;
  int64_t sizes[MR_MAX_RANK];
  for (int axis = 0; axis < tiling->rank; axis++) {
    sizes[axis] = mr_tile_size(grid, tiling->axes[axis], type->shape.items[axis]);
  }
  return mr_type_with_shape(arena, type, (mr_integers){sizes, tiling->rank});
}
