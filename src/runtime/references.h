// Counting the owners of a shared object. A count starts at 1.
#ifndef MESHRUN_RUNTIME_REFERENCES_H
#define MESHRUN_RUNTIME_REFERENCES_H

#include <stdatomic.h>
#include <stdbool.h>

static inline void mr_reference_add(atomic_int *count) {
  atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}

// True for the last owner, who then sees all that the others did.
static inline bool mr_reference_drop(atomic_int *count) {
  return atomic_fetch_sub_explicit(count, 1, memory_order_acq_rel) == 1;
}

static inline bool mr_reference_is_sole(const atomic_int *count) {
  return atomic_load_explicit(count, memory_order_acquire) == 1;
}

#endif
