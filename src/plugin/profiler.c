// As elsewhere in the plugin, an error is a status.
#include "plugin/profiler.h"

#include "backends/pjrt/profiler_api.h"
#include "base/allocator.h"
#include "base/protobuf.h"
#include "profile/recording.h"
#include "profile/xspace.h"

typedef struct session {
  mr_profile_options options;
  mr_profile *profile;  // NULL until it starts.
  mr_writer space;      // In the profile's arena.
} session;

static void destroy_error(mr_pjrt_error_query *query) {
  mr_status_destroy(query->error);
}

static void get_error_message(mr_pjrt_error_query *query) {
  mr_plugin_give_text(mr_status_message(query->error), &query->message, &query->message_size);
}

static void *get_error_code(mr_pjrt_error_query *query) {
  query->code = (int)mr_status_get_code(query->error);
  return NULL;
}

// Without a version, the levels have their defaults. With one, a level that is absent is 0.
static mr_profile_options read_options(mr_bytes message) {
  uint64_t values[MR_PJRT_VERSION_FIELD + 1] = {0};
  for (mr_proto_field field; mr_proto_read_field(&message, &field);) {
    if (field.number < MR_COUNT_OF(values)) values[field.number] = field.value;
  }
  mr_profile_options options = {.size = sizeof options};
  if (!values[MR_PJRT_VERSION_FIELD]) return options;
  if (values[MR_PJRT_HOST_LEVEL_FIELD] < 2) options.host_level = MR_TRACE_OFF;
  if (!values[MR_PJRT_DEVICE_LEVEL_FIELD]) options.device_level = MR_TRACE_OFF;
  return options;
}

static void *create(mr_pjrt_profiler_creation *creation) {
  session *state = mr_allocate(NULL, sizeof *state);
  if (!state) return mr_status_out_of_memory();
  state->options = read_options((mr_bytes){creation->options, creation->options_size});
  creation->profiler = state;
  return NULL;
}

static void *destroy(mr_pjrt_profiler_call *call) {
  session *state = call->profiler;
  if (state) mr_profile_destroy(state->profile);
  mr_deallocate(NULL, state);
  return NULL;
}

static void *start(mr_pjrt_profiler_call *call) {
  session *state = call->profiler;
  mr_profile_destroy(state->profile);
  *state = (session){state->options};
  return mr_profile_start_embedded(&state->options, &state->profile);
}

static void *stop(mr_pjrt_profiler_call *call) {
  const session *state = call->profiler;
  return state->profile ? mr_profile_stop(state->profile) : NULL;
}

static mr_status write_space(void *request) {
  session *state = request;
  MR_TRY(mr_profile_check_stopped(state->profile));
  mr_writer space = {state->profile->arena};
  mr_xspace_write(&space, state->profile, true);
  state->space = space;
  return MR_OK;
}

static void *collect(mr_pjrt_profiler_call *call) {
  session *state = call->profiler;
  if (state->profile && !state->space.size) MR_TRY(mr_guard(write_space, state));
  if (call->buffer && state->space.size) {
    memmove(call->buffer, state->space.data, state->space.size);
  } else {
    call->buffer = (uint8_t *)state->space.data;
  }
  call->buffer_size = state->space.size;
  return NULL;
}

void mr_plugin_add_profiler(PJRT_Api *api) {
  static const mr_pjrt_profiler_api functions = {.struct_size = sizeof functions,
                                                 .destroy_error = destroy_error,
                                                 .get_error_message = get_error_message,
                                                 .get_error_code = get_error_code,
                                                 .create = create,
                                                 .destroy = destroy,
                                                 .start = start,
                                                 .stop = stop,
                                                 .collect = collect};
  static mr_pjrt_profiler_extension extension = {{sizeof extension, PJRT_Extension_Type_Profiler},
                                                 &functions};
  extension.base.next = api->extension_start;
  api->extension_start = &extension.base;
}
