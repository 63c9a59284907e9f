#include "sharding/sharding.h"

#include <string.h>

const mr_sharding *mr_replicated_sharding(mr_arena *arena, const mr_mesh *mesh, int rank) {
  mr_sharding *sharding = MR_NEW(arena, mr_sharding);
  sharding->mesh = mesh;
  sharding->dimensions = MR_NEW_ARRAY(arena, mr_dimension_sharding, rank);
  sharding->rank = rank;
  return sharding;
}

const mr_sharding *mr_single_device_sharding(mr_arena *arena, int device_id) {
  mr_mesh *mesh = MR_NEW(arena, mr_mesh);
  mesh->device_ids = mr_arena_copy(arena, &device_id, sizeof device_id);
  return mr_replicated_sharding(arena, mesh, 0);
}

static mr_axis_parts clone_parts(mr_arena *arena, mr_axis_parts parts) {
  if (!parts.count) return (mr_axis_parts){0};
  size_t size = (size_t)parts.count * sizeof(mr_axis_part);
  return (mr_axis_parts){mr_arena_copy(arena, parts.items, size), parts.count};
}

const mr_sharding *mr_sharding_clone(mr_arena *arena, const mr_sharding *sharding) {
  mr_dimension_sharding *dimensions = MR_NEW_ARRAY(arena, mr_dimension_sharding, sharding->rank);
  for (int i = 0; i < sharding->rank; i++) {
    dimensions[i] = sharding->dimensions[i];
    dimensions[i].axes = clone_parts(arena, dimensions[i].axes);
  }
  mr_sharding *copy = mr_arena_copy(arena, sharding, sizeof *sharding);
  copy->mesh = mr_mesh_clone(arena, sharding->mesh);
  copy->dimensions = dimensions;
  copy->replicated = clone_parts(arena, sharding->replicated);
  copy->unreduced = clone_parts(arena, sharding->unreduced);
  copy->manual = clone_parts(arena, sharding->manual);
  if (copy->memory_kind) copy->memory_kind = mr_arena_format(arena, "%s", copy->memory_kind);
  return copy;
}

static bool parts_equal(mr_axis_parts a, mr_axis_parts b) {
  if (a.count != b.count) return false;
  return a.count == 0 || memcmp(a.items, b.items, (size_t)a.count * sizeof *a.items) == 0;
}

bool mr_sharding_equal(const mr_sharding *a, const mr_sharding *b) {
  if (a->rank != b->rank || a->reduction != b->reduction) return false;
  if (strcmp(a->memory_kind ? a->memory_kind : "", b->memory_kind ? b->memory_kind : "") != 0) {
    return false;
  }
  for (int list = 0; list < a->rank + MR_OTHER_LIST_COUNT; list++) {
    if (!parts_equal(mr_sharding_list(a, list), mr_sharding_list(b, list))) return false;
  }
  for (int i = 0; i < a->rank; i++) {
    mr_dimension_sharding left = a->dimensions[i];
    mr_dimension_sharding right = b->dimensions[i];
    if (left.is_open != right.is_open || left.has_priority != right.has_priority) return false;
    if (left.has_priority && left.priority != right.priority) return false;
  }
  return mr_mesh_equal(a->mesh, b->mesh);
}

static bool hold_the_same(const mr_sharding *a, int in_a, const mr_sharding *b, int in_b) {
  for (int i = 0; i < mr_max(a->rank, b->rank); i++) {
    if (mr_sharding_tile_index(a, i, in_a) != mr_sharding_tile_index(b, i, in_b)) return false;
  }
  for (int list = MR_UNREDUCED_LIST; list <= MR_MANUAL_LIST; list++) {
    int left = mr_axis_parts_index(a->mesh, mr_sharding_list(a, a->rank + list), in_a);
    int right = mr_axis_parts_index(b->mesh, mr_sharding_list(b, b->rank + list), in_b);
    if (left != right) return false;
  }
  return true;
}

bool mr_sharding_equivalent(const mr_sharding *a, const mr_sharding *b) {
  int size = mr_mesh_size(a->mesh);
  if (size != mr_mesh_size(b->mesh)) return false;
  if (mr_axis_parts_size(a->unreduced) > 1 && a->reduction != b->reduction) return false;
  for (int position = 0; position < size; position++) {
    int id = mr_mesh_device_id(a->mesh, position);
    bool is_in_place = mr_mesh_device_id(b->mesh, position) == id;
    int other = is_in_place ? position : mr_mesh_position_of(b->mesh, id);
    if (other < 0 || !hold_the_same(a, position, b, other)) return false;
  }
  return true;
}

bool mr_sharding_is_replicated(const mr_sharding *sharding) {
  for (int i = 0; i < sharding->rank; i++) {
    if (mr_sharding_tile_count(sharding, i) > 1) return false;
  }
  return mr_axis_parts_size(sharding->unreduced) == 1 && mr_axis_parts_size(sharding->manual) == 1;
}

bool mr_sharding_is_single_device(const mr_sharding *sharding) {
  return !mr_mesh_is_empty(sharding->mesh) && mr_mesh_size(sharding->mesh) == 1;
}

int mr_sharding_tile_count(const mr_sharding *sharding, int dimension) {
  return dimension < sharding->rank ? mr_axis_parts_size(sharding->dimensions[dimension].axes) : 1;
}

int mr_sharding_tile_index(const mr_sharding *sharding, int dimension, int position) {
  if (dimension >= sharding->rank) return 0;
  return mr_axis_parts_index(sharding->mesh, sharding->dimensions[dimension].axes, position);
}

void mr_shard_shape(const mr_sharding *sharding, mr_integers shape, int64_t *out_sizes) {
  for (int i = 0; i < shape.count; i++) {
    int count = mr_sharding_tile_count(sharding, i);
    out_sizes[i] = shape.items[i] / count + (shape.items[i] % count > 0);
  }
}

void mr_index_domain(const mr_sharding *sharding, mr_integers shape, int position,
                     int64_t *out_starts, int64_t *out_sizes) {
  mr_shard_shape(sharding, shape, out_sizes);
  for (int i = 0; i < shape.count; i++) {
    int64_t start = out_sizes[i] * mr_sharding_tile_index(sharding, i, position);
    out_starts[i] = mr_min(start, shape.items[i]);
    out_sizes[i] = mr_min(out_sizes[i], shape.items[i] - out_starts[i]);
  }
}
