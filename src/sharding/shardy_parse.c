// Reads meshes and shardings as Shardy spells them.
#include <string.h>

#include "base/list.h"
#include "sharding/reader.h"

static const char *const reduction_names[] = {
    [MR_PENDING_SUM] = "sum", [MR_PENDING_MAX] = "max", [MR_PENDING_MIN] = "min"};

static void read_device_ids(mr_spelling_reader *reader, mr_mesh *mesh) {
  MR_LIST(int) ids = {0};
  mr_spelling_expect(reader, "device_ids");
  mr_spelling_expect(reader, "=");
  mr_spelling_expect(reader, "[");
  while (mr_spelling_next(reader, ids.count, "]")) {
    MR_PUSH(reader->arena, &ids, mr_spelling_number(reader));
  }
  if (reader->status || ids.count == 0) return;
  if (ids.count != mr_mesh_size(mesh)) {
    mr_spelling_fail(reader, "the mesh has %d devices, but %d ids", mr_mesh_size(mesh), ids.count);
    return;
  }
  mesh->device_ids = ids.items;
  reader->status = mr_mesh_check(mesh);
}

static mr_mesh *read_mesh(mr_spelling_reader *reader) {
  MR_LIST(mr_mesh_axis) axes = {0};
  mr_spelling_expect(reader, "<");
  mr_spelling_expect(reader, "[");
  while (mr_spelling_next(reader, axes.count, "]")) {
    const char *name = mr_spelling_name(reader);
    mr_spelling_expect(reader, "=");
    MR_PUSH(reader->arena, &axes, (mr_mesh_axis){name, mr_spelling_number(reader)});
  }
  mr_mesh *mesh = MR_NEW(reader->arena, mr_mesh);
  mesh->axes = axes.items;
  mesh->axis_count = axes.count;
  if (!reader->status) reader->status = mr_mesh_check(mesh);
  if (mr_spelling_accept(reader, ",")) read_device_ids(reader, mesh);
  mr_spelling_expect(reader, ">");
  return mesh;
}

// NULL after a fault.
static const mr_mesh *read_mesh_or_name(mr_spelling_reader *reader, mr_meshes meshes) {
  if (mr_spelling_accept(reader, "mesh")) {
    const mr_mesh *mesh = read_mesh(reader);
    return reader->status ? NULL : mesh;
  }
  mr_spelling_expect(reader, "@");
  const char *name = mr_spelling_name(reader);
  for (int i = 0; i < meshes.count; i++) {
    if (meshes.items[i]->name && strcmp(meshes.items[i]->name, name) == 0) return meshes.items[i];
  }
  mr_spelling_fail(reader, "there is no mesh @%s", name);
  return NULL;
}

static void read_dimensions(mr_spelling_reader *reader, mr_sharding *sharding) {
  MR_LIST(mr_dimension_sharding) dimensions = {0};
  mr_spelling_expect(reader, "[");
  while (mr_spelling_next(reader, dimensions.count, "]")) {
    mr_dimension_sharding dimension = {0};
    dimension.axes = mr_spelling_axes(reader, sharding->mesh, &dimension.is_open);
    dimension.has_priority = mr_spelling_accept(reader, "p");
    if (dimension.has_priority) dimension.priority = mr_spelling_number(reader);
    MR_PUSH(reader->arena, &dimensions, dimension);
    if (dimensions.count > MR_MAX_RANK) {
      mr_spelling_fail(reader, "more than %d dimensions", MR_MAX_RANK);
    }
  }
  sharding->dimensions = dimensions.items;
  sharding->rank = dimensions.count;
}

static void read_clause(mr_spelling_reader *reader, mr_sharding *sharding) {
  const char *clause = mr_spelling_name(reader);
  mr_spelling_expect(reader, "=");
  if (strcmp(clause, "replicated") == 0) {
    sharding->replicated = mr_spelling_axes(reader, sharding->mesh, NULL);
  } else if (strcmp(clause, "unreduced") == 0) {
    for (size_t i = 0; i < MR_COUNT_OF(reduction_names); i++) {
      if (mr_spelling_accept(reader, reduction_names[i])) sharding->reduction = i;
    }
    sharding->unreduced = mr_spelling_axes(reader, sharding->mesh, NULL);
  } else if (strcmp(clause, "manual") == 0) {
    sharding->manual = mr_spelling_axes(reader, sharding->mesh, NULL);
  } else if (strcmp(clause, "memory_kind") == 0) {
    sharding->memory_kind = mr_spelling_name(reader);
  } else {
    mr_spelling_fail(reader, "unknown clause '%s'", clause);
  }
}

static const mr_sharding *read_sharding(mr_spelling_reader *reader, mr_meshes meshes) {
  mr_sharding *sharding = MR_NEW(reader->arena, mr_sharding);
  mr_spelling_accept(reader, "#sdy.sharding");
  mr_spelling_expect(reader, "<");
  sharding->mesh = read_mesh_or_name(reader, meshes);
  if (!sharding->mesh) return sharding;
  mr_spelling_expect(reader, ",");
  read_dimensions(reader, sharding);
  while (mr_spelling_next(reader, 1, ">")) read_clause(reader, sharding);
  static const int64_t any_sizes[MR_MAX_RANK] = {0};
  if (!reader->status) {
    reader->status = mr_sharding_check(sharding, (mr_integers){any_sizes, sharding->rank});
  }
  return sharding;
}

mr_status mr_mesh_parse(mr_arena *arena, const char *name, const char *text,
                        const mr_mesh **out_mesh) {
  mr_spelling_reader reader = mr_spelling_start(arena, text);
  if (!mr_spelling_accept(&reader, "#sdy.mesh")) mr_spelling_accept(&reader, "mesh");
  mr_mesh *mesh = read_mesh(&reader);
  MR_TRY(mr_spelling_finish(&reader));
  if (name) mesh->name = mr_arena_format(arena, "%s", name);
  *out_mesh = mesh;
  return MR_OK;
}

mr_status mr_sharding_parse(mr_arena *arena, mr_meshes meshes, const char *text,
                            const mr_sharding **out_sharding) {
  mr_spelling_reader reader = mr_spelling_start(arena, text);
  const mr_sharding *sharding = read_sharding(&reader, meshes);
  MR_TRY(mr_spelling_finish(&reader));
  *out_sharding = sharding;
  return MR_OK;
}

mr_status mr_shardings_parse(mr_arena *arena, mr_meshes meshes, const char *text,
                             mr_shardings *out_shardings) {
  mr_spelling_reader reader = mr_spelling_start(arena, text);
  MR_LIST(const mr_sharding *) list = {0};
  if (mr_spelling_accept(&reader, "#sdy.sharding_per_value")) {
    mr_spelling_expect(&reader, "<");
    mr_spelling_expect(&reader, "[");
    while (mr_spelling_next(&reader, list.count, "]")) {
      MR_PUSH(arena, &list, read_sharding(&reader, meshes));
    }
    mr_spelling_expect(&reader, ">");
  } else {
    MR_PUSH(arena, &list, read_sharding(&reader, meshes));
  }
  MR_TRY(mr_spelling_finish(&reader));
  *out_shardings = (mr_shardings){list.items, list.count};
  return MR_OK;
}
