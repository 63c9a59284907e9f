#include "backends/pjrt/rendezvous.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"

enum { POLL_MICROSECONDS = 5000 };

// A key may be of any length and hold any byte.
static void name_file(const char *folder, const char *key, size_t key_size, char *out_path) {
  snprintf(out_path, PATH_MAX, "%s/%016" PRIx64, folder, mr_hash_bytes(key, key_size));
}

// Takes `status`.
static PJRT_Error *report(PJRT_CallbackError *make_error, mr_status status) {
  if (!status) return NULL;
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
static mr_status read_value(const char *path, char **out_value, size_t *out_size) {
  mr_file file;
  MR_TRY(mr_file_read(NULL, path, &file));
  *out_size = file.size;
  *out_value = malloc(file.size + 1);
  if (*out_value && file.size) memcpy(*out_value, file.data, file.size);
  mr_file_close(&file);
  return *out_value ? MR_OK : mr_status_out_of_memory();
}

static PJRT_Error *put(PJRT_KeyValuePutCallback_Args *request) {
  char path[PATH_MAX];
  name_file(request->user_arg, request->key, request->key_size, path);
  return report(request->callback_error,
                mr_file_write(NULL, path, request->value, request->value_size));
}

static PJRT_Error *try_get(PJRT_KeyValueTryGetCallback_Args *request) {
  char path[PATH_MAX];
  name_file(request->user_arg, request->key, request->key_size, path);
  request->value_deleter_callback = free_value;
  mr_status status =
      access(path, F_OK) == 0
          ? read_value(path, &request->value, &request->value_size)
          : mr_status_create(MR_NOT_FOUND, "no key %.*s", (int)request->key_size, request->key);
  return report(request->callback_error, status);
}

static PJRT_Error *get(PJRT_KeyValueGetCallback_Args *request) {
  char path[PATH_MAX];
  name_file(request->user_arg, request->key, request->key_size, path);
  request->value_deleter_callback = free_value;
  int64_t deadline = mr_clock_now() + (int64_t)request->timeout_in_ms * 1000000;
  while (access(path, F_OK) != 0) {
    if (request->timeout_in_ms >= 0 && mr_clock_now() > deadline) {
      return report(
          request->callback_error,
          mr_status_create(MR_DEADLINE_EXCEEDED, "no process has put %.*s into %s",
                           (int)request->key_size, request->key, (const char *)request->user_arg));
    }
    usleep(POLL_MICROSECONDS);
  }
  return report(request->callback_error, read_value(path, &request->value, &request->value_size));
}

void mr_pjrt_set_rendezvous(PJRT_Client_Create_Args *request, const char *folder) {
  request->kv_put_callback = put;
  request->kv_get_callback = get;
  request->kv_try_get_callback = try_get;
  request->kv_put_user_arg = (void *)folder;
  request->kv_get_user_arg = (void *)folder;
  request->kv_try_get_user_arg = (void *)folder;
}
