// Libraries register from their constructors, where no client is in reach, so these lists are the
// process's. They only grow, newest first: reading takes no lock, and what was found stays valid.
#include "runtime/calls/registry.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "base/status.h"
#include "runtime/calls/ffi_abi.h"
#include "runtime/types.h"

typedef struct entry {
  const struct entry *next;
  mr_custom_call target;
  int64_t type_id;
  mr_release_function deleter;
  char texts[];
} entry;

static _Atomic(const entry *) targets;
static _Atomic(const entry *) types;

static mr_status add(_Atomic(const entry *) *list, const entry *fields) {
  size_t name_size = strlen(fields->target.name) + 1;
  size_t platform_size = strlen(fields->target.platform) + 1;
  entry *added = malloc(sizeof *added + name_size + platform_size);
  if (!added) return mr_status_out_of_memory();
  *added = *fields;
  added->target.name = memcpy(added->texts, fields->target.name, name_size);
  added->target.platform = memcpy(added->texts + name_size, fields->target.platform, platform_size);
  while (!atomic_compare_exchange_weak(list, &added->next, added)) continue;
  return MR_OK;
}

// XLA calls the CPU "Host", and ignores case.
static const char *usual_name(const char *platform) {
  return !platform || strcasecmp(platform, "host") == 0 ? MR_HOST_PLATFORM : platform;
}

const mr_custom_call *mr_find_custom_call(const char *name, const char *platform) {
  platform = usual_name(platform);
  for (const entry *item = targets; item && name; item = item->next) {
    const mr_custom_call *target = &item->target;
    if (strcmp(target->name, name) != 0 || strcasecmp(target->platform, platform) != 0) continue;
    return target->function ? target : NULL;
  }
  return NULL;
}

uint64_t mr_hash_target_names(void) {
  uint64_t sum = 0;
  for (const entry *item = targets; item; item = item->next) {
    const mr_custom_call *target = &item->target;
    if (mr_find_custom_call(target->name, target->platform) != target) continue;
    sum += mr_hash_bytes(item->texts, strlen(target->name) + 1 + strlen(target->platform));
  }
  return sum;
}

static bool is_same(const mr_custom_call *a, const mr_custom_call *b) {
  return a->function == b->function && a->state == b->state && a->instantiate == b->instantiate &&
         a->prepare == b->prepare && a->initialize == b->initialize &&
         a->convention == b->convention && a->traits == b->traits;
}

mr_status mr_register_custom_call(const mr_custom_call *target) {
  mr_custom_call whole;
  MR_TRY(mr_read_sized(target, &whole, sizeof whole));
  if (!whole.name || !*whole.name) {
    return mr_status_create(MR_INVALID_ARGUMENT, "a custom call needs a name");
  }
  if ((unsigned)whole.convention > MR_CALL_XLA_FFI) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the convention of '%s' is unknown", whole.name);
  }
  whole.size = sizeof whole;
  whole.platform = usual_name(whole.platform);
  const mr_custom_call *earlier = mr_find_custom_call(whole.name, whole.platform);
  if (earlier ? is_same(earlier, &whole) : !whole.function) return MR_OK;
  return add(&targets, &(entry){.target = whole});
}

mr_status mr_register_callback(const char *name, mr_call_function function, void *state) {
  return mr_register_custom_call(
      &(mr_custom_call){sizeof(mr_custom_call), name, NULL, (mr_any_function)function, state});
}

mr_status mr_register_ffi_type(const char *name, int64_t *type_id, const void *type_info) {
  if (!name || !type_id) {
    return mr_status_create(MR_INVALID_ARGUMENT, "a type needs a name, and a place for its id");
  }
  // XLA, which may come to know the same type, counts its ids from 1.
  if (!*type_id) *type_id = (int64_t)(mr_hash_bytes(name, strlen(name)) >> 2) | INT64_C(1) << 62;
  const mr_ffi_type_info *info = type_info;
  if (info && info->deleter && mr_find_ffi_deleter(*type_id) == info->deleter) return MR_OK;
  return add(&types, &(entry){.target = {.name = name, .platform = ""},
                              .type_id = *type_id,
                              .deleter = info ? info->deleter : NULL});
}

mr_release_function mr_find_ffi_deleter(int64_t type_id) {
  for (const entry *item = types; item; item = item->next) {
    if (item->type_id == type_id) return item->deleter;
  }
  return NULL;
}

mr_status mr_visit_ffi_types(mr_ffi_type_visitor visit, void *state) {
  for (const entry *item = types; item; item = item->next) {
    MR_TRY(visit(state, item->target.name, item->type_id, item->deleter));
  }
  return MR_OK;
}
