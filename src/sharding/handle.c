#include "sharding/handle.h"

#include <stdatomic.h>
#include <string.h>

#include "base/list.h"

typedef struct handle {
  mr_sharding sharding;
  atomic_int references;
  mr_arena *arena;
  const char *text;
  mr_mesh_description mesh;
} handle;

typedef struct construction {
  mr_arena *arena;
  mr_sharding_builder build;
  const void *state;
  handle *made;
} construction;

static mr_mesh_description describe_mesh(mr_arena *arena, const mr_mesh *mesh) {
  const char **names = MR_NEW_ARRAY(arena, const char *, mesh->axis_count);
  int *sizes = MR_NEW_ARRAY(arena, int, mesh->axis_count);
  for (int i = 0; i < mesh->axis_count; i++) {
    names[i] = mesh->axes[i].name;
    sizes[i] = mesh->axes[i].size;
  }
  return (mr_mesh_description){sizeof(mr_mesh_description), names, sizes, mesh->device_ids,
                               (size_t)mesh->axis_count};
}

static mr_status construct(void *state) {
  construction *work = state;
  const mr_sharding *sharding = NULL;
  MR_TRY(work->build(work->arena, work->state, &sharding));
  MR_TRY(mr_sharding_check(sharding, (mr_integers){NULL, sharding->rank}));
  work->made = MR_NEW(work->arena, handle);
  *work->made =
      (handle){*sharding, 1, work->arena, mr_sharding_text(work->arena, sharding, MR_MESH_INLINE),
               describe_mesh(work->arena, sharding->mesh)};
  return MR_OK;
}

mr_status mr_sharding_build(const mr_allocator *allocator, mr_sharding_builder build,
                            const void *state, mr_sharding **out_sharding) {
  construction work = {mr_arena_create(allocator), build, state};
  if (!work.arena) return mr_status_out_of_memory();
  mr_status status = mr_guard(construct, &work);
  if (status) {
    mr_arena_destroy(work.arena);
    return status;
  }
  *out_sharding = &work.made->sharding;
  return MR_OK;
}

mr_sharding *mr_sharding_retain(const mr_sharding *sharding) {
  handle *owner = (handle *)sharding;
  if (owner) atomic_fetch_add_explicit(&owner->references, 1, memory_order_relaxed);
  return (mr_sharding *)owner;
}

void mr_sharding_release(const mr_sharding *sharding) {
  handle *owner = (handle *)sharding;
  if (owner && atomic_fetch_sub(&owner->references, 1) == 1) mr_arena_destroy(owner->arena);
}

const mr_allocator *mr_sharding_allocator(const mr_sharding *sharding) {
  return mr_arena_allocator(((const handle *)sharding)->arena);
}

static mr_status build_clone(mr_arena *arena, const void *state, const mr_sharding **out_sharding) {
  *out_sharding = mr_sharding_clone(arena, state);
  return MR_OK;
}

mr_status mr_sharding_own(const mr_allocator *allocator, const mr_sharding *sharding,
                          mr_sharding **out_sharding) {
  return mr_sharding_build(allocator, build_clone, sharding, out_sharding);
}

mr_status mr_mesh_from_description(mr_arena *arena, const mr_mesh_description *description,
                                   const mr_mesh **out_mesh) {
  *out_mesh = NULL;
  if (!description) return MR_OK;
  if (description->size < sizeof *description) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the mesh's `size` is %zu; set it to its sizeof",
                            description->size);
  }
  size_t count = description->axis_count;
  if (count > MR_MAX_MESH_DEVICES ||
      (count && (!description->axis_names || !description->axis_sizes))) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the mesh lacks the names or sizes of its %zu axes", count);
  }
  mr_mesh_axis *axes = MR_NEW_ARRAY(arena, mr_mesh_axis, count);
  for (size_t i = 0; i < count; i++) {
    axes[i] = (mr_mesh_axis){description->axis_names[i], description->axis_sizes[i]};
  }
  mr_mesh mesh = {NULL, axes, (int)count, description->device_ids};
  MR_TRY(mr_mesh_check(&mesh));
  *out_mesh = mr_mesh_clone(arena, &mesh);
  return MR_OK;
}

typedef struct named_request {
  const mr_mesh_description *mesh;
  const char *const *axes;
  int rank;
} named_request;

static mr_status read_axis_names(mr_arena *arena, const mr_mesh *mesh, const char *names,
                                 mr_axis_parts *out_parts) {
  MR_LIST(mr_axis_part) parts = {0};
  while (names && *(names += strspn(names, ", "))) {
    size_t length = strcspn(names, ", ");
    const char *name = mr_arena_copy_text(arena, names, length);
    int axis = mr_mesh_find_axis(mesh, name);
    if (axis < 0) {
      return mr_status_create(MR_INVALID_ARGUMENT, "%s has no axis \"%s\"",
                              mr_mesh_text(arena, mesh), name);
    }
    MR_PUSH(arena, &parts, mr_whole_axis(mesh, axis));
    names += length;
  }
  *out_parts = (mr_axis_parts){parts.items, parts.count};
  return MR_OK;
}

static mr_status build_named(mr_arena *arena, const void *state, const mr_sharding **out_sharding) {
  const named_request *request = state;
  mr_dimension_sharding *dimensions = MR_NEW_ARRAY(arena, mr_dimension_sharding, request->rank);
  mr_sharding *sharding = MR_NEW(arena, mr_sharding);
  *sharding = (mr_sharding){.dimensions = dimensions, .rank = request->rank};
  MR_TRY(mr_mesh_from_description(arena, request->mesh, &sharding->mesh));
  for (int i = 0; request->axes && i < request->rank; i++) {
    MR_TRY(read_axis_names(arena, sharding->mesh, request->axes[i], &dimensions[i].axes));
  }
  *out_sharding = sharding;
  return MR_OK;
}

mr_status mr_sharding_create(const mr_allocator *allocator, const mr_mesh_description *mesh,
                             const char *const *axes, int rank, mr_sharding **out_sharding) {
  if (!mesh) return mr_status_create(MR_INVALID_ARGUMENT, "the mesh for a sharding is NULL");
  if (rank < 0 || rank > MR_MAX_RANK) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the sharding's rank is %d; expected 0 to %d",
                            rank, MR_MAX_RANK);
  }
  return mr_sharding_build(allocator, build_named, &(named_request){mesh, axes, rank},
                           out_sharding);
}

mr_status mr_sharding_create_single_device(const mr_allocator *allocator, int device_id,
                                           mr_sharding **out_sharding) {
  mr_mesh mesh = {.device_ids = &device_id};
  return mr_sharding_own(allocator, &(mr_sharding){.mesh = &mesh}, out_sharding);
}

mr_status mr_sharding_with_memory_kind(const mr_sharding *sharding, const char *memory_kind,
                                       mr_sharding **out_sharding) {
  mr_sharding changed = *sharding;
  changed.memory_kind = memory_kind && *memory_kind ? memory_kind : NULL;
  return mr_sharding_own(mr_sharding_allocator(sharding), &changed, out_sharding);
}

mr_status mr_sharding_with_devices(const mr_sharding *sharding, const int *device_ids,
                                   int device_count, mr_sharding **out_sharding) {
  if (device_count != mr_mesh_size(sharding->mesh) || !device_ids) {
    return mr_status_create(MR_INVALID_ARGUMENT, "%s has %d devices, but %d are listed",
                            mr_sharding_to_text(sharding), mr_mesh_size(sharding->mesh),
                            device_ids ? device_count : 0);
  }
  mr_mesh mesh = *sharding->mesh;
  mesh.device_ids = device_ids;
  mr_sharding changed = *sharding;
  changed.mesh = &mesh;
  return mr_sharding_own(mr_sharding_allocator(sharding), &changed, out_sharding);
}

const char *mr_sharding_to_text(const mr_sharding *sharding) {
  return ((const handle *)sharding)->text;
}

mr_mesh_description mr_sharding_mesh(const mr_sharding *sharding) {
  return ((const handle *)sharding)->mesh;
}

int mr_sharding_device_count(const mr_sharding *sharding) {
  return mr_mesh_size(sharding->mesh);
}

int mr_sharding_device_id(const mr_sharding *sharding, int position) {
  bool is_inside = position >= 0 && position < mr_mesh_size(sharding->mesh);
  return is_inside ? mr_mesh_device_id(sharding->mesh, position) : -1;
}

const char *mr_sharding_memory_kind(const mr_sharding *sharding) {
  return sharding->memory_kind ? sharding->memory_kind : "";
}

mr_status mr_sharding_check_type(const mr_sharding *sharding, mr_array_type type) {
  bool is_sound = type.rank >= 0 && type.rank <= MR_MAX_RANK && (type.dimensions || !type.rank);
  for (int i = 0; is_sound && i < type.rank; i++) is_sound = type.dimensions[i] >= 0;
  if (!is_sound) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the array's shape is not a list of sizes");
  }
  if (sharding->rank == 0 || sharding->rank == type.rank) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "%s has %d dimensions, but the array has %d",
                          mr_sharding_to_text(sharding), sharding->rank, type.rank);
}

mr_status mr_sharding_shard_shape(const mr_sharding *sharding, mr_array_type type,
                                  int64_t *out_dimensions) {
  MR_TRY(mr_sharding_check_type(sharding, type));
  mr_shard_shape(sharding, (mr_integers){type.dimensions, type.rank}, out_dimensions);
  return MR_OK;
}

mr_status mr_sharding_index_domain(const mr_sharding *sharding, mr_array_type type, int position,
                                   int64_t *out_starts, int64_t *out_sizes) {
  MR_TRY(mr_sharding_check_type(sharding, type));
  if (mr_sharding_device_id(sharding, position) < 0) {
    return mr_status_create(MR_INVALID_ARGUMENT, "%s has no position %d",
                            mr_sharding_to_text(sharding), position);
  }
  mr_index_domain(sharding, (mr_integers){type.dimensions, type.rank}, position, out_starts,
                  out_sizes);
  return MR_OK;
}

int mr_sharding_rank(const mr_sharding *sharding) {
  return sharding->rank;
}

// One that the sharding does not have is whole and closed.
static mr_dimension_sharding dimension_at(const mr_sharding *sharding, int dimension) {
  bool is_inside = dimension >= 0 && dimension < sharding->rank;
  return is_inside ? sharding->dimensions[dimension] : (mr_dimension_sharding){0};
}

const mr_axis_part *mr_sharding_axes(const mr_sharding *sharding, int dimension, int *out_count) {
  mr_axis_parts parts = dimension_at(sharding, dimension).axes;
  if (dimension == MR_AXES_REPLICATED) parts = sharding->replicated;
  if (dimension == MR_AXES_UNREDUCED) parts = sharding->unreduced;
  if (dimension == MR_AXES_MANUAL) parts = sharding->manual;
  *out_count = parts.count;
  return parts.items;
}

bool mr_sharding_is_open(const mr_sharding *sharding, int dimension) {
  return dimension_at(sharding, dimension).is_open;
}

int mr_sharding_priority(const mr_sharding *sharding, int dimension) {
  mr_dimension_sharding found = dimension_at(sharding, dimension);
  return found.has_priority ? found.priority : -1;
}
