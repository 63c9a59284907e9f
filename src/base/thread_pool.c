#include "base/thread_pool.h"

int mr_thread_pool_size(const mr_thread_pool *pool) {
  (void)pool;
  return 1;
}
