// A guard (arena.h) over the rest of a function, for APIs with too many small entries to give each
// a callback.
#ifndef MESHRUN_BASE_GUARD_H
#define MESHRUN_BASE_GUARD_H

#include <setjmp.h>

// Makes `guard` the innermost, and returns the one that was.
jmp_buf *mr_guard_exchange(jmp_buf *guard);

static inline void mr_guard_restore(jmp_buf *const *outer) {
  mr_guard_exchange(*outer);
}

// The statement after it runs when memory has run out, and must return. It may read only the
// variables that have not changed since.
#define MR_ON_OUT_OF_MEMORY                                                          \
  jmp_buf mr_own_guard;                                                              \
  __attribute__((cleanup(mr_guard_restore), unused)) jmp_buf *const mr_outer_guard = \
      mr_guard_exchange(&mr_own_guard);                                              \
  if (setjmp(mr_own_guard))

#endif
