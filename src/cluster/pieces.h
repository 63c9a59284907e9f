// Which rank sends which shard, when an array is read under another sharding. Shards that hold the
// same values are one *piece*.
#ifndef MESHRUN_CLUSTER_PIECES_H
#define MESHRUN_CLUSTER_PIECES_H

#include "meshrun/types.h"
#include "sharding/sharding.h"

// Below the size of the mesh. Without unreduced or manual axes, it is the tile's row-major index.
int mr_piece_at(const mr_sharding *sharding, int position);

// Whether a position of `target` holds any element that one of `source` does.
bool mr_shards_overlap(mr_array_type type, const mr_sharding *source, int source_position,
                       const mr_sharding *target, int target_position);

// For each piece, the position from which `rank` takes it: one of its own if it has the piece, and
// otherwise the first. -1 past the last piece. `owners` has the rank of each position.
void mr_choose_holders(const mr_sharding *sharding, const int *owners, int rank, int *out_holders);

#endif
