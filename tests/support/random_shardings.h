// Random shardings for the values of a program.
#ifndef MESHRUN_TESTS_SUPPORT_RANDOM_SHARDINGS_H
#define MESHRUN_TESTS_SUPPORT_RANDOM_SHARDINGS_H

#include "sharding/sharding.h"
#include "support/random_program.h"

// A mesh of that many devices, at times in a shuffled order.
const mr_mesh *mr_random_mesh(mr_arena *arena, uint64_t *seed, int device_count);

// With sub-axes, open dimensions, priorities and replicated axes, and no regard for sizes.
const mr_sharding *mr_random_sharding(mr_arena *arena, uint64_t *seed, const mr_mesh *mesh,
                                      int rank);

// States shardings for most arguments and some ops and results, over two meshes of 1 to 8 devices.
// They depend on the arguments alone. Returns the number of devices.
int mr_shard_at_random(const mr_random_program *program);

#endif
