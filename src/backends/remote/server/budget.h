// The memory that one client may hold on the server.
//
// A client of the server's own making takes all of its memory from the budget's allocator. Where a
// back end is shared, its arrays and executables are charged one by one.
#ifndef MESHRUN_BACKENDS_REMOTE_SERVER_BUDGET_H
#define MESHRUN_BACKENDS_REMOTE_SERVER_BUDGET_H

#include "runtime/buffer.h"

typedef struct mr_budget {
  mr_allocator allocator;
  size_t limit;
  atomic_size_t used;
  atomic_size_t *total;  // Of all the budgets.
  atomic_bool has_refused;
  // Unless it is 0, the allocator refuses everything after it, which is what ends a compilation.
  _Atomic int64_t deadline;
} mr_budget;

void mr_budget_initialize(mr_budget *budget, size_t limit, atomic_size_t *total);

mr_status mr_budget_charge(mr_budget *budget, size_t size);
void mr_budget_refund(mr_budget *budget, size_t size);

// Charges for a buffer until that is gone.
mr_status mr_budget_charge_buffer(mr_budget *budget, mr_buffer *buffer);

// Takes `status`, and adds the limit to it if that was the cause.
mr_status mr_budget_explain(mr_budget *budget, mr_status status);

#endif
