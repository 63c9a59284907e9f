// Arrays on devices. They are dense and row-major.
//
// An array whose data has been deleted or donated still has its type, and must still be destroyed;
// any use of its data is an error. The result of an asynchronous call may not be computed yet. It
// can be passed on at once, and if its call fails, so does everything that uses it.
#ifndef MESHRUN_ARRAY_H
#define MESHRUN_ARRAY_H

#include "meshrun/sharding.h"
#include "meshrun/types.h"

// An array of zeros.
MR_API mr_status mr_array_create(mr_memory *memory, mr_array_type type, mr_array **out_array);

// Copies `data` before it returns.
MR_API mr_status mr_array_from_host(mr_memory *memory, mr_array_type type, const void *data,
                                    mr_array **out_array);

// Uses `data` in place where the memory is on the host and `data` is aligned to an element, and
// otherwise copies it. It is never written, not even by donation, unless the array is given as a
// result to mr_execute_into. `release`, which may be NULL, is called once meshrun is done with
// `data`, but not if this fails.
MR_API mr_status mr_array_borrow(mr_memory *memory, mr_array_type type, const void *data,
                                 mr_release_function release, void *release_state,
                                 mr_array **out_array);

// Calls in flight keep the data that they need, here and in mr_array_delete.
MR_API void mr_array_destroy(mr_array *array);

// Frees the data and keeps the handle.
MR_API void mr_array_delete(mr_array *array);

// True after donation too.
MR_API bool mr_array_is_deleted(const mr_array *array);

// The dimensions live as long as the array.
MR_API mr_array_type mr_array_get_type(const mr_array *array);
MR_API size_t mr_array_byte_size(const mr_array *array);
MR_API mr_client *mr_array_client(const mr_array *array);

// Those of the first addressable shard.
MR_API mr_device *mr_array_device(const mr_array *array);
MR_API mr_memory *mr_array_memory(const mr_array *array);
MR_API bool mr_array_is_on_host(const mr_array *array);

// Blocks until the array is computed, and returns the error of its computation.
MR_API mr_status mr_array_await(mr_array *array);
MR_API mr_status mr_array_ready_event(mr_array *array, mr_event **out_event);

// Blocks. `size` must be the array's size in bytes.
MR_API mr_status mr_array_to_host(mr_array *array, void *out_data, size_t size);

// `out_data` must stay valid until the event is ready.
MR_API mr_status mr_array_to_host_async(mr_array *array, void *out_data, size_t size,
                                        mr_event **out_event);

// Blocks until the array is computed, and gives the address of its data in its memory. That is
// valid until the array is destroyed, deleted, donated or given as a result to mr_execute_into. To
// hold it for longer, take it from a copy made with MR_COPY_REUSE.
MR_API mr_status mr_array_data(mr_array *array, void **out_data);

typedef enum mr_copy_mode {
  MR_COPY_ALWAYS,  // The copy has data of its own.
  MR_COPY_REUSE,   // Within one memory, the two arrays share their data.
  MR_COPY_DONATE   // The source is deleted, and within one memory its data moves.
} mr_copy_mode;

// To any memory of the same client. A sharded array is gathered there.
MR_API mr_status mr_array_copy(mr_array *array, mr_memory *memory, mr_copy_mode mode,
                               mr_array **out_array);

// Global arrays, which have a shard on each device of a sharding. Only the shards of addressable
// devices exist, in the order of their positions. All the functions above take them too, but for
// mr_array_data, which needs a single shard.

// Copies each device's part of `data`, the whole array, before it returns. NULL `data` is zeros.
MR_API mr_status mr_array_from_host_sharded(mr_client *client, const mr_sharding *sharding,
                                            mr_array_type type, const void *data,
                                            mr_array **out_array);

// Shares the data of `shards`: for each addressable device of the sharding, in any order, an array
// of the shard shape on that device alone. They stay valid, and must still be destroyed.
MR_API mr_status mr_array_assemble(const mr_sharding *sharding, mr_array_type type,
                                   mr_array *const *shards, int shard_count, mr_array **out_array);

MR_API int mr_array_shard_count(const mr_array *array);

// An array on one device that shares the data of a shard. `out_position` may be NULL.
MR_API mr_status mr_array_get_shard(mr_array *array, int index, mr_array **out_shard,
                                    int *out_position);

// The caller releases it. An array that was made in one memory has that device's alone.
MR_API mr_status mr_array_get_sharding(const mr_array *array, mr_sharding **out_sharding);

// To any sharding over the client's devices: another layout, mesh or memory kind. The mode applies
// to each shard that is already as it should be.
MR_API mr_status mr_array_reshard(mr_array *array, const mr_sharding *sharding, mr_copy_mode mode,
                                  mr_array **out_array);

#endif
