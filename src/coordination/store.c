#include "coordination/store.h"

#include <string.h>

#include "base/allocator.h"

#define LARGEST_STORE ((size_t)1 << 30)

// An entry, or a wait for one.
typedef struct mr_store_item {
  struct mr_store_item *next;  // The one added before it.
  size_t size;
  mr_entry entry;
  mr_member *member;
  uint64_t id;
  char bytes[];
} item;

static mr_status push(mr_store *store, item **list, const char *key, mr_bytes value) {
  size_t key_size = strlen(key) + 1;
  size_t size = sizeof(item) + key_size + value.size;
  if (size > LARGEST_STORE - store->size) {
    return mr_status_create(MR_RESOURCE_EXHAUSTED, "the store is full, at 1 GiB");
  }
  item *added = mr_allocate(store->allocator, size);
  if (!added) return mr_status_out_of_memory();
  *added = (item){*list, size, {added->bytes, {added->bytes + key_size, value.size}}};
  memcpy(added->bytes, key, key_size);
  if (value.size) memcpy(added->bytes + key_size, value.data, value.size);
  store->size += size;
  *list = added;
  return MR_OK;
}

static void drop(mr_store *store, item **place) {
  item *dropped = *place;
  *place = dropped->next;
  store->size -= dropped->size;
  mr_deallocate(store->allocator, dropped);
}

// The place of the next item with this key, which holds NULL if there is none.
static item **find(item **place, const char *key) {
  while (*place && strcmp((*place)->entry.key, key) != 0) place = &(*place)->next;
  return place;
}

static bool begins_with(const item *candidate, const char *prefix) {
  return strncmp(candidate->entry.key, prefix, strlen(prefix)) == 0;
}

static void answer(mr_member *member, uint64_t id, mr_entries entries) {
  mr_member_post(member, &(mr_outgoing){MR_FRAME_ANSWER, id, mr_archive_entries, &entries});
}

void mr_store_clear(mr_store *store) {
  while (store->entries) drop(store, &store->entries);
  while (store->waits) drop(store, &store->waits);
}

mr_status mr_store_set(mr_store *store, const char *key, mr_bytes value, bool overwrites) {
  bool exists = *find(&store->entries, key) != NULL;
  if (exists && !overwrites) {
    return mr_status_create(MR_ALREADY_EXISTS, "the key '%s' is set already", key);
  }
  MR_TRY(push(store, &store->entries, key, value));
  item *added = store->entries;
  if (exists) drop(store, find(&added->next, key));
  for (item **wait = &store->waits; *(wait = find(wait, key));) {
    answer((*wait)->member, (*wait)->id, (mr_entries){&added->entry, 1});
    drop(store, wait);
  }
  return MR_OK;
}

void mr_store_delete(mr_store *store, const char *key) {
  bool is_folder = *key && key[strlen(key) - 1] == '/';
  for (item **place = &store->entries; *place;) {
    if (is_folder ? begins_with(*place, key) : strcmp((*place)->entry.key, key) == 0) {
      drop(store, place);
    } else {
      place = &(*place)->next;
    }
  }
}

mr_status mr_store_get(mr_store *store, mr_member *member, uint64_t id, const char *key,
                       bool waits) {
  item *found = *find(&store->entries, key);
  if (found) {
    answer(member, id, (mr_entries){&found->entry, 1});
    return MR_OK;
  }
  if (!waits) return mr_status_create(MR_NOT_FOUND, "the key '%s' is not set", key);
  MR_TRY(push(store, &store->waits, key, (mr_bytes){0}));
  store->waits->member = member;
  store->waits->id = id;
  return MR_OK;
}

mr_status mr_store_list(mr_store *store, mr_member *member, uint64_t id, const char *prefix) {
  int count = 0;
  for (item *each = store->entries; each; each = each->next) count += begins_with(each, prefix);
  mr_entries found = {mr_allocate(store->allocator, (size_t)(count + 1) * sizeof(mr_entry)), count};
  if (!found.items) return mr_status_out_of_memory();
  for (item *each = store->entries; each; each = each->next) {
    if (begins_with(each, prefix)) found.items[--count] = each->entry;
  }
  answer(member, id, found);
  mr_deallocate(store->allocator, found.items);
  return MR_OK;
}

void mr_store_expire(mr_store *store, const mr_member *member, uint64_t id) {
  item **place = &store->waits;
  while (*place && ((*place)->member != member || (*place)->id != id)) place = &(*place)->next;
  if (!*place) return;
  mr_status error = mr_status_create(MR_DEADLINE_EXCEEDED, "the key '%s' was not set in time",
                                     (*place)->entry.key);
  mr_member_answer((*place)->member, id, error);
  mr_status_destroy(error);
  drop(store, place);
}

void mr_store_fail(mr_store *store, mr_status error) {
  while (store->waits) {
    mr_member_answer(store->waits->member, store->waits->id, error);
    drop(store, &store->waits);
  }
}
