#include "sharding/sharding.h"

#include <string.h>

// A sharding's lists of axes are numbered: first those of its dimensions, then these.
enum { REPLICATED_LIST, UNREDUCED_LIST, MANUAL_LIST, OTHER_LIST_COUNT };

static mr_axis_parts list_at(const mr_sharding *sharding, int list) {
  if (list < sharding->rank) return sharding->dimensions[list].axes;
  if (list - sharding->rank == REPLICATED_LIST) return sharding->replicated;
  return list - sharding->rank == UNREDUCED_LIST ? sharding->unreduced : sharding->manual;
}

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

// Two parts of one axis may be used together if one ends where, or a whole factor before, the other
// starts.
static bool parts_clash(mr_axis_part a, mr_axis_part b) {
  if (a.axis != b.axis) return false;
  if (a.size == 1 && b.size == 1) return true;
  return b.pre_size % (a.pre_size * a.size) != 0 && a.pre_size % (b.pre_size * b.size) != 0;
}

static bool clashes_with_earlier(const mr_sharding *sharding, int list, int position) {
  mr_axis_part part = list_at(sharding, list).items[position];
  for (int earlier = 0; earlier <= list; earlier++) {
    mr_axis_parts parts = list_at(sharding, earlier);
    for (int i = 0; i < (earlier == list ? position : parts.count); i++) {
      if (parts_clash(part, parts.items[i])) return true;
    }
  }
  return false;
}

typedef struct refusal {
  mr_arena *arena;
  const mr_sharding *sharding;
  mr_status cause;
} refusal;

static mr_status spell_refusal(void *state) {
  refusal *refusal = state;
  const char *text = mr_sharding_text(refusal->arena, refusal->sharding, MR_MESH_INLINE);
  refusal->cause = mr_status_add_context(refusal->cause, "%s", text);
  return MR_OK;
}

// Without memory for the text, the cause stands alone.
static mr_status refuse(const mr_sharding *sharding, mr_status cause) {
  refusal refusal = {mr_arena_create(NULL), sharding, cause};
  if (refusal.arena) mr_status_destroy(mr_guard(spell_refusal, &refusal));
  mr_arena_destroy(refusal.arena);
  return refusal.cause;
}

static mr_status check_parts(const mr_mesh *mesh, mr_axis_parts parts) {
  for (int i = 0; i < parts.count; i++) {
    mr_axis_part part = parts.items[i];
    if (part.axis < 0 || part.axis >= mesh->axis_count) {
      return mr_status_create(MR_INVALID_ARGUMENT, "the mesh has no axis %d", part.axis);
    }
    mr_mesh_axis axis = mesh->axes[part.axis];
    if (part.pre_size < 1 || part.size < 1 || axis.size % ((int64_t)part.pre_size * part.size)) {
      return mr_status_create(MR_INVALID_ARGUMENT,
                              "the sub-axis \"%s\":(%d)%d does not divide an axis of size %d",
                              axis.name, part.pre_size, part.size, axis.size);
    }
  }
  return MR_OK;
}

mr_status mr_sharding_check(const mr_sharding *sharding, mr_integers shape) {
  MR_TRY(mr_mesh_check(sharding->mesh));
  int list_count = sharding->rank + OTHER_LIST_COUNT;
  for (int list = 0; list < list_count; list++) {
    MR_TRY(check_parts(sharding->mesh, list_at(sharding, list)));
  }
  for (int list = 0; list < list_count; list++) {
    mr_axis_parts parts = list_at(sharding, list);
    for (int i = 0; i < parts.count; i++) {
      if (!clashes_with_earlier(sharding, list, i)) continue;
      const char *name = sharding->mesh->axes[parts.items[i].axis].name;
      return refuse(sharding,
                    mr_status_create(MR_INVALID_ARGUMENT, "the axis \"%s\" is used twice", name));
    }
  }
  if (sharding->rank == 0 || sharding->rank == shape.count) return MR_OK;
  return refuse(sharding, mr_status_create(MR_INVALID_ARGUMENT,
                                           "the sharding has %d dimensions, but the array has %d",
                                           sharding->rank, shape.count));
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
  for (int list = 0; list < a->rank + OTHER_LIST_COUNT; list++) {
    if (!parts_equal(list_at(a, list), list_at(b, list))) return false;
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
  for (int list = UNREDUCED_LIST; list <= MANUAL_LIST; list++) {
    int left = mr_axis_parts_index(a->mesh, list_at(a, a->rank + list), in_a);
    int right = mr_axis_parts_index(b->mesh, list_at(b, b->rank + list), in_b);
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
