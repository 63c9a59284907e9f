#include "backends/pjrt/rendezvous.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"

#include "coordination/client.h"
#include "runtime/types.h"

enum { POLL_MICROSECONDS = 5000 };

struct mr_pjrt_store {
  mr_coordination *coordination;  // Or NULL for files.
  const char *folder;             // Of the files, or of the keys.
};

// A key may be of any length and hold any byte.
static void name_entry(const mr_pjrt_store *store, mr_bytes key, char *out_path) {
  snprintf(out_path, PATH_MAX, "%s/%016" PRIx64, store->folder, mr_hash_bytes(key.data, key.size));
}

// Takes `status`.
static PJRT_Error *report(PJRT_CallbackError *make_error, mr_bytes key, mr_status status) {
  if (!status) return NULL;
  status = mr_status_add_context(status, "the key %.*s", (int)key.size, (const char *)key.data);
  const char *message = mr_status_message(status);
  PJRT_Error *error =
      (*make_error)((PJRT_Error_Code)mr_status_get_code(status), message, strlen(message));
  mr_status_destroy(status);
  return error;
}

static void free_value(char *value) {
  free(value);
}

// The plugin frees the value with no context, so it cannot come from the client's allocator.
static mr_status hand_over(const void *data, size_t size, char **out_value, size_t *out_size) {
  *out_size = size;
  *out_value = malloc(size + 1);
  if (*out_value && size) memcpy(*out_value, data, size);
  return *out_value ? MR_OK : mr_status_out_of_memory();
}

static mr_status await_file(const char *path, double seconds, mr_file *out_file) {
  for (int64_t deadline = mr_clock_after(seconds); access(path, F_OK) != 0;) {
    if (mr_clock_now() >= deadline) {
      return mr_status_create(seconds ? MR_DEADLINE_EXCEEDED : MR_NOT_FOUND,
                              "no process has written %s", path);
    }
    usleep(POLL_MICROSECONDS);
  }
  return mr_file_read(NULL, path, out_file);
}

static mr_status fetch(const mr_pjrt_store *store, mr_bytes key, double seconds, char **out_value,
                       size_t *out_size) {
  char path[PATH_MAX];
  name_entry(store, key, path);
  if (store->coordination) {
    mr_blob value;
    MR_TRY(mr_coordination_get(store->coordination, path, seconds, &value));
    mr_status status = hand_over(value.data, value.size, out_value, out_size);
    mr_blob_destroy(&value);
    return status;
  }
  mr_file file = {0};
  MR_TRY(await_file(path, seconds, &file));
  mr_status status = hand_over(file.data, file.size, out_value, out_size);
  mr_file_close(&file);
  return status;
}

static PJRT_Error *put(PJRT_KeyValuePutCallback_Args *request) {
  const mr_pjrt_store *store = request->user_arg;
  mr_bytes key = {request->key, request->key_size};
  char path[PATH_MAX];
  name_entry(store, key, path);
  mr_status status = store->coordination
                         ? mr_coordination_set(store->coordination, path, request->value,
                                               request->value_size, true)
                         : mr_file_write(NULL, path, request->value, request->value_size);
  return report(request->callback_error, key, status);
}

static PJRT_Error *try_get(PJRT_KeyValueTryGetCallback_Args *request) {
  mr_bytes key = {request->key, request->key_size};
  request->value_deleter_callback = free_value;
  return report(request->callback_error, key,
                fetch(request->user_arg, key, 0, &request->value, &request->value_size));
}

static PJRT_Error *get(PJRT_KeyValueGetCallback_Args *request) {
  mr_bytes key = {request->key, request->key_size};
  int milliseconds = request->timeout_in_ms;
  double seconds = milliseconds < 0 ? INFINITY : 1e-3 * (double)mr_max(milliseconds, 1);
  request->value_deleter_callback = free_value;
  return report(request->callback_error, key,
                fetch(request->user_arg, key, seconds, &request->value, &request->value_size));
}

void mr_pjrt_lend_store(mr_pjrt_store *store, PJRT_Client_Create_Args *request) {
  if (!store) return;
  request->kv_put_callback = put;
  request->kv_get_callback = get;
  request->kv_try_get_callback = try_get;
  request->kv_put_user_arg = store;
  request->kv_get_user_arg = store;
  request->kv_try_get_user_arg = store;
}

// Removes every setting of this name, and returns the text of the last, or NULL.
static const char *take_text(mr_option_list *settings, const char *name) {
  const char *text = NULL;
  int kept = 0;
  for (int i = 0; i < settings->count; i++) {
    if (strcmp(settings->items[i].name, name) == 0) {
      text = settings->items[i].text;
    } else {
      settings->items[kept++] = settings->items[i];
    }
  }
  settings->count = kept;
  return text;
}

static int find_number(const mr_option_list *settings, const char *name, int fallback) {
  const mr_option *found = mr_find_option(settings->items, (size_t)settings->count, name);
  return found ? (int)mr_max(mr_min(found->integer, INT_MAX), INT_MIN) : fallback;
}

static void release_coordination(void *coordination) {
  mr_coordination_destroy(coordination);
}

static void leave_job(void *coordination) {
  mr_status_destroy(mr_coordination_shut_down(coordination));
  mr_coordination_destroy(coordination);
}

static mr_status join_job(mr_arena *arena, const char *address, const mr_option_list *settings,
                          mr_coordination **out_coordination) {
  mr_coordination_service_options service = {sizeof service};
  mr_coordination_options options = {.size = sizeof options,
                                     .address = address,
                                     .process_id = find_number(settings, "node_id", 0),
                                     .process_count = find_number(settings, "num_nodes", 1),
                                     .service = &service,
                                     .allocator = mr_arena_allocator(arena)};
  MR_TRY(mr_coordination_connect(&options, out_coordination));
  mr_arena_defer(arena, leave_job, *out_coordination);
  return MR_OK;
}

// Each of a job's clients gets keys of its own. The processes make their clients in one order.
static mr_status claim_folder(mr_arena *arena, mr_pjrt_store *store) {
  for (int client = 0;; client++) {
    store->folder = mr_arena_format(arena, "pjrt/%d", client);
    const char *claim = mr_arena_format(arena, "%s/process %d", store->folder,
                                        mr_coordination_process_id(store->coordination));
    mr_status status = mr_coordination_set(store->coordination, claim, NULL, 0, false);
    if (mr_status_get_code(status) != MR_ALREADY_EXISTS) return status;
    mr_status_destroy(status);
  }
}

static void add_number(mr_arena *arena, mr_option_list *settings, const char *name, int number) {
  if (mr_find_option(settings->items, (size_t)settings->count, name)) return;
  MR_PUSH(arena, settings, (mr_option){name, MR_OPTION_INTEGER, .integer = number});
}

mr_status mr_pjrt_open_store(mr_arena *arena, mr_coordination *coordination,
                             mr_option_list *settings, mr_pjrt_store **out_store) {
  const char *folder = take_text(settings, "rendezvous");
  const char *address = take_text(settings, "coordinator");
  *out_store = NULL;
  if (coordination) {
    mr_arena_defer(arena, release_coordination, mr_coordination_retain(coordination));
    add_number(arena, settings, "node_id", mr_coordination_process_id(coordination));
    add_number(arena, settings, "num_nodes", mr_coordination_process_count(coordination));
  } else if (address) {
    MR_TRY(join_job(arena, address, settings, &coordination));
  } else if (!folder) {
    if (find_number(settings, "num_nodes", 1) <= 1) return MR_OK;
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "several nodes need the option coordinator, the HOST:PORT of node 0, "
                            "or the option rendezvous, an empty folder that all share");
  }
  *out_store = MR_NEW(arena, mr_pjrt_store);
  **out_store = (mr_pjrt_store){coordination, mr_copy_optional_text(arena, folder)};
  return coordination ? claim_folder(arena, *out_store) : mr_make_directories(arena, folder, 0700);
}
