// Opening a plugin, and calling it.
#ifndef MESHRUN_BACKENDS_PJRT_PLUGIN_H
#define MESHRUN_BACKENDS_PJRT_PLUGIN_H

#include <pjrt_c_api.h>

#include "base/arena.h"

// The arguments of the function PJRT_`name`.
#define MR_PJRT_ARGUMENTS(name, ...)                           \
  (PJRT_##name##_Args) {                                       \
    .struct_size = PJRT_##name##_Args_STRUCT_SIZE, __VA_ARGS__ \
  }

// An older plugin's table ends early.
#define MR_PJRT_HAS(api, name) \
  (offsetof(PJRT_Api, PJRT_##name) < (api)->struct_size && (api)->PJRT_##name)

// Calls PJRT_`name`, and gives an mr_status.
#define MR_PJRT_CALL(api, name, arguments)                      \
  (MR_PJRT_HAS(api, name) && !mr_pjrt_has_forked()              \
       ? mr_pjrt_take_error(api, (api)->PJRT_##name(arguments)) \
       : mr_pjrt_refuse_call("PJRT_" #name))

// For a function that releases something, and whose failure nobody could act on.
#define MR_PJRT_RELEASE(api, name, ...) \
  mr_status_destroy(MR_PJRT_CALL(api, name, &MR_PJRT_ARGUMENTS(name, __VA_ARGS__)))

// Loads and initialises the plugin, which then stays until the process ends.
mr_status mr_pjrt_open_plugin(const char *path, const PJRT_Api **out_api);

// Checks that this build can call through the table. It comes before any call.
mr_status mr_pjrt_admit_api(const PJRT_Api *api);

// Takes `error`, which may be NULL.
mr_status mr_pjrt_take_error(const PJRT_Api *api, PJRT_Error *error);

// A plugin's threads do not survive a fork, so in the child any call might wait for ever.
bool mr_pjrt_has_forked(void);
mr_status mr_pjrt_refuse_call(const char *function);

// Takes `status`, and says what is missing if the plugin answered "unimplemented".
mr_status mr_pjrt_name_gap(mr_status status, const char *feature);

// Waits for `event`, which may be NULL, and destroys it.
mr_status mr_pjrt_take_event(const PJRT_Api *api, PJRT_Event *event);

#endif
