#include "profile/recorder.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"

// So many spans of each label are kept for as long as there is any room.
enum { SPANS_OF_A_RARE_LABEL = 64 };

// Labels are bounded too, since each step of a training run may have an activity of its own name.
enum { SPARE_LABELS = 1 << 16 };

typedef enum key_kind { DEVICE_TRACK, THREAD_TRACK, COUNTER_TRACK, TABLE, NAME, RUN } key_kind;

typedef struct key {
  int32_t kind;
  int32_t owner;
  uint64_t identity;
} key;

typedef struct delivery {
  mr_recorder *recorder;
  const mr_trace_batch *batch;
} delivery;

static uint64_t hash_text(const char *text) {
  return text ? mr_hash_bytes(text, strlen(text)) : 0;
}

// -1 if there is none.
static int recall(const mr_recorder *recorder, key wanted) {
  const int *number = mr_map_find(&recorder->numbers, &wanted, sizeof wanted);
  return number ? *number : -1;
}

static int remember(mr_recorder *recorder, key added, int number) {
  mr_arena *arena = recorder->profile->arena;
  void *kept = mr_arena_copy(arena, &number, sizeof number);
  *mr_map_slot(arena, &recorder->numbers, &added, sizeof added) = kept;
  return number;
}

static int current_thread(void) {
  static _Thread_local int id;
  if (!id) id = (int)gettid();
  return id;
}

static int add_track(mr_profile *profile, const mr_trace_batch *batch) {
  char text[128];
  if (!batch->device.platform) {
    snprintf(text, sizeof text, "thread %d", current_thread());
    const char *name = gettid() == getpid() ? "main thread" : text;
    return mr_profile_add_track(profile, mr_profile_add_plane(profile, MR_HOST_PLANE), name);
  }
  snprintf(text, sizeof text, MR_DEVICE_PLANE_PREFIX "%s:%d", batch->device.platform,
           batch->device.id);
  int plane = mr_profile_add_plane(profile, text);
  if (!batch->counter) return mr_profile_add_track(profile, plane, "work");
  snprintf(text, sizeof text, "%s memory", batch->labels->name);
  return mr_profile_add_track(profile, plane, text);
}

static int find_track(mr_recorder *recorder, const mr_trace_batch *batch) {
  key wanted = {DEVICE_TRACK, batch->device.id, hash_text(batch->device.platform)};
  if (!batch->device.platform) wanted = (key){THREAD_TRACK, current_thread()};
  if (batch->counter) wanted = (key){COUNTER_TRACK, batch->device.id, (uintptr_t)batch->counter};
  int track = recall(recorder, wanted);
  return track >= 0 ? track : remember(recorder, wanted, add_track(recorder->profile, batch));
}

// The number of the batch's first label, or -1 if there is no room for more.
static int find_labels(mr_recorder *recorder, const mr_trace_batch *batch, int plane) {
  mr_profile *profile = recorder->profile;
  key wanted = {TABLE, plane, batch->table};
  if (!batch->table) {
    wanted = (key){NAME, plane, hash_text(batch->labels->name) + batch->labels->category};
  }
  int first = recall(recorder, wanted);
  if (first >= 0 || profile->labels.count > recorder->event_limit + SPARE_LABELS) return first;
  first = profile->labels.count;
  for (int i = 0; i < batch->label_count; i++) {
    mr_profile_add_label(profile, plane, &batch->labels[i]);
  }
  return remember(recorder, wanted, first);
}

static void note_run(mr_recorder *recorder, const char *fingerprint) {
  mr_profile *profile = recorder->profile;
  key wanted = {RUN, 0, hash_text(fingerprint)};
  if (recall(recorder, wanted) >= 0) return;
  MR_PUSH(profile->arena, &profile->fingerprints,
          mr_profile_copy_text(profile, fingerprint, SIZE_MAX));
  remember(recorder, wanted, 0);
}

// Kernels may fill half of the timeline, and other common events most of the rest. So a loop of
// millions of steps leaves room for itself, and for whatever comes after it.
static bool has_room(const mr_recorder *recorder, const mr_label *label) {
  int count = recorder->profile->spans.count;
  int limit = recorder->event_limit;
  if (label->kept_count < SPANS_OF_A_RARE_LABEL) return count < limit;
  return count < (mr_is_step(label) ? limit / 2 : limit - limit / 8);
}

static void add_span(mr_recorder *recorder, int track, int number, const mr_trace_span *span) {
  mr_profile *profile = recorder->profile;
  mr_label *label = &profile->labels.items[number];
  int64_t duration = span->end - span->start;
  label->count += 1 + span->peer_count;
  label->time += duration;
  label->own_time += duration - span->inner;
  if (span->is_hidden) return;
  if (!has_room(recorder, label)) {
    recorder->dropped_count++;
    return;
  }
  label->kept_count++;
  MR_PUSH(profile->arena, &profile->spans,
          (mr_span){span->start - profile->clock_origin, duration, span->bytes, .track = track,
                    .label = number, .thread = current_thread()});
}

static mr_status record_guarded(void *state) {
  mr_recorder *recorder = ((delivery *)state)->recorder;
  const mr_trace_batch *batch = ((delivery *)state)->batch;
  const mr_profile *profile = recorder->profile;
  int track = find_track(recorder, batch);
  int first_label = find_labels(recorder, batch, profile->tracks.items[track].plane);
  if (first_label < 0) {
    recorder->dropped_count += batch->span_count;
    return MR_OK;
  }
  if (batch->fingerprint) note_run(recorder, batch->fingerprint);
  recorder->thread_count = (int)mr_max(recorder->thread_count, batch->thread_count);
  for (const mr_trace_span *span = batch->spans; span < batch->spans + batch->span_count; span++) {
    // An earlier one began under another profile.
    if (span->start < profile->clock_origin) continue;
    add_span(recorder, track, first_label + span->label, span);
  }
  return MR_OK;
}

void mr_record_batch(void *recorder, const mr_trace_batch *batch) {
  if (!batch->span_count || !mr_is_traced(batch->table ? MR_TRACE_KERNEL : batch->labels->category))
    return;
  delivery work = {recorder, batch};
  mr_status status = mr_guard(record_guarded, &work);
  if (status) work.recorder->is_out_of_memory = true;
  mr_status_destroy(status);
}
