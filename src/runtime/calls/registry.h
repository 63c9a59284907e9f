// The targets that the process has registered.
#ifndef MESHRUN_RUNTIME_CALLS_REGISTRY_H
#define MESHRUN_RUNTIME_CALLS_REGISTRY_H

#include "meshrun/custom_call.h"

#define MR_HOST_PLATFORM "cpu"

// Stands for the set of names that are registered, with their platforms.
uint64_t mr_hash_target_names(void);

// What frees a handler's state of this type, or NULL.
mr_release_function mr_find_ffi_deleter(int64_t type_id);

// Calls `visit` for each type that is registered, until one fails.
typedef mr_status (*mr_ffi_type_visitor)(void *state, const char *name, int64_t type_id,
                                         mr_release_function deleter);
mr_status mr_visit_ffi_types(mr_ffi_type_visitor visit, void *state);

#endif
