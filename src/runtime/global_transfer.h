// Moving the data of arrays that have a sharding. As for any other array, what is there already
// moves at once, and what is still being computed moves on a transfer queue when it is ready.
#ifndef MESHRUN_RUNTIME_GLOBAL_TRANSFER_H
#define MESHRUN_RUNTIME_GLOBAL_TRANSFER_H

#include "runtime/array.h"

// Blocks if `out_event` is NULL. `out_data` has room for the whole array.
mr_status mr_download_sharded(mr_array *array, void *out_data, mr_event **out_event);

// For a client that spans ranks. All of them call it.
mr_status mr_gather_sharded(mr_array *array, bool is_receiver, void *out_data);

// mr_array_reshard. Without `stays_joint`, each rank names a target among its own devices.
mr_status mr_reshard(mr_array *array, const mr_sharding *sharding, mr_copy_mode mode,
                     bool stays_joint, mr_array **out_array);

#endif
