// Checkpoints: named arrays in a folder, to which each rank writes its own shards. They restore
// onto any sharding and any number of ranks. These functions are not in libmeshrun_rt.
#ifndef MESHRUN_CHECKPOINT_H
#define MESHRUN_CHECKPOINT_H

#include "meshrun/sharding.h"

// The version of the format that this release writes, which is also the newest that it reads.
#define MR_CHECKPOINT_FORMAT_VERSION 1

// Blocks, and is joint (cluster.h): every rank gives the same folder, which all of them see, and
// the same names. The folder's last checkpoint stays whole until this one takes its place in one
// step. Of an array that has no sharding, rank 0's is saved. One job at a time may save to a
// folder.
MR_API mr_status mr_checkpoint_save(mr_client *client, const char *folder, const char *const *names,
                                    mr_array *const *arrays, int count);

// Reading involves no other rank.
typedef struct mr_checkpoint mr_checkpoint;

// MR_NOT_FOUND if no save to the folder has been completed.
MR_API mr_status mr_checkpoint_open(const mr_allocator *allocator, const char *folder,
                                    mr_checkpoint **out_checkpoint);
MR_API void mr_checkpoint_destroy(mr_checkpoint *checkpoint);

// In the order of the save. A name is NULL past the last. Both live as long as the checkpoint.
MR_API const char *mr_checkpoint_name(const mr_checkpoint *checkpoint, int index);
MR_API mr_status mr_checkpoint_get_type(const mr_checkpoint *checkpoint, const char *name,
                                        mr_array_type *out_type);

// Reads, and checks, only the saved shards that overlap this process's own. With a NULL `sharding`
// the array is whole, in the client's default memory.
MR_API mr_status mr_checkpoint_restore(mr_checkpoint *checkpoint, const char *name,
                                       mr_client *client, const mr_sharding *sharding,
                                       mr_array **out_array);

#endif
