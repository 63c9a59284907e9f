// An array is a caller's handle on a buffer for each of its addressable shards.
#ifndef MESHRUN_RUNTIME_ARRAY_H
#define MESHRUN_RUNTIME_ARRAY_H

#include "meshrun/array.h"
#include "runtime/buffer.h"

typedef enum mr_array_state { MR_ARRAY_LIVE, MR_ARRAY_DELETED, MR_ARRAY_DONATED } mr_array_state;

typedef struct mr_shard {
  mr_memory *memory;
  mr_buffer *buffer;  // NULL unless the array is live.
  int position;       // In the sharding's mesh.
} mr_shard;

struct mr_array {
  mr_client *client;
  mr_array_type type;           // Of the whole array.
  const mr_sharding *sharding;  // Owned. NULL for an array that was made in one memory.
  bool is_joint;                // Every rank has a handle on it, and they read it together.
  atomic_bool is_locked;        // Guards `state` and the shards' buffers, for a few instructions.
  _Atomic mr_array_state state;
  int shard_count;
  mr_shard shards[];
};

// Makes an array that adds a reference to each of `buffers`.
mr_status mr_array_wrap(mr_array_type type, mr_buffer *const *buffers, int count,
                        mr_array **out_array);

// Gives a reference to one shard's buffer, or says what became of the array.
mr_status mr_array_get_buffer(mr_array *array, int shard, mr_buffer **out_buffer);

// MR_OK unless it has been deleted or donated.
mr_status mr_array_check_live(const mr_array *array);

// Drops the array's references to its buffers, unless it has done so before.
void mr_array_discard(mr_array *array, mr_array_state reason);

// Makes the array live again, on the buffers of `donor`, which is live and laid out alike.
void mr_array_replace_buffers(mr_array *array, const mr_array *donor);

// An array with room for `capacity` shards, and none yet. `sharding` may be NULL.
mr_status mr_array_allocate(mr_client *client, mr_array_type type, const mr_sharding *sharding,
                            int capacity, mr_array **out_array);

// Adds a reference to `buffer`.
void mr_array_add_shard(mr_array *array, mr_buffer *buffer, int position);

// Ends the making of `array`: gives it to the caller, or destroys it and returns `status`.
mr_status mr_array_hand_over(mr_array *array, mr_status status, mr_array **out_array);

// Another handle on the same data.
mr_status mr_array_share(mr_array *array, mr_array **out_array);

// Whether it spans several devices, or some process lacks its one shard.
bool mr_array_is_sharded(const mr_array *array);

// The index of the shard on `device`, which is sought from `guess` on, or -1.
int mr_array_find_shard(const mr_array *array, const mr_device *device, int guess);

// For arrays with a sharding. The first checks its arguments, and makes one without shards. The
// second adds a shard without storage.
mr_status mr_array_begin_sharded(mr_client *client, mr_array_type type, const mr_sharding *sharding,
                                 mr_array **out_array);
mr_status mr_array_add_empty_shard(mr_array *array, mr_memory *memory, int position);

// Gives NULL where the position's device is not addressable.
mr_status mr_sharding_find_memory(const mr_client *client, const mr_sharding *sharding,
                                  int position, mr_memory **out_memory);

// The sharding of an array that lies whole in `memory`.
mr_status mr_memory_sharding(const mr_memory *memory, mr_sharding **out_sharding);

#endif
