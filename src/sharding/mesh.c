#include "sharding/mesh.h"

#include <string.h>

static mr_status check_axes(const mr_mesh *mesh) {
  int64_t size = 1;
  for (int i = 0; i < mesh->axis_count; i++) {
    mr_mesh_axis axis = mesh->axes[i];
    if (!axis.name) return mr_status_create(MR_INVALID_ARGUMENT, "mesh axis %d has no name", i);
    if (axis.size < 1) {
      return mr_status_create(MR_INVALID_ARGUMENT, "the mesh axis \"%s\" has size %d", axis.name,
                              axis.size);
    }
    if (mr_mesh_find_axis(mesh, axis.name) != i) {
      return mr_status_create(MR_INVALID_ARGUMENT, "the mesh has two axes named \"%s\"", axis.name);
    }
    size *= axis.size;
    if (size > MR_MAX_MESH_DEVICES) {
      return mr_status_create(MR_INVALID_ARGUMENT, "the mesh has more than %d devices",
                              MR_MAX_MESH_DEVICES);
    }
  }
  return MR_OK;
}

// Looks for repeats one window of ids at a time, so that it needs no memory from the heap.
static mr_status check_ids(const int *ids, int count) {
  enum { WINDOW = 1 << 16 };
  for (int64_t first = 0; first <= INT32_MAX;) {
    uint8_t seen[WINDOW / 8] = {0};
    int64_t next = INT64_MAX;
    for (int i = 0; i < count; i++) {
      if (ids[i] < 0) {
        return mr_status_create(MR_INVALID_ARGUMENT, "the mesh has the device id %d", ids[i]);
      }
      int64_t offset = ids[i] - first;
      if (offset >= WINDOW) next = mr_min(next, ids[i]);
      if (offset < 0 || offset >= WINDOW) continue;
      if (seen[offset / 8] & (1 << (offset % 8))) {
        return mr_status_create(MR_INVALID_ARGUMENT, "the mesh lists device %d twice", ids[i]);
      }
      seen[offset / 8] |= (uint8_t)(1 << (offset % 8));
    }
    first = next;
  }
  return MR_OK;
}

mr_status mr_mesh_check(const mr_mesh *mesh) {
  MR_TRY(check_axes(mesh));
  return mesh->device_ids ? check_ids(mesh->device_ids, mr_mesh_size(mesh)) : MR_OK;
}

int mr_mesh_size(const mr_mesh *mesh) {
  int size = 1;
  for (int i = 0; i < mesh->axis_count; i++) size *= mesh->axes[i].size;
  return size;
}

int mr_mesh_device_id(const mr_mesh *mesh, int position) {
  return mesh->device_ids ? mesh->device_ids[position] : position;
}

int mr_mesh_position_of(const mr_mesh *mesh, int device_id) {
  int size = mr_mesh_size(mesh);
  if (!mesh->device_ids) return device_id >= 0 && device_id < size ? device_id : -1;
  for (int position = 0; position < size; position++) {
    if (mesh->device_ids[position] == device_id) return position;
  }
  return -1;
}

int mr_mesh_find_axis(const mr_mesh *mesh, const char *name) {
  for (int i = 0; i < mesh->axis_count; i++) {
    if (strcmp(mesh->axes[i].name, name) == 0) return i;
  }
  return -1;
}

bool mr_mesh_equal(const mr_mesh *a, const mr_mesh *b) {
  if (a == b) return true;
  if (a->axis_count != b->axis_count || mr_mesh_is_empty(a) != mr_mesh_is_empty(b)) return false;
  for (int i = 0; i < a->axis_count; i++) {
    if (a->axes[i].size != b->axes[i].size) return false;
    if (strcmp(a->axes[i].name, b->axes[i].name) != 0) return false;
  }
  for (int position = mr_mesh_size(a) - 1; position >= 0; position--) {
    if (mr_mesh_device_id(a, position) != mr_mesh_device_id(b, position)) return false;
  }
  return true;
}

const mr_mesh *mr_mesh_clone(mr_arena *arena, const mr_mesh *mesh) {
  mr_mesh_axis *axes = MR_NEW_ARRAY(arena, mr_mesh_axis, mesh->axis_count);
  for (int i = 0; i < mesh->axis_count; i++) {
    axes[i] = (mr_mesh_axis){mr_arena_format(arena, "%s", mesh->axes[i].name), mesh->axes[i].size};
  }
  mr_mesh *copy = MR_NEW(arena, mr_mesh);
  copy->axes = axes;
  copy->axis_count = mesh->axis_count;
  if (mesh->name) copy->name = mr_arena_format(arena, "%s", mesh->name);
  if (mesh->device_ids) {
    size_t size = (size_t)mr_mesh_size(mesh) * sizeof(int);
    copy->device_ids = mr_arena_copy(arena, mesh->device_ids, size);
  }
  return copy;
}

int mr_axis_parts_size(mr_axis_parts parts) {
  int size = 1;
  for (int i = 0; i < parts.count; i++) size *= parts.items[i].size;
  return size;
}

int mr_axis_parts_index(const mr_mesh *mesh, mr_axis_parts parts, int position) {
  int index = 0;
  for (int i = 0; i < parts.count; i++) {
    mr_axis_part part = parts.items[i];
    int stride = mesh->axes[part.axis].size / (part.pre_size * part.size);
    for (int axis = part.axis + 1; axis < mesh->axis_count; axis++) stride *= mesh->axes[axis].size;
    index = index * part.size + position / stride % part.size;
  }
  return index;
}
