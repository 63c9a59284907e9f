#include "support/ledger.h"

#include <stdlib.h>

static void *allocate(void *state, size_t size, size_t alignment) {
  mr_ledger *ledger = state;
  int attempt = ++ledger->attempts;
  void *pointer = NULL;
  if (attempt >= ledger->first_failure && attempt <= ledger->last_failure) return NULL;
  if (posix_memalign(&pointer, alignment < 8 ? 8 : alignment, size) != 0) return NULL;
  ledger->live++;
  return pointer;
}

static void deallocate(void *state, void *pointer) {
  ((mr_ledger *)state)->live--;
  free(pointer);
}

mr_allocator mr_ledger_allocator(mr_ledger *ledger) {
  return (mr_allocator){ledger, allocate, deallocate};
}
