#include "cluster/fetch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/allocator.h"
#include "base/hash.h"
#include "cluster/faults.h"
#include "cluster/parcels.h"
#include "cluster/pieces.h"
#include "cluster/turns.h"
#include "runtime/array.h"
#include "runtime/reshard.h"
#include "runtime/types.h"

typedef struct fetch {
  mr_ranks *ranks;
  const mr_shard_request *request;
  mr_array *array;
  int count;  // Of the array's positions. Each list has room for as many.
  int *owners;
  int *holders;
  int *wanted;
  int wanted_count;
} fetch;

static bool is_whole_everywhere(const fetch *work) {
  for (int rank = 0; rank < mr_rank_count(work->ranks); rank++) {
    mr_choose_holders(work->array->sharding, work->owners, rank, work->holders);
    for (int piece = 0; piece < work->count && work->holders[piece] >= 0; piece++) {
      if (work->owners[work->holders[piece]] != rank) return false;
    }
  }
  return true;
}

static bool is_needed(const fetch *work, int position) {
  const mr_array *target = work->request->target;
  if (!target) return !work->request->wants_nothing;
  for (int i = 0; i < target->shard_count; i++) {
    if (mr_shards_overlap(target->type, work->array->sharding, position, target->sharding,
                          target->shards[i].position)) {
      return true;
    }
  }
  return false;
}

static void list_wanted(fetch *work) {
  int own = mr_own_rank(work->ranks);
  mr_choose_holders(work->array->sharding, work->owners, own, work->holders);
  for (int piece = 0; piece < work->count && work->holders[piece] >= 0; piece++) {
    int position = work->holders[piece];
    if (work->owners[position] == own || !is_needed(work, position)) continue;
    work->wanted[work->wanted_count++] = position;
  }
}

// Messages between two ranks keep their order, so one tag serves them all.
static mr_status move_shards(const fetch *work, const mr_gathered *wishes) {
  enum { TAG = 1 };
  mr_parcels parcels = {work->ranks};
  mr_buffer **buffers = work->request->buffers;
  const mr_device *device = mr_client_addressable_device(work->array->client, 0);
  int64_t dimensions[MR_MAX_RANK];
  mr_array_type type = mr_shard_array_type(work->array->sharding, work->array->type, dimensions);
  for (int i = 0; i < work->wanted_count; i++) {
    int position = work->wanted[i];
    mr_route route = {work->owners[position], TAG};
    MR_TRY(mr_expect_shard(&parcels, route, device, type, &buffers[position]));
  }
  for (int rank = 0; rank < mr_rank_count(work->ranks); rank++) {
    const int *positions = mr_gathered_at(wishes, rank);
    for (size_t i = 0; i < wishes->sizes[rank] / sizeof(int); i++) {
      if (work->owners[positions[i]] != mr_own_rank(work->ranks)) continue;
      MR_TRY(mr_send_buffer(&parcels, (mr_route){rank, TAG}, buffers[positions[i]]));
    }
  }
  return mr_await_parcels(&parcels);
}

// Ranks that agree on this see the same pieces in the same places.
static uint64_t hash_layout(const fetch *work) {
  uint64_t hash = mr_hash_bytes(work->owners, (size_t)work->count * sizeof(int));
  const char *text = mr_sharding_to_text(work->array->sharding);
  return mr_hash_combine(hash, mr_hash_bytes(text, strlen(text)));
}

static mr_status exchange(fetch *work) {
  char topic[MR_TYPE_TEXT_CAPACITY + 64];
  snprintf(topic, sizeof topic, "reading a %s array of layout %016" PRIx64,
           MR_TYPE_TEXT(work->array->type), hash_layout(work));
  list_wanted(work);
  mr_bytes wish = {work->wanted, (size_t)work->wanted_count * sizeof(int)};
  mr_gathered wishes = {0};
  mr_status readiness = mr_array_await(work->array);
  mr_status status = mr_gather(work->ranks, topic, readiness, wish, &wishes);
  mr_status_destroy(readiness);
  if (!status) status = mr_ranks_abandon(work->ranks, move_shards(work, &wishes));
  mr_gathered_destroy(&wishes);
  return status;
}

static mr_status fetch_missing(fetch *work) {
  for (int position = 0; position < work->count; position++) {
    int id = mr_mesh_device_id(work->array->sharding->mesh, position);
    work->owners[position] = mr_client_device(work->array->client, id)->process_index;
  }
  if (is_whole_everywhere(work)) return MR_OK;
  MR_TRY(mr_begin_turn(work->ranks));
  mr_status status = exchange(work);
  mr_end_turn(work->ranks);
  return status;
}

mr_status mr_fetch_shards(mr_cluster *cluster, const mr_shard_request *request) {
  int count = mr_mesh_size(request->source->sharding->mesh);
  int *lists = mr_allocate(NULL, 3 * (size_t)count * sizeof(int));
  if (!lists) return mr_status_out_of_memory();
  fetch work = {mr_ranks_of(cluster),     request, request->source, count, lists, lists + count,
                lists + 2 * (size_t)count};
  mr_status status = fetch_missing(&work);
  mr_deallocate(NULL, lists);
  return status;
}
