// XLA's form of a sharding, and its two spellings. Functions that take an arena need a guard.
#ifndef MESHRUN_SHARDING_XLA_H
#define MESHRUN_SHARDING_XLA_H

#include "sharding/sharding.h"

// Tuples nest no deeper, and tiles have no more dimensions.
#define MR_XLA_MOST_LEVELS 64
#define MR_XLA_MOST_TILE_RANK (MR_MAX_RANK + 3)

// Checks any sharding, and gives a deep copy in which the devices are listed. The functions that
// read a spelling do so too, and all the others expect such a one.
mr_status mr_xla_complete(mr_arena *arena, const mr_xla_sharding *sharding,
                          const mr_xla_sharding **out_sharding);

// HloSharding's text, such as {devices=[2,1,2]<=[4] last_tile_dim_replicate}.
mr_status mr_xla_parse(mr_arena *arena, const char *text, const mr_xla_sharding **out_sharding);
void mr_xla_print(mr_writer *writer, const mr_xla_sharding *sharding);

// The OpSharding protobuf.
mr_status mr_xla_decode(mr_arena *arena, mr_bytes bytes, const mr_xla_sharding **out_sharding);
void mr_xla_encode(mr_writer *writer, const mr_xla_sharding *sharding);

const mr_xla_sharding *mr_xla_from_sharding(mr_arena *arena, const mr_sharding *sharding);

// For a sharding that is no tuple and not unknown. The first spells it on a mesh of its own, which
// is the empty one where it lists no devices. The second spells it on `mesh`, or gives NULL if the
// axes of that cannot cut an array so. A maximal sharding is always on a mesh of its own.
const mr_sharding *mr_xla_on_own_mesh(mr_arena *arena, const mr_xla_sharding *xla);
const mr_sharding *mr_xla_on_mesh(mr_arena *arena, const mr_xla_sharding *xla, const mr_mesh *mesh);

#endif
