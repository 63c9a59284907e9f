#include "backends/remote/server/holdings.h"

#include "base/allocator.h"
#include "base/hash.h"
#include "meshrun/array.h"
#include "meshrun/executable.h"

typedef struct mr_holdings_entry {
  struct mr_holdings_entry *next;
  int64_t id;
  mr_holding holding;
} entry;

static void release(mr_holding holding) {
  mr_array_destroy(holding.array);
  mr_executable_destroy(holding.executable);
  mr_status_destroy(holding.failure);
}

static entry **bucket_of(const mr_holdings *holdings, int64_t id) {
  return &holdings->buckets[mr_hash_combine(0, (uint64_t)id) % holdings->bucket_count];
}

static void insert(mr_holdings *holdings, entry *added) {
  entry **bucket = bucket_of(holdings, added->id);
  added->next = *bucket;
  *bucket = added;
}

// NULL if the id is not there.
static entry **find(const mr_holdings *holdings, int64_t id) {
  if (!holdings->count) return NULL;
  entry **place = bucket_of(holdings, id);
  while (*place && (*place)->id != id) place = &(*place)->next;
  return *place ? place : NULL;
}

static bool make_room(mr_holdings *holdings) {
  if (holdings->count < holdings->bucket_count) return true;
  mr_holdings grown = {holdings->allocator, NULL, 2 * holdings->bucket_count + 64, holdings->count};
  grown.buckets = (entry **)mr_allocate(grown.allocator, grown.bucket_count * sizeof(entry *));
  if (!grown.buckets) return false;
  for (size_t i = 0; i < holdings->bucket_count; i++) {
    for (entry *each = holdings->buckets[i], *next; each; each = next) {
      next = each->next;
      insert(&grown, each);
    }
  }
  mr_deallocate(holdings->allocator, (void *)holdings->buckets);
  *holdings = grown;
  return true;
}

mr_status mr_holdings_add(mr_holdings *holdings, int64_t id, mr_holding holding) {
  mr_holdings_drop(holdings, id);
  entry *added = make_room(holdings) ? mr_allocate(holdings->allocator, sizeof *added) : NULL;
  if (!added) {
    release(holding);
    return mr_status_out_of_memory();
  }
  *added = (entry){NULL, id, holding};
  insert(holdings, added);
  holdings->count++;
  return MR_OK;
}

mr_status mr_holdings_find_array(const mr_holdings *holdings, int64_t id, mr_array **out_array) {
  entry **place = find(holdings, id);
  if (place && (*place)->holding.failure) return mr_status_clone((*place)->holding.failure);
  *out_array = place ? (*place)->holding.array : NULL;
  return *out_array ? MR_OK : mr_status_create(MR_INVALID_ARGUMENT, "the server has no such array");
}

mr_status mr_holdings_find_executable(const mr_holdings *holdings, int64_t id,
                                      mr_executable **out_executable) {
  entry **place = find(holdings, id);
  *out_executable = place ? (*place)->holding.executable : NULL;
  if (*out_executable) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "the server has no such executable");
}

static void drop_at(mr_holdings *holdings, entry **place) {
  entry *dropped = *place;
  *place = dropped->next;
  holdings->count--;
  release(dropped->holding);
  mr_deallocate(holdings->allocator, dropped);
}

void mr_holdings_drop(mr_holdings *holdings, int64_t id) {
  entry **place = find(holdings, id);
  if (place) drop_at(holdings, place);
}

void mr_holdings_clear(mr_holdings *holdings) {
  for (size_t i = 0; i < holdings->bucket_count; i++) {
    while (holdings->buckets[i]) drop_at(holdings, &holdings->buckets[i]);
  }
  mr_deallocate(holdings->allocator, (void *)holdings->buckets);
  *holdings = (mr_holdings){holdings->allocator};
}
