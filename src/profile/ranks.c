// Joining the profiles of a job's ranks on one clock.
//
// The ranks meet several times, and each notes when it came and when it left. There is a moment at
// which all were inside, so each meeting bounds how far two ranks' clocks can differ.
#include <string.h>

#include "base/allocator.h"
#include "meshrun/client.h"
#include "meshrun/cluster.h"
#include "profile/arrange.h"
#include "profile/xspace.h"

enum { MEETINGS = 16 };

// By the rank's own calendar clock.
typedef struct rank_times {
  int64_t origin;
  int64_t duration;
  int64_t came[MEETINGS];
  int64_t left[MEETINGS];
} rank_times;

typedef struct gathering {
  const mr_profile *own;
  mr_client *client;
  int rank_count;
  mr_blob *times;  // These two have one for each rank.
  mr_blob *spaces;
  mr_profile *merged;
} gathering;

static void clear(mr_blob *blobs, int count) {
  for (int i = 0; i < count; i++) mr_blob_destroy(&blobs[i]);
}

static mr_status exchange_times(const gathering *work) {
  rank_times times = {work->own->origin, work->own->duration};
  for (int i = 0; i < MEETINGS; i++) {
    times.came[i] = mr_clock_date();
    MR_TRY(mr_client_all_gather(work->client, "", 1, work->times));
    times.left[i] = mr_clock_date();
    clear(work->times, work->rank_count);
  }
  return mr_client_all_gather(work->client, &times, sizeof times, work->times);
}

// A rank that has nothing to give still takes its turn, so that the others do not wait for it.
static mr_status exchange_spaces(const gathering *work) {
  mr_blob space = {0};
  mr_status own = mr_profile_serialize(work->own, MR_PROFILE_XSPACE, &space);
  mr_status status = mr_client_all_gather(work->client, space.data, space.size, work->spaces);
  mr_blob_destroy(&space);
  if (own) mr_status_destroy(status);
  return own ? own : status;
}

static rank_times times_of(const gathering *work, int rank) {
  rank_times times = {0};
  if (work->times[rank].size == sizeof times) memcpy(&times, work->times[rank].data, sizeof times);
  return times;
}

// When the rank's profile began, by rank 0's clock. Clocks that may agree are taken to, as those of
// one machine do exactly.
static int64_t find_origin(const gathering *work, int rank) {
  rank_times first = times_of(work, 0);
  rank_times other = times_of(work, rank);
  int64_t least = INT64_MIN;
  int64_t most = INT64_MAX;
  for (int i = 0; i < MEETINGS; i++) {
    least = mr_max(least, first.came[i] - other.left[i]);
    most = mr_min(most, first.left[i] - other.came[i]);
  }
  return other.origin + (least <= 0 && most >= 0 ? 0 : least + (most - least) / 2);
}

static mr_status merge_guarded(void *state) {
  const gathering *work = state;
  mr_profile *merged = work->merged;
  merged->origin = INT64_MAX;
  for (int rank = 0; rank < work->rank_count; rank++) {
    merged->origin = mr_min(merged->origin, find_origin(work, rank));
  }
  for (int rank = 0; rank < work->rank_count; rank++) {
    mr_xspace_placing placing = {mr_arena_format(merged->arena, " [rank %d]", rank),
                                 find_origin(work, rank) - merged->origin};
    mr_bytes space = {work->spaces[rank].data, work->spaces[rank].size};
    if (!space.size) mr_profile_warn(merged, "the profile of rank %d is missing", rank);
    MR_TRY_IN(mr_xspace_add(merged, space, placing), "the profile of rank %d", rank);
    merged->duration = mr_max(merged->duration, placing.start + times_of(work, rank).duration);
  }
  for (int i = 0; i < work->own->fingerprints.count; i++) {
    MR_PUSH(merged->arena, &merged->fingerprints,
            mr_profile_copy_text(merged, work->own->fingerprints.items[i], SIZE_MAX));
  }
  mr_profile_arrange(merged);
  return MR_OK;
}

mr_status mr_profile_gather(const mr_profile *profile, mr_client *client,
                            mr_profile **out_profile) {
  MR_TRY(mr_profile_check_stopped(profile));
  const mr_allocator *allocator = mr_arena_allocator(profile->arena);
  int count = mr_client_topology(client)->process_count;
  mr_blob *blobs = mr_allocate(allocator, 2 * (size_t)count * sizeof *blobs);
  if (!blobs) return mr_status_out_of_memory();
  gathering work = {profile, client, count, blobs, blobs + count};
  mr_status status = exchange_times(&work);
  if (!status) status = exchange_spaces(&work);
  if (!status) status = mr_profile_create(allocator, &work.merged);
  if (!status) status = mr_guard(merge_guarded, &work);
  clear(blobs, 2 * count);
  mr_deallocate(allocator, blobs);
  if (status) mr_profile_destroy(work.merged);
  *out_profile = status ? NULL : work.merged;
  return status;
}
