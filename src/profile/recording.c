#include "profile/recording.h"

#include <inttypes.h>
#include <unistd.h>

#include "profile/arrange.h"
#include "profile/machine.h"
#include "profile/recorder.h"
#include "profile/xspace.h"
#include "runtime/types.h"

enum { DEFAULT_EVENT_LIMIT = 200000, LARGEST_EVENT_LIMIT = 1 << 28, MOST_SOURCES = 16 };

typedef struct source_session {
  bool is_open;
  void *handle;
  int64_t start;  // Since the profile's.
  mr_status failure;
  mr_blob space;
} source_session;

typedef struct recording {
  mr_recorder recorder;  // First, so that the profile's pointer to it leads here.
  mr_profile_options options;
  bool is_embedded;
  source_session sessions[MOST_SOURCES];
} recording;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;  // Guards what follows.
static mr_trace_source sources[MOST_SOURCES];
static int source_count;
static recording *current;  // The one that the sources take part in, or NULL.

static void start_source(int index) {
  source_session *session = &current->sessions[index];
  const mr_trace_source *source = &sources[index];
  session->start = mr_clock_now() - current->recorder.profile->clock_origin;
  session->failure = source->start(source->profiler, &current->options, &session->handle);
  session->is_open = !session->failure;
}

void mr_profile_add_source(mr_trace_source source) {
  pthread_mutex_lock(&mutex);
  int index = 0;
  while (index < source_count && sources[index].profiler != source.profiler) index++;
  if (index == source_count && index < MOST_SOURCES) {
    sources[source_count++] = source;
    if (current) start_source(index);
  }
  pthread_mutex_unlock(&mutex);
}

static void start_sources(recording *state) {
  pthread_mutex_lock(&mutex);
  current = state;
  for (int i = 0; i < source_count; i++) start_source(i);
  pthread_mutex_unlock(&mutex);
}

// Ends the recording, and leaves what the sources have in their sessions.
static void detach(recording *state) {
  pthread_mutex_lock(&mutex);
  mr_trace_detach(state);
  if (current == state) current = NULL;
  for (int i = 0; i < source_count; i++) {
    source_session *session = &state->sessions[i];
    if (!session->is_open) continue;
    session->failure = sources[i].finish(sources[i].profiler, session->handle, &session->space);
  }
  pthread_mutex_unlock(&mutex);
}

static void release_sessions(recording *state) {
  for (int i = 0; i < MOST_SOURCES; i++) {
    mr_status_destroy(state->sessions[i].failure);
    mr_blob_destroy(&state->sessions[i].space);
  }
}

static mr_status settle_level(const char *side, mr_trace_level *level) {
  if ((unsigned)*level > MR_TRACE_FULL) {
    return mr_status_create(MR_INVALID_ARGUMENT, "%d is no trace level for the %s", *level, side);
  }
  if (*level == MR_TRACE_DEFAULT) *level = MR_TRACE_FULL;
  return MR_OK;
}

static mr_status read_options(const mr_profile_options *theirs, mr_profile_options *out_options) {
  MR_TRY(mr_read_sized(theirs, out_options, sizeof *out_options));
  if (!out_options->event_limit) out_options->event_limit = DEFAULT_EVENT_LIMIT;
  if (out_options->event_limit > LARGEST_EVENT_LIMIT) {
    return mr_status_create(MR_INVALID_ARGUMENT, "a profile keeps at most %d events, not %zu",
                            LARGEST_EVENT_LIMIT, out_options->event_limit);
  }
  MR_TRY(settle_level("host", &out_options->host_level));
  return settle_level("device", &out_options->device_level);
}

static unsigned choose_categories(const mr_profile_options *options) {
  unsigned chosen = 0;
  if (options->host_level >= MR_TRACE_BRIEF) chosen |= 1U << MR_TRACE_ACTIVITY;
  if (options->host_level == MR_TRACE_FULL) chosen |= 1U << MR_TRACE_COMPILE | 1U << MR_TRACE_CALL;
  if (options->device_level >= MR_TRACE_BRIEF) {
    chosen |= 1U << MR_TRACE_PROGRAM | 1U << MR_TRACE_FRAGMENT | 1U << MR_TRACE_TRANSFER;
  }
  if (options->device_level == MR_TRACE_FULL) {
    chosen |= 1U << MR_TRACE_KERNEL | 1U << MR_TRACE_MEMORY;
  }
  return chosen;
}

static mr_status start_guarded(void *request) {
  recording *state = request;
  mr_profile *profile = state->recorder.profile;
  char name[256] = "";
  gethostname(name, sizeof name - 1);
  profile->host_name = mr_profile_copy_text(profile, name, sizeof name);
  mr_profile_add_plane(profile, MR_HOST_PLANE);
  state = mr_arena_copy(profile->arena, state, sizeof *state);
  profile->recorder = &state->recorder;

  profile->clock_origin = mr_clock_now();
  profile->origin = mr_clock_date();
  if (!mr_trace_attach(mr_record_batch, state, choose_categories(&state->options))) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "another profile of this process is recording; stop that one first");
  }
  if (!state->is_embedded) start_sources(state);
  return MR_OK;
}

static mr_status start(const mr_profile_options *options, bool is_embedded,
                       mr_profile **out_profile) {
  recording state = {.is_embedded = is_embedded};
  MR_TRY(read_options(options, &state.options));
  state.recorder.event_limit = (int)state.options.event_limit;
  MR_TRY(mr_profile_create(state.options.allocator, &state.recorder.profile));
  mr_status status = mr_guard(start_guarded, &state);
  if (status) mr_arena_destroy(state.recorder.profile->arena);
  *out_profile = status ? NULL : state.recorder.profile;
  return status;
}

mr_status mr_profile_start(const mr_profile_options *options, mr_profile **out_profile) {
  return start(options, false, out_profile);
}

mr_status mr_profile_start_embedded(const mr_profile_options *options, mr_profile **out_profile) {
  return start(options, true, out_profile);
}

static void take_in(mr_profile *profile, source_session *session) {
  if (session->space.size) {
    mr_bytes space = {session->space.data, session->space.size};
    session->failure = mr_xspace_add(profile, space, (mr_xspace_placing){"", session->start, true});
  }
  if (!session->failure) return;
  mr_profile_warn(profile, "a plugin's trace is missing: %s", mr_status_message(session->failure));
}

static mr_status finish_guarded(void *request) {
  recording *state = request;
  const mr_recorder *recorder = &state->recorder;
  mr_profile *profile = recorder->profile;
  if (recorder->dropped_count) {
    mr_profile_warn(profile,
                    "the timeline lacks %" PRId64
                    " events, to stay within its limit of %d; the "
                    "totals count them",
                    recorder->dropped_count, recorder->event_limit);
  }
  if (recorder->is_out_of_memory) mr_profile_warn(profile, "memory ran out, so events are missing");
  if (recorder->thread_count && !state->is_embedded) {
    mr_profile_add_peak_rates(profile, recorder->thread_count);
  }
  for (int i = 0; i < MOST_SOURCES; i++) take_in(profile, &state->sessions[i]);
  mr_profile_arrange(profile);
  return MR_OK;
}

mr_status mr_profile_stop(mr_profile *profile) {
  recording *state = (recording *)profile->recorder;
  if (!state) return MR_OK;
  int64_t end = mr_clock_now();
  detach(state);
  profile->duration = end - profile->clock_origin;
  mr_status status = mr_guard(finish_guarded, state);
  if (status) profile->spans.count = 0;  // They may be out of order.
  release_sessions(state);
  profile->recorder = NULL;
  return status;
}

void mr_profile_destroy(mr_profile *profile) {
  if (!profile) return;
  recording *state = (recording *)profile->recorder;
  if (state) {
    detach(state);
    release_sessions(state);
  }
  mr_arena_destroy(profile->arena);
}
