// An array is a caller's handle on a buffer for each of its addressable shards.
#ifndef MESHRUN_RUNTIME_ARRAY_H
#define MESHRUN_RUNTIME_ARRAY_H

#include "meshrun/array.h"
#include "runtime/buffer.h"

typedef enum mr_array_state { MR_ARRAY_LIVE, MR_ARRAY_DELETED, MR_ARRAY_DONATED } mr_array_state;

typedef struct mr_shard {
  mr_memory *memory;
  mr_buffer *buffer;  // NULL unless the array is live.
} mr_shard;

struct mr_array {
  mr_client *client;
  mr_array_type type;     // Of the whole array.
  atomic_bool is_locked;  // Guards `state` and the shards' buffers, for a few instructions.
  _Atomic mr_array_state state;
  int shard_count;
  mr_shard shards[];
};

// Makes an array that adds a reference to each of `buffers`.
mr_status mr_array_wrap(mr_array_type type, mr_buffer *const *buffers, int count,
                        mr_array **out_array);

// Gives a reference to one shard's buffer, or says what became of the array.
mr_status mr_array_get_buffer(mr_array *array, int shard, mr_buffer **out_buffer);

// Drops the array's references to its buffers, unless it has done so before.
void mr_array_discard(mr_array *array, mr_array_state reason);

// Makes an array of one shard live again, on `buffer`, to which it adds a reference.
void mr_array_replace_buffer(mr_array *array, mr_buffer *buffer);

#endif
