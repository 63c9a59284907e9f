// The shardings that cross the public API own their memory and count their references. Each is an
// mr_sharding like any other, but only these may be retained or given to meshrun/sharding.h.
#ifndef MESHRUN_SHARDING_HANDLE_H
#define MESHRUN_SHARDING_HANDLE_H

#include "sharding/sharding.h"

// Runs under a guard, and makes a sharding that points into `arena` alone.
typedef mr_status (*mr_sharding_builder)(mr_arena *arena, const void *state,
                                         const mr_sharding **out_sharding);

// Checks what `build` has made.
mr_status mr_sharding_build(const mr_allocator *allocator, mr_sharding_builder build,
                            const void *state, mr_sharding **out_sharding);

// A handle on a copy of any sharding.
mr_status mr_sharding_own(const mr_allocator *allocator, const mr_sharding *sharding,
                          mr_sharding **out_sharding);

const mr_allocator *mr_sharding_allocator(const mr_sharding *sharding);

// Copies and checks a caller's mesh. NULL gives NULL. Needs a guard.
mr_status mr_mesh_from_description(mr_arena *arena, const mr_mesh_description *description,
                                   const mr_mesh **out_mesh);

// Whether an array of `type` can have this sharding. The error spells both.
mr_status mr_sharding_check_type(const mr_sharding *sharding, mr_array_type type);

#endif
