// Between XLA's tile assignments and the axes of a mesh.
#include "sharding/xla.h"

// Each part at least halves what is left of a mesh.
enum { MOST_PARTS = 32 };

// The longest run of a mesh axis along which `indices` go up by `step`, starting with the position
// `stride`. Its size is 1 if there is none.
static mr_axis_part longest_part(const mr_mesh *mesh, const int *indices, int stride, int step,
                                 int tiles_left) {
  int axis = mesh->axis_count - 1;
  int axis_stride = 1;
  while (axis > 0 && stride >= axis_stride * mesh->axes[axis].size) {
    axis_stride *= mesh->axes[axis--].size;
  }
  int span = axis_stride * mesh->axes[axis].size;
  if (stride % axis_stride != 0 || span % stride != 0) return (mr_axis_part){axis, 1, 1};
  int room = span / stride;
  int best = 1;
  for (int size = 2; size <= mr_min(room, tiles_left); size++) {
    if (indices[(size_t)(size - 1) * stride] != (size - 1) * step) break;
    if (room % size == 0 && tiles_left % size == 0) best = size;
  }
  return (mr_axis_part){axis, room / best, best};
}

// Finds the parts of axes along which each position has its entry of `indices` as its index.
static bool find_parts(mr_arena *arena, const mr_mesh *mesh, const int *indices, int tile_count,
                       mr_axis_parts *out_parts) {
  int size = mr_mesh_size(mesh);
  mr_axis_part *end = MR_NEW_ARRAY(arena, mr_axis_part, MOST_PARTS) + MOST_PARTS;
  mr_axis_part *first = end;
  for (int step = 1; step < tile_count; step *= first->size) {
    int stride = 1;
    while (stride < size && indices[stride] != step) stride++;
    if (stride == size) return false;
    *--first = longest_part(mesh, indices, stride, step, tile_count / step);
    if (first->size == 1) return false;
  }
  *out_parts = (mr_axis_parts){first, (int)(end - first)};
  for (int position = 0; position < size; position++) {
    if (mr_axis_parts_index(mesh, *out_parts, position) != indices[position]) return false;
  }
  return true;
}

static mr_axis_parts joined(mr_arena *arena, mr_axis_parts major, mr_axis_parts minor) {
  mr_axis_part *items = MR_NEW_ARRAY(arena, mr_axis_part, major.count + minor.count);
  for (int i = 0; i < major.count; i++) items[i] = major.items[i];
  for (int i = 0; i < minor.count; i++) items[major.count + i] = minor.items[i];
  return (mr_axis_parts){items, major.count + minor.count};
}

static void add_subgroup(mr_arena *arena, mr_xla_sharding_kind kind, mr_axis_parts parts,
                         mr_sharding *sharding) {
  if (kind == MR_XLA_MANUAL) sharding->manual = joined(arena, sharding->manual, parts);
  if (kind == MR_XLA_UNREDUCED) sharding->unreduced = joined(arena, sharding->unreduced, parts);
}

// For each position of the mesh, the tile that its device holds. NULL if the devices differ.
static int *tiles_by_position(mr_arena *arena, const mr_xla_sharding *xla, const mr_mesh *mesh) {
  if (xla->device_count != mr_mesh_size(mesh)) return NULL;
  int *tiles = MR_NEW_ARRAY(arena, int, xla->device_count);
  for (int tile = 0; tile < xla->device_count; tile++) {
    int id = (int)xla->devices[tile];
    int position = mr_mesh_device_id(mesh, tile) == id ? tile : mr_mesh_position_of(mesh, id);
    if (position < 0) return NULL;
    tiles[position] = tile;
  }
  return tiles;
}

static const mr_sharding *tiles_on_mesh(mr_arena *arena, const mr_xla_sharding *xla,
                                        const mr_mesh *mesh) {
  const int *tiles = tiles_by_position(arena, xla, mesh);
  if (!tiles) return NULL;
  int rank = xla->tile_rank - xla->last_tile_count;
  mr_dimension_sharding *dimensions = MR_NEW_ARRAY(arena, mr_dimension_sharding, rank);
  mr_sharding *sharding = MR_NEW(arena, mr_sharding);
  *sharding = (mr_sharding){mesh, dimensions, rank};
  int *indices = MR_NEW_ARRAY(arena, int, xla->device_count);
  int stride = xla->device_count;
  for (int i = 0; i < xla->tile_rank; i++) {
    int count = (int)xla->tile_dimensions[i];
    stride /= count;
    if (i >= rank && xla->last_tile_kinds[i - rank] == MR_XLA_REPLICATED) continue;
    for (int p = 0; p < xla->device_count; p++) indices[p] = tiles[p] / stride % count;
    mr_axis_parts parts = {0};
    if (!find_parts(arena, mesh, indices, count, &parts)) return NULL;
    if (i < rank) dimensions[i].axes = parts;
    if (i >= rank) add_subgroup(arena, xla->last_tile_kinds[i - rank], parts, sharding);
  }
  mr_status status = mr_sharding_check(sharding, (mr_integers){NULL, rank});
  mr_status_destroy(status);
  return status ? NULL : sharding;
}

const mr_sharding *mr_xla_on_mesh(mr_arena *arena, const mr_xla_sharding *xla,
                                  const mr_mesh *mesh) {
  if (xla->kind == MR_XLA_MAXIMAL) return mr_single_device_sharding(arena, (int)xla->devices[0]);
  if (xla->kind == MR_XLA_TILED) return tiles_on_mesh(arena, xla, mesh);
  mr_sharding *sharding = MR_NEW(arena, mr_sharding);
  sharding->mesh = mesh;
  for (int axis = 0; axis < mesh->axis_count; axis++) {
    mr_axis_part whole = mr_whole_axis(mesh, axis);
    add_subgroup(arena, xla->kind, (mr_axis_parts){&whole, 1}, sharding);
  }
  return sharding;
}

static mr_mesh_axis numbered_axis(mr_arena *arena, int number, int64_t size) {
  return (mr_mesh_axis){mr_arena_format(arena, "axis_%d", number), (int)size};
}

const mr_sharding *mr_xla_on_own_mesh(mr_arena *arena, const mr_xla_sharding *xla) {
  mr_mesh *mesh = MR_NEW(arena, mr_mesh);
  mr_mesh_axis *axes = MR_NEW_ARRAY(arena, mr_mesh_axis, MR_XLA_MOST_TILE_RANK);
  mesh->axes = axes;
  if (xla->kind != MR_XLA_TILED) return mr_xla_on_mesh(arena, xla, mesh);
  for (int i = 0; i < xla->tile_rank; i++) {
    int64_t size = xla->tile_dimensions[i];
    bool is_needed = size > 1 || (i == 0 && xla->device_count == 1);
    if (is_needed) axes[mesh->axis_count++] = numbered_axis(arena, i, size);
  }
  int *ids = MR_NEW_ARRAY(arena, int, xla->device_count);
  for (int i = 0; i < xla->device_count; i++) {
    ids[i] = (int)xla->devices[i];
    if (ids[i] != i) mesh->device_ids = ids;
  }
  return tiles_on_mesh(arena, xla, mesh);
}

// Spells the devices as a transposed iota, if they are one.
static void find_iota(mr_arena *arena, mr_xla_sharding *xla) {
  int count = xla->device_count;
  int *tiles = MR_NEW_ARRAY(arena, int, count);
  for (int tile = 0; tile < count; tile++) {
    if (xla->devices[tile] >= count) return;
    tiles[xla->devices[tile]] = tile;
  }
  mr_mesh line = {NULL, &(mr_mesh_axis){"devices", count}, 1};
  mr_axis_parts parts = {0};
  if (!find_parts(arena, &line, tiles, count, &parts)) return;
  int64_t *dimensions = MR_NEW_ARRAY(arena, int64_t, parts.count);
  int64_t *permutation = MR_NEW_ARRAY(arena, int64_t, parts.count);
  for (int i = 0; i < parts.count; i++) {
    for (int j = 0; j < parts.count; j++) {
      permutation[i] += parts.items[j].pre_size < parts.items[i].pre_size;
    }
    dimensions[permutation[i]] = parts.items[i].size;
  }
  xla->iota_dimensions = dimensions;
  xla->iota_permutation = permutation;
  xla->iota_rank = parts.count;
}

// The devices that hold equal shards are listed in the order of their positions.
static const int64_t *assign_devices(mr_arena *arena, const mr_sharding *sharding, int copy_count) {
  const mr_mesh *mesh = sharding->mesh;
  int size = mr_mesh_size(mesh);
  int64_t *devices = MR_NEW_ARRAY(arena, int64_t, size);
  int *filled = MR_NEW_ARRAY(arena, int, size / copy_count);
  mr_axis_parts all = {0};
  for (int i = 0; i < sharding->rank; i++) all = joined(arena, all, sharding->dimensions[i].axes);
  all = joined(arena, joined(arena, all, sharding->manual), sharding->unreduced);
  for (int position = 0; position < size; position++) {
    int tile = mr_axis_parts_index(mesh, all, position);
    devices[tile * copy_count + filled[tile]++] = mr_mesh_device_id(mesh, position);
  }
  return devices;
}

const mr_xla_sharding *mr_xla_from_sharding(mr_arena *arena, const mr_sharding *sharding) {
  const mr_mesh *mesh = sharding->mesh;
  mr_xla_sharding *xla = MR_NEW(arena, mr_xla_sharding);
  xla->size = sizeof *xla;
  if (mesh->axis_count == 0 && mesh->device_ids) {
    xla->kind = MR_XLA_MAXIMAL;
    xla->devices = assign_devices(arena, sharding, 1);
    xla->device_count = 1;
    return xla;
  }
  int size = mr_mesh_size(mesh);
  int64_t *dimensions = MR_NEW_ARRAY(arena, int64_t, MR_XLA_MOST_TILE_RANK + sharding->rank);
  int rank = sharding->rank;
  for (int i = 0; i < rank; i++) dimensions[i] = mr_sharding_tile_count(sharding, i);
  int manual = mr_axis_parts_size(sharding->manual);
  int unreduced = mr_axis_parts_size(sharding->unreduced);
  int copies =
      size / (int)mr_integers_product((mr_integers){dimensions, rank}) / manual / unreduced;
  const int sizes[] = {manual, unreduced, copies};
  static const mr_xla_sharding_kind kinds[] = {MR_XLA_MANUAL, MR_XLA_UNREDUCED, MR_XLA_REPLICATED};
  mr_xla_sharding_kind *present = MR_NEW_ARRAY(arena, mr_xla_sharding_kind, MR_COUNT_OF(kinds));
  for (size_t i = 0; i < MR_COUNT_OF(kinds); i++) {
    if (sizes[i] == size) {
      xla->kind = size > 1 ? kinds[i] : MR_XLA_REPLICATED;
      return xla;
    }
    if (sizes[i] == 1) continue;
    present[rank - sharding->rank] = kinds[i];
    dimensions[rank++] = sizes[i];
  }
  *xla = (mr_xla_sharding){.size = sizeof *xla,
                           .kind = MR_XLA_TILED,
                           .tile_rank = rank,
                           .tile_dimensions = dimensions,
                           .last_tile_kinds = present,
                           .last_tile_count = rank - sharding->rank,
                           .device_count = size,
                           .devices = assign_devices(arena, sharding, copies)};
  find_iota(arena, xla);
  return xla;
}
