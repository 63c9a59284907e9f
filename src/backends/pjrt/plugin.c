#include "backends/pjrt/plugin.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { MOST_PLUGINS = 64 };

mr_status mr_pjrt_take_error(const PJRT_Api *api, PJRT_Error *error) {
  if (!error) return MR_OK;
  PJRT_Error_Message_Args text = MR_PJRT_ARGUMENTS(Error_Message, .error = error);
  PJRT_Error_GetCode_Args code = MR_PJRT_ARGUMENTS(Error_GetCode, .error = error);
  api->PJRT_Error_Message(&text);
  PJRT_Error *second = api->PJRT_Error_GetCode(&code);
  bool has_code =
      !second && code.code > PJRT_Error_Code_OK && code.code <= PJRT_Error_Code_UNAUTHENTICATED;
  mr_status status = mr_status_create(has_code ? (mr_status_code)code.code : MR_UNKNOWN, "%.*s",
                                      (int)text.message_size, text.message);
  if (second) api->PJRT_Error_Destroy(&MR_PJRT_ARGUMENTS(Error_Destroy, .error = second));
  api->PJRT_Error_Destroy(&MR_PJRT_ARGUMENTS(Error_Destroy, .error = error));
  return status;
}

static bool has_forked;

static void note_fork(void) {
  has_forked = true;
}

static void watch_for_forks(void) {
  pthread_atfork(NULL, NULL, note_fork);
}

bool mr_pjrt_has_forked(void) {
  return has_forked;
}

mr_status mr_pjrt_refuse_call(const char *function) {
  if (has_forked) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "a PJRT plugin cannot be used after a fork; start the process anew");
  }
  return mr_status_create(MR_UNIMPLEMENTED, "the plugin has no %s", function);
}

mr_status mr_pjrt_name_gap(mr_status status, const char *feature) {
  if (mr_status_get_code(status) != MR_UNIMPLEMENTED) return status;
  return mr_status_add_context(status, "the plugin has no %s", feature);
}

mr_status mr_pjrt_take_event(const PJRT_Api *api, PJRT_Event *event) {
  if (!event) return MR_OK;
  mr_status status =
      MR_PJRT_CALL(api, Event_Await, &MR_PJRT_ARGUMENTS(Event_Await, .event = event));
  MR_PJRT_RELEASE(api, Event_Destroy, .event = event);
  return status;
}

mr_status mr_pjrt_admit_api(const PJRT_Api *api) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_for_forks);
  if (!api || !MR_PJRT_HAS(api, Error_Destroy) || !MR_PJRT_HAS(api, Error_Message) ||
      !MR_PJRT_HAS(api, Error_GetCode)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "its table of PJRT functions is empty");
  }
  const PJRT_Api_Version *version = &api->pjrt_api_version;
  if (version->major_version == PJRT_API_MAJOR) return MR_OK;
  return mr_status_create(
      MR_FAILED_PRECONDITION, "the plugin has version %d.%d of the PJRT API, and meshrun has %d.%d",
      version->major_version, version->minor_version, PJRT_API_MAJOR, PJRT_API_MINOR);
}

// A plugin's state belongs to the process, and some cannot be initialised twice.
static mr_status initialize_once(const PJRT_Api *api) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static const PJRT_Api *initialized[MOST_PLUGINS];
  pthread_mutex_lock(&mutex);
  int place = 0;
  while (place < MOST_PLUGINS - 1 && initialized[place] && initialized[place] != api) place++;
  mr_status status = MR_OK;
  if (initialized[place] != api) {
    status = MR_PJRT_CALL(api, Plugin_Initialize, &MR_PJRT_ARGUMENTS(Plugin_Initialize));
    if (!status) initialized[place] = api;
  }
  pthread_mutex_unlock(&mutex);
  return status;
}

mr_status mr_pjrt_open_plugin(const char *path, const PJRT_Api **out_api) {
  if (access(path, R_OK) != 0) {
    return mr_status_create(MR_NOT_FOUND, "cannot read the PJRT plugin %s: %s", path,
                            strerror(errno));
  }
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    return mr_status_create(MR_INVALID_ARGUMENT, "%s is not a PJRT plugin that loads here: %s",
                            path, dlerror());
  }
  const PJRT_Api *(*get_api)(void) = (const PJRT_Api *(*)(void))dlsym(library, "GetPjrtApi");
  if (!get_api) {
    dlclose(library);
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "%s is a library, but not a PJRT plugin: it has no GetPjrtApi", path);
  }
  *out_api = get_api();
  MR_TRY_IN(mr_pjrt_admit_api(*out_api), "%s", path);
  MR_TRY_IN(initialize_once(*out_api), "initialising %s", path);
  return MR_OK;
}
