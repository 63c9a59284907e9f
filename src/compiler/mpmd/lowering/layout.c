#include "compiler/mpmd/lowering/lowering.h"

static bool have_same_partial_results(const mr_sharding *a, const mr_sharding *b, int position) {
  if (mr_axis_parts_size(a->unreduced) != mr_axis_parts_size(b->unreduced)) return false;
  if (mr_axis_parts_size(a->unreduced) == 1) return true;
  return a->reduction == b->reduction && mr_axis_parts_index(a->mesh, a->unreduced, position) ==
                                             mr_axis_parts_index(b->mesh, b->unreduced, position);
}

bool mr_same_layout(const mr_sharding *a, const mr_sharding *b, mr_integers shape) {
  int size = mr_mesh_size(a->mesh);
  if (size != mr_mesh_size(b->mesh)) return false;
  if (size == 1 || a == b) return true;
  for (int position = 0; position < size; position++) {
    if (!have_same_partial_results(a, b, position)) return false;
    for (int axis = 0; axis < shape.count; axis++) {
      if (mr_sharding_tile_count(a, axis) != mr_sharding_tile_count(b, axis) ||
          mr_sharding_tile_index(a, axis, position) != mr_sharding_tile_index(b, axis, position)) {
        return false;
      }
    }
  }
  return true;
}
