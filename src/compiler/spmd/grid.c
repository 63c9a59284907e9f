#include "compiler/spmd/grid.h"

#include <string.h>

static int least_prime_factor(int number) {
  int factor = 2;
  while (number % factor) factor++;
  return factor;
}

// Where the part that starts at `pre_size` must end, so as not to cross the edge of one of `parts`.
static int next_edge(mr_axis_parts parts, int axis, int pre_size, int edge) {
  for (int i = 0; i < parts.count; i++) {
    mr_axis_part part = parts.items[i];
    if (part.axis != axis) continue;
    int end = part.pre_size * part.size;
    if (part.pre_size > pre_size) edge = (int)mr_common_divisor(edge, part.pre_size);
    if (end > pre_size) edge = (int)mr_common_divisor(edge, end);
  }
  return edge;
}

// Cuts the axes of a sharding's mesh into primes, from major to minor. Returns how many.
static int cut_into_primes(const mr_sharding *sharding, mr_axis_part *out_parts) {
  const mr_mesh *mesh = sharding->mesh;
  int count = 0;
  for (int axis = 0; axis < mesh->axis_count; axis++) {
    for (int pre_size = 1; pre_size < mesh->axes[axis].size;) {
      int edge = next_edge(sharding->unreduced, axis, pre_size, mesh->axes[axis].size);
      for (int i = 0; i < sharding->rank; i++) {
        edge = next_edge(sharding->dimensions[i].axes, axis, pre_size, edge);
      }
      int prime = least_prime_factor(edge / pre_size);
      out_parts[count++] = (mr_axis_part){axis, pre_size, prime};
      pre_size *= prime;
    }
  }
  return count;
}

void mr_grid_set_mesh(mr_grid *grid, const mr_mesh *mesh) {
  grid->mesh = mesh;
  grid->digit_count = cut_into_primes(&(mr_sharding){.mesh = mesh}, grid->parts);
  int stride = grid->device_count;
  for (int digit = 0; digit < grid->digit_count; digit++) {
    grid->radices[digit] = grid->parts[digit].size;
    stride /= grid->radices[digit];
    grid->strides[digit] = stride;
  }
}

static int index_at(const mr_grid *grid, mr_device_order order, const mr_mesh *mesh,
                    mr_axis_parts parts, int position) {
  int device = mr_device_at(grid, order, position);
  bool is_in_place = mr_mesh_device_id(mesh, position) == device;
  return mr_axis_parts_index(mesh, parts,
                             is_in_place ? position : mr_mesh_position_of(mesh, device));
}

// A digit's weight in the index shows where that digit is 1 and the others are 0. The split that
// the weights suggest is then checked at every position.
bool mr_find_split(const mr_grid *grid, mr_device_order order, const mr_mesh *mesh,
                   mr_axis_parts parts, mr_split *out_split) {
  mr_split split = {0};
  for (int rest = mr_axis_parts_size(parts); rest > 1;) {
    int digit = 0;
    while (digit < grid->digit_count &&
           index_at(grid, order, mesh, parts, grid->strides[digit]) * grid->radices[digit] !=
               rest) {
      digit++;
    }
    if (digit == grid->digit_count) return false;
    mr_split_add(&split, digit);
    rest /= grid->radices[digit];
  }
  for (int position = 0; split.count && position < grid->device_count; position++) {
    if (mr_tile_at(grid, split, position) != index_at(grid, order, mesh, parts, position)) {
      return false;
    }
  }
  *out_split = split;
  return true;
}

static const mr_opcode combiners[] = {[MR_PENDING_SUM] = MR_OP_ADD,
                                      [MR_PENDING_MAX] = MR_OP_MAXIMUM,
                                      [MR_PENDING_MIN] = MR_OP_MINIMUM};

bool mr_find_tiling(const mr_grid *grid, mr_device_order order, const mr_sharding *sharding,
                    int rank, mr_tiling *out_tiling, mr_digit_set *out_replicated) {
  const mr_mesh *mesh = sharding->mesh;
  mr_tiling tiling = mr_whole_tiling(rank, order);
  for (int axis = 0; axis < sharding->rank; axis++) {
    mr_axis_parts parts = sharding->dimensions[axis].axes;
    if (!mr_find_split(grid, order, mesh, parts, &tiling.axes[axis])) return false;
  }
  mr_split split = {0};
  if (!mr_find_split(grid, order, mesh, sharding->unreduced, &split)) return false;
  tiling.unreduced = mr_split_set(split);
  tiling.combiner = combiners[sharding->reduction];
  *out_tiling = tiling;
  bool is_found = mr_find_split(grid, order, mesh, sharding->replicated, &split);
  *out_replicated = is_found ? mr_split_set(split) : MR_ALL_DIGITS;
  return true;
}

static mr_device_order share_order(mr_arena *arena, mr_grid *grid, const int *devices) {
  bool is_own = true;
  for (int position = 0; position < grid->device_count; position++) {
    is_own = is_own && devices[position] == mr_device_at(grid, NULL, position);
  }
  if (is_own) return NULL;
  size_t size = (size_t)grid->device_count * sizeof *devices;
  for (int i = 0; i < grid->orders.count; i++) {
    if (memcmp(grid->orders.items[i], devices, size) == 0) return grid->orders.items[i];
  }
  MR_PUSH(arena, &grid->orders, devices);
  return devices;
}

mr_device_order mr_order_for(mr_arena *arena, mr_grid *grid, const mr_sharding *sharding) {
  mr_axis_part primes[MR_MAX_DIGITS];
  int count = cut_into_primes(sharding, primes);
  mr_split split = {0};
  for (int i = 0; i < count; i++) {
    int digit = 0;
    while (grid->radices[digit] != primes[i].size || (mr_split_set(split) & mr_digit_bit(digit))) {
      digit++;
    }
    mr_split_add(&split, digit);
  }
  int *devices = MR_NEW_ARRAY(arena, int, grid->device_count);
  for (int position = 0; position < grid->device_count; position++) {
    devices[position] = mr_mesh_device_id(sharding->mesh, mr_tile_at(grid, split, position));
  }
  return share_order(arena, grid, devices);
}

static mr_axis_parts spell_split(mr_arena *arena, const mr_grid *grid, mr_split split) {
  mr_axis_part *parts = MR_NEW_ARRAY(arena, mr_axis_part, split.count);
  int count = 0;
  for (int i = 0; i < split.count; i++) {
    mr_axis_part part = grid->parts[split.digits[i]];
    mr_axis_part *last = count ? &parts[count - 1] : NULL;
    if (last && last->axis == part.axis && last->pre_size * last->size == part.pre_size) {
      last->size *= part.size;
    } else {
      parts[count++] = part;
    }
  }
  return (mr_axis_parts){parts, count};
}

mr_sharding mr_spell_tiling(mr_arena *arena, const mr_grid *grid, const mr_tiling *tiling) {
  mr_dimension_sharding *dimensions = MR_NEW_ARRAY(arena, mr_dimension_sharding, tiling->rank);
  for (int axis = 0; axis < tiling->rank; axis++) {
    dimensions[axis].axes = spell_split(arena, grid, tiling->axes[axis]);
  }
  mr_sharding sharding = {.mesh = grid->mesh, .dimensions = dimensions, .rank = tiling->rank};
  sharding.unreduced = spell_split(arena, grid, mr_split_of_set(grid, tiling->unreduced));
  for (size_t i = 0; tiling->unreduced && i < MR_COUNT_OF(combiners); i++) {
    if (combiners[i] == tiling->combiner) sharding.reduction = i;
  }
  return sharding;
}
