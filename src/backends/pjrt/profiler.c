#include "backends/pjrt/profiler.h"

#include <string.h>

#include "backends/pjrt/plugin.h"
#include "backends/pjrt/profiler_api.h"
#include "profile/recording.h"
#include "runtime/types.h"

// Takes `error`, which may be NULL.
static mr_status take_error(const mr_pjrt_profiler_api *api, void *error) {
  if (!error) return MR_OK;
  mr_pjrt_error_query query = {sizeof query, .error = error};
  api->get_error_message(&query);
  mr_status status = mr_status_create(MR_UNKNOWN, "%.*s", (int)query.message_size, query.message);
  api->destroy_error(
      &(mr_pjrt_error_query){offsetof(mr_pjrt_error_query, message), .error = error});
  return status;
}

static mr_status call(const mr_pjrt_profiler_api *api, void *(*function)(mr_pjrt_profiler_call *),
                      void *session) {
  mr_pjrt_profiler_call arguments = {offsetof(mr_pjrt_profiler_call, buffer), session};
  return take_error(api, function(&arguments));
}

static mr_status start(const void *profiler, const mr_profile_options *options,
                       void **out_session) {
  const mr_pjrt_profiler_api *api = profiler;
  if (mr_pjrt_has_forked()) return mr_pjrt_refuse_call("profiler");
  // Each field is a key and a number, of one byte each.
  const char settings[] = {
      MR_PJRT_VERSION_FIELD << 3,      1,
      MR_PJRT_HOST_LEVEL_FIELD << 3,   (char)(options->host_level - MR_TRACE_OFF),
      MR_PJRT_DEVICE_LEVEL_FIELD << 3, (char)(options->device_level != MR_TRACE_OFF)};
  mr_pjrt_profiler_creation creation = {sizeof creation, settings, sizeof settings};
  MR_TRY(take_error(api, api->create(&creation)));
  mr_status status = call(api, api->start, creation.profiler);
  if (status) mr_status_destroy(call(api, api->destroy, creation.profiler));
  *out_session = creation.profiler;
  return status;
}

static mr_status collect(const mr_pjrt_profiler_api *api, void *session, mr_blob *out_space) {
  MR_TRY(call(api, api->stop, session));
  mr_pjrt_profiler_call arguments = {sizeof arguments, session};
  MR_TRY(take_error(api, api->collect(&arguments)));
  if (!arguments.buffer_size) return MR_OK;
  MR_TRY(mr_blob_create(NULL, arguments.buffer_size, out_space));
  if (arguments.buffer) {
    memcpy(out_space->data, arguments.buffer, arguments.buffer_size);
    return MR_OK;
  }
  arguments.buffer = (uint8_t *)out_space->data;
  mr_status status = take_error(api, api->collect(&arguments));
  if (status) mr_blob_destroy(out_space);
  return status;
}

static mr_status finish(const void *profiler, void *session, mr_blob *out_space) {
  const mr_pjrt_profiler_api *api = profiler;
  if (mr_pjrt_has_forked()) return mr_pjrt_refuse_call("profiler");
  mr_status status = collect(api, session, out_space);
  mr_status_destroy(call(api, api->destroy, session));
  return status;
}

void mr_pjrt_join_profiles(const PJRT_Api *api) {
  for (const PJRT_Extension_Base *base = api->extension_start; base; base = base->next) {
    if (base->type != PJRT_Extension_Type_Profiler) continue;
    const mr_pjrt_profiler_api *profiler = ((const mr_pjrt_profiler_extension *)base)->api;
    if (profiler && profiler->struct_size >= sizeof *profiler) {
      mr_profile_add_source((mr_trace_source){profiler, start, finish});
    }
  }
}
