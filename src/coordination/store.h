// The service's keys and values, and the requests that wait for a key. The service's lock guards
// it. A function that takes an id answers that request, now or later, unless it returns an error.
#ifndef MESHRUN_COORDINATION_STORE_H
#define MESHRUN_COORDINATION_STORE_H

#include "coordination/member.h"
#include "coordination/protocol.h"

// A zeroed store is empty.
typedef struct mr_store {
  const mr_allocator *allocator;
  struct mr_store_item *entries;
  struct mr_store_item *waits;
  size_t size;
} mr_store;

void mr_store_clear(mr_store *store);

mr_status mr_store_set(mr_store *store, const char *key, mr_bytes value, bool overwrites);
void mr_store_delete(mr_store *store, const char *key);
mr_status mr_store_get(mr_store *store, mr_member *member, uint64_t id, const char *key,
                       bool waits);
mr_status mr_store_list(mr_store *store, mr_member *member, uint64_t id, const char *prefix);

// Fails one wait with its time-out, if it is still there.
void mr_store_expire(mr_store *store, const mr_member *member, uint64_t id);

// Fails every wait with `error`, which is borrowed.
void mr_store_fail(mr_store *store, mr_status error);

#endif
