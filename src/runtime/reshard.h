// Moving the elements of an array between shards, and between shards and the host. All of these
// block, work on any back end, and expect the buffers that they read to be computed.
#ifndef MESHRUN_RUNTIME_RESHARD_H
#define MESHRUN_RUNTIME_RESHARD_H

#include "runtime/buffer.h"
#include "sharding/sharding.h"

// The device ids of the sharding play no part here: shards are known by their positions.
typedef struct mr_sharded_data {
  mr_array_type type;  // Of the whole array.
  const mr_sharding *sharding;
  mr_buffer *const *buffers;  // For each position of the sharding's mesh, or NULL if out of reach.
} mr_sharded_data;

// A whole array on the host, in a grid of equal tiles. The last of them may end in padding.
typedef struct mr_tiled_data {
  mr_array_type type;
  mr_array_type tile_type;
  // By its row-major index. NULL for an array of zeros.
  mr_status (*read)(void *state, int64_t tile, const void **out_data);
  void *state;
} mr_tiled_data;

// Each gives `target`, which has the type of a shard and no storage yet, the part of the array that
// `position` holds under `sharding`. The first reads only the shards that overlap that part, and of
// equal ones prefers the target's device.
mr_status mr_fill_shard(const mr_sharded_data *source, const mr_sharding *sharding, int position,
                        mr_buffer *target);
mr_status mr_upload_shard(const mr_tiled_data *source, const mr_sharding *sharding, int position,
                          mr_buffer *target);

// mr_array_from_host_sharded, which reads only the tiles that this process's shards overlap.
mr_status mr_array_from_tiles(mr_client *client, const mr_sharding *sharding,
                              const mr_tiled_data *source, mr_array **out_array);

// Writes the whole array, with any pending reduction done.
mr_status mr_download_shards(const mr_allocator *allocator, const mr_sharded_data *source,
                             void *out_data);

// A shard of the source that can stand for the one of `position` as it is, or NULL. It is on the
// preferred device if one there will do. It need not be computed yet.
mr_buffer *mr_find_equal_shard(const mr_sharded_data *source, const mr_sharding *sharding,
                               int position, const mr_device *preferred);

// The type of every shard. Its dimensions are kept in `storage`, which has room for them.
mr_array_type mr_shard_array_type(const mr_sharding *sharding, mr_array_type type,
                                  int64_t *storage);

#endif
