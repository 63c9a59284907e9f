// The workers of one client.
#ifndef MESHRUN_BASE_THREAD_POOL_H
#define MESHRUN_BASE_THREAD_POOL_H

#include <stdint.h>

#include "base/status.h"
#include "meshrun/allocator.h"

typedef struct mr_thread_pool mr_thread_pool;

// `thread` is below mr_thread_pool_size, and no two tasks of one loop share it at the same time.
typedef void (*mr_task_function)(void *state, int64_t task, int thread);

// The CPUs in this process's affinity, and the same capped by its cgroup's quota.
int mr_core_count(void);
int mr_default_thread_count(void);

// `thread_count` includes the caller of a loop, and 0 means the default. Workers start on first
// use.
mr_status mr_thread_pool_create(const mr_allocator *allocator, int thread_count,
                                mr_thread_pool **out_pool);
void mr_thread_pool_destroy(mr_thread_pool *pool);

// NULL is a pool of one thread, here and below.
int mr_thread_pool_size(const mr_thread_pool *pool);

// Runs tasks 0 to `task_count` - 1 and returns when all are done. The caller takes part, and does
// all the work where no worker is free, so loops may nest and may come from many threads at once.
// Each thread starts on its own contiguous share, so that equal loops find their data in the same
// core's cache. Tasks run in the caller's floating-point mode. Allocates nothing.
void mr_parallel_for(mr_thread_pool *pool, int64_t task_count, mr_task_function function,
                     void *state);

#endif
