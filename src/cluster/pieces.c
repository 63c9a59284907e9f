#include "cluster/pieces.h"

int mr_piece_at(const mr_sharding *sharding, int position) {
  int piece = 0;
  for (int list = 0; list < sharding->rank + MR_OTHER_LIST_COUNT; list++) {
    if (list - sharding->rank == MR_REPLICATED_LIST) continue;
    mr_axis_parts axes = mr_sharding_list(sharding, list);
    piece = piece * mr_axis_parts_size(axes) + mr_axis_parts_index(sharding->mesh, axes, position);
  }
  return piece;
}

bool mr_shards_overlap(mr_array_type type, const mr_sharding *source, int source_position,
                       const mr_sharding *target, int target_position) {
  mr_integers shape = {type.dimensions, type.rank};
  int64_t starts[2][MR_MAX_RANK];
  int64_t sizes[2][MR_MAX_RANK];
  mr_index_domain(source, shape, source_position, starts[0], sizes[0]);
  mr_index_domain(target, shape, target_position, starts[1], sizes[1]);
  for (int i = 0; i < type.rank; i++) {
    int64_t end = mr_min(starts[0][i] + sizes[0][i], starts[1][i] + sizes[1][i]);
    if (end <= mr_max(starts[0][i], starts[1][i])) return false;
  }
  return true;
}

void mr_choose_holders(const mr_sharding *sharding, const int *owners, int rank, int *out_holders) {
  int count = mr_mesh_size(sharding->mesh);
  for (int piece = 0; piece < count; piece++) out_holders[piece] = -1;
  for (int position = 0; position < count; position++) {
    int *holder = &out_holders[mr_piece_at(sharding, position)];
    if (*holder < 0 || owners[position] == rank) *holder = position;
  }
}
