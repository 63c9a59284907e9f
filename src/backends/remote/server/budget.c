#include "backends/remote/server/budget.h"

#include <malloc.h>
#include <stdlib.h>

#include "base/allocator.h"
#include "base/clock.h"

// What keeping track of a buffer costs, so that empty ones are not free.
enum { BUFFER_OVERHEAD = 512 };

typedef struct receipt {
  mr_budget *budget;
  size_t size;
} receipt;

static bool take(mr_budget *budget, size_t size) {
  size_t used = budget->used;
  do {
    if (used > budget->limit || size > budget->limit - used) {
      budget->has_refused = true;
      return false;
    }
  } while (!atomic_compare_exchange_weak(&budget->used, &used, used + size));
  *budget->total += size;
  return true;
}

void mr_budget_refund(mr_budget *budget, size_t size) {
  *budget->total -= size;
  budget->used -= size;
}

// Freeing tells no size, so a block counts as what the C library has made of it.
static void *allocate(void *state, size_t size, size_t alignment) {
  mr_budget *budget = state;
  int64_t deadline = budget->deadline;
  if ((deadline && mr_clock_now() > deadline) || !take(budget, size)) return NULL;
  void *pointer = NULL;
  if (posix_memalign(&pointer, alignment < sizeof pointer ? sizeof pointer : alignment, size)) {
    mr_budget_refund(budget, size);
    return NULL;
  }
  size_t rounding = malloc_usable_size(pointer) - size;
  budget->used += rounding;
  *budget->total += rounding;
  return pointer;
}

static void deallocate(void *budget, void *pointer) {
  mr_budget_refund(budget, malloc_usable_size(pointer));
  free(pointer);
}

void mr_budget_initialize(mr_budget *budget, size_t limit, atomic_size_t *total) {
  *budget = (mr_budget){{budget, allocate, deallocate}, limit, .total = total};
}

mr_status mr_budget_charge(mr_budget *budget, size_t size) {
  if (take(budget, size)) return MR_OK;
  return mr_status_create(MR_RESOURCE_EXHAUSTED, "out of memory: %zu bytes are needed", size);
}

static void settle(void *state) {
  receipt *charged = state;
  mr_budget_refund(charged->budget, charged->size);
  mr_deallocate(NULL, charged);
}

mr_status mr_budget_charge_buffer(mr_budget *budget, mr_buffer *buffer) {
  size_t size = buffer->size + BUFFER_OVERHEAD;
  MR_TRY(mr_budget_charge(budget, size));
  receipt *charged = mr_allocate(NULL, sizeof *charged);
  if (!charged) {
    mr_budget_refund(budget, size);
    return mr_status_out_of_memory();
  }
  *charged = (receipt){budget, size};
  buffer->release = settle;
  buffer->release_state = charged;
  return MR_OK;
}

mr_status mr_budget_explain(mr_budget *budget, mr_status status) {
  if (mr_status_get_code(status) != MR_RESOURCE_EXHAUSTED || !budget->has_refused) return status;
  budget->has_refused = false;
  mr_status explained =
      mr_status_create(MR_RESOURCE_EXHAUSTED, "%s; the server's limit for a client is %zu bytes",
                       mr_status_message(status), budget->limit);
  mr_status_destroy(status);
  return explained;
}
