// Meshes of devices, and parts of their axes. Queries trust that a mesh passes mr_mesh_check.
#ifndef MESHRUN_SHARDING_MESH_H
#define MESHRUN_SHARDING_MESH_H

#include <stdbool.h>

#include "base/arena.h"
#include "meshrun/sharding.h"

#define MR_MAX_MESH_DEVICES (1 << 20)

typedef struct mr_mesh_axis {
  const char *name;
  int size;
} mr_mesh_axis;

// A grid of devices. A position is a row-major index into it. A mesh with no axes and one id is
// that single device; with neither it is the empty mesh, which stands for whatever devices run.
typedef struct mr_mesh {
  const char *name;  // Without the @, or NULL.
  const mr_mesh_axis *axes;
  int axis_count;
  const int *device_ids;  // For each position, or NULL where each id is its position.
} mr_mesh;

typedef struct mr_axis_parts {
  const mr_axis_part *items;
  int count;
} mr_axis_parts;

// The meshes that text may refer to by name.
typedef struct mr_meshes {
  const mr_mesh *const *items;
  int count;
} mr_meshes;

// Sizes are positive, names distinct, and ids distinct and not negative.
mr_status mr_mesh_check(const mr_mesh *mesh);

int mr_mesh_size(const mr_mesh *mesh);
int mr_mesh_device_id(const mr_mesh *mesh, int position);

// -1 if there is none.
int mr_mesh_position_of(const mr_mesh *mesh, int device_id);
int mr_mesh_find_axis(const mr_mesh *mesh, const char *name);

static inline bool mr_mesh_is_empty(const mr_mesh *mesh) {
  return mesh->axis_count == 0 && !mesh->device_ids;
}

// The same axes and devices, whatever the meshes are called.
bool mr_mesh_equal(const mr_mesh *a, const mr_mesh *b);
const mr_mesh *mr_mesh_clone(mr_arena *arena, const mr_mesh *mesh);

static inline mr_axis_part mr_whole_axis(const mr_mesh *mesh, int axis) {
  return (mr_axis_part){axis, 1, mesh->axes[axis].size};
}

// The product of the sizes, and the row-major index of a position along the parts.
int mr_axis_parts_size(mr_axis_parts parts);
int mr_axis_parts_index(const mr_mesh *mesh, mr_axis_parts parts, int position);

#endif
