// An allocator that counts, and can fail.
#ifndef MESHRUN_TESTS_SUPPORT_LEDGER_H
#define MESHRUN_TESTS_SUPPORT_LEDGER_H

#include <stdatomic.h>

#include "meshrun/allocator.h"

typedef struct mr_ledger {
  atomic_int attempts;
  atomic_int live;
  int first_failure;  // Counts attempts from 1. Zero for none.
  int last_failure;
} mr_ledger;

mr_allocator mr_ledger_allocator(mr_ledger *ledger);

#endif
