// A save has three steps, and the ranks agree on the outcome of each before the next.
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/map.h"
#include "checkpoint/generations.h"
#include "checkpoint/manifest.h"
#include "meshrun/checkpoint.h"
#include "meshrun/cluster.h"
#include "runtime/array.h"
#include "runtime/reshard.h"
#include "runtime/types.h"
#include "tensor_files/safetensors.h"

// What a rank tells rank 0 of a tile that it wrote.
typedef struct receipt {
  int64_t array;
  int64_t tile;
  uint64_t checksum;
} receipt;

typedef struct save {
  mr_arena *arena;
  mr_client *client;
  const char *folder;
  const char *const *names;
  mr_array *const *arrays;
  mr_manifest manifest;
  uint64_t hash;   // Of what every rank must give alike.
  mr_bytes news;   // What this rank tells the others after a step.
  mr_blob *heard;  // What each rank told.
  MR_LIST(mr_host_tensor) tensors;
  MR_LIST(receipt) receipts;
} save;

static mr_status check_array(const save *work, const mr_array *array) {
  if (!array || array->client != work->client) {
    return mr_status_create(MR_INVALID_ARGUMENT, "it is NULL, or belongs to another client");
  }
  const mr_sharding *sharding = array->sharding;
  if (sharding && (sharding->unreduced.count || sharding->manual.count)) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "it has unreduced or manual axes; reshard it, or save its shards");
  }
  return mr_array_check_live(array);
}

static mr_status check_name(mr_arena *arena, mr_map *known, const char *name) {
  json_t *text = name ? json_string(name) : NULL;
  json_decref(text);
  if (!text) return mr_status_create(MR_INVALID_ARGUMENT, "a name is NULL, or is not UTF-8");
  void **slot = mr_map_slot(arena, known, name, strlen(name));
  if (*slot) return mr_status_create(MR_INVALID_ARGUMENT, "two arrays are called '%s'", name);
  *slot = (void *)name;
  return MR_OK;
}

static uint64_t add_type(uint64_t hash, mr_array_type type) {
  hash = mr_hash_combine(hash, type.element);
  for (int i = 0; i < type.rank; i++) hash = mr_hash_combine(hash, (uint64_t)type.dimensions[i]);
  return hash;
}

static void describe_array(save *work, int index) {
  const mr_array *array = work->arrays[index];
  mr_saved_array *saved = &work->manifest.arrays[index];
  *saved = (mr_saved_array){work->names[index], array->type, array->type};
  if (array->sharding) {
    int64_t *dimensions = MR_NEW_ARRAY(work->arena, int64_t, array->type.rank);
    saved->tile_type = mr_shard_array_type(array->sharding, array->type, dimensions);
  }
  saved->tile_count = mr_count_tiles(saved->type, saved->tile_type);
  saved->tiles = MR_NEW_ARRAY(work->arena, mr_saved_tile, saved->tile_count);
  for (int64_t i = 0; i < saved->tile_count; i++) saved->tiles[i].rank = -1;
  work->hash = mr_hash_combine(work->hash, mr_hash_bytes(saved->name, strlen(saved->name)));
  work->hash = add_type(add_type(work->hash, saved->type), saved->tile_type);
}

static mr_status prepare(void *state) {
  save *work = state;
  mr_manifest *manifest = &work->manifest;
  int count = manifest->array_count;
  if (!work->folder || !*work->folder || count < 0 || (count && (!work->names || !work->arrays))) {
    return mr_status_create(MR_INVALID_ARGUMENT, "a checkpoint needs a folder, names and arrays");
  }
  work->heard = MR_NEW_ARRAY(work->arena, mr_blob, manifest->rank_count);
  manifest->arrays = MR_NEW_ARRAY(work->arena, mr_saved_array, count);
  mr_map known = {0};
  for (int i = 0; i < count; i++) {
    MR_TRY(check_name(work->arena, &known, work->names[i]));
    MR_TRY_IN(check_array(work, work->arrays[i]), "array '%s'", work->names[i]);
    MR_TRY_IN(mr_array_await(work->arrays[i]), "array '%s'", work->names[i]);
    describe_array(work, i);
  }
  if (work->client->process_index != 0) return MR_OK;
  MR_TRY(mr_create_generation(work->arena, work->folder, &manifest->generation));
  work->news = (mr_bytes){manifest->generation, strlen(manifest->generation)};
  return MR_OK;
}

// The tile's row-major index among those that hold an element, or -1 if it holds none.
static int64_t find_tile(const mr_saved_array *saved, const mr_sharding *sharding, int position) {
  int64_t tile = 0;
  for (int i = 0; i < sharding->rank; i++) {
    int64_t count = mr_divide_up(saved->type.dimensions[i], saved->tile_type.dimensions[i]);
    int index = mr_sharding_tile_index(sharding, i, position);
    if (index >= count) return -1;
    tile = tile * count + index;
  }
  return tile;
}

// Of the devices that hold a tile, the first writes it. -1 if this shard's is not to be written.
static int64_t tile_to_write(const save *work, int index, int position) {
  const mr_saved_array *saved = &work->manifest.arrays[index];
  const mr_sharding *sharding = work->arrays[index]->sharding;
  if (saved->tile_count == 0) return -1;
  if (!sharding) return work->client->process_index == 0 ? 0 : -1;
  int64_t tile = find_tile(saved, sharding, position);
  for (int earlier = 0; earlier < position; earlier++) {
    if (find_tile(saved, sharding, earlier) == tile) return -1;
  }
  return tile;
}

static void release_buffer(void *buffer) {
  mr_buffer_release(buffer);
}

static mr_status find_data(const save *work, int index, int shard, const void **out_data) {
  mr_buffer *buffer = NULL;
  MR_TRY(mr_array_get_buffer(work->arrays[index], shard, &buffer));
  mr_arena_defer(work->arena, release_buffer, buffer);
  *out_data = buffer->data;
  if (buffer->data) return MR_OK;
  void *copy = MR_NEW_ARRAY(work->arena, char, buffer->size);
  *out_data = copy;
  return work->client->backend->download(buffer, copy);
}

// A type that safetensors lacks is stored as its bytes.
static void add_tile(save *work, int index, int64_t tile, const void *data) {
  const mr_saved_array *saved = &work->manifest.arrays[index];
  mr_array_type type = saved->tile_type;
  int64_t size = (int64_t)mr_array_type_size(type);
  if (!mr_safetensors_holds(type.element)) {
    type = (mr_array_type){MR_U8, 1, mr_arena_copy(work->arena, &size, sizeof size)};
  }
  MR_PUSH(work->arena, &work->tensors,
          (mr_host_tensor){sizeof(mr_host_tensor), mr_tile_key(work->arena, saved->name, tile),
                           type.element, type.rank, type.dimensions, data});
  MR_PUSH(work->arena, &work->receipts, (receipt){index, tile, mr_hash_bytes(data, (size_t)size)});
}

static mr_status write_tiles(void *state) {
  save *work = state;
  mr_arena *arena = work->arena;
  work->manifest.generation = mr_copy_optional_text(arena, work->heard[0].data);
  for (int i = 0; i < work->manifest.array_count; i++) {
    for (int shard = 0; shard < work->arrays[i]->shard_count; shard++) {
      int64_t tile = tile_to_write(work, i, work->arrays[i]->shards[shard].position);
      if (tile < 0) continue;
      const void *data = NULL;
      MR_TRY_IN(find_data(work, i, shard, &data), "array '%s'", work->names[i]);
      add_tile(work, i, tile, data);
    }
  }
  work->news = (mr_bytes){work->receipts.items, (size_t)work->receipts.count * sizeof(receipt)};
  if (work->tensors.count == 0) return MR_OK;
  const char *path = mr_rank_file_path(arena, work->folder, work->manifest.generation,
                                       work->client->process_index);
  return mr_tensor_file_write(work->client->allocator, path, MR_TENSOR_FORMAT_SAFETENSORS,
                              work->tensors.items, (size_t)work->tensors.count);
}

static mr_status enter_receipts(save *work) {
  const mr_manifest *manifest = &work->manifest;
  for (int rank = manifest->rank_count - 1; rank >= 0; rank--) {
    const receipt *receipts = (const receipt *)work->heard[rank].data;
    for (size_t i = 0; i < work->heard[rank].size / sizeof(receipt); i++) {
      manifest->arrays[receipts[i].array].tiles[receipts[i].tile] =
          (mr_saved_tile){rank, receipts[i].checksum};
    }
  }
  for (int i = 0; i < manifest->array_count; i++) {
    for (int64_t tile = 0; tile < manifest->arrays[i].tile_count; tile++) {
      if (manifest->arrays[i].tiles[tile].rank >= 0) continue;
      return mr_status_create(MR_INVALID_ARGUMENT, "the ranks give '%s' different shardings",
                              work->names[i]);
    }
  }
  return MR_OK;
}

static mr_status commit(void *state) {
  save *work = state;
  work->news = (mr_bytes){0};
  if (work->client->process_index != 0) return MR_OK;
  MR_TRY(enter_receipts(work));
  mr_sync_folder(mr_arena_format(work->arena, "%s/%s", work->folder, work->manifest.generation));
  MR_TRY(mr_manifest_write(work->arena, work->folder, &work->manifest));
  mr_sync_folder(work->folder);
  mr_remove_other_generations(work->folder, work->manifest.generation);
  return MR_OK;
}

static void forget_heard(const save *work) {
  for (int i = 0; work->heard && i < work->manifest.rank_count; i++) {
    mr_blob_destroy(&work->heard[i]);
  }
}

// The arrays are compared apart, since a rank that fails has not seen them all.
static mr_status take_step(save *work, mr_status (*step)(void *state)) {
  mr_status status = work->arena ? mr_guard(step, work) : mr_status_out_of_memory();
  forget_heard(work);
  mr_cluster *cluster = work->client->cluster;
  if (cluster) status = mr_cluster_agree(cluster, "saving a checkpoint", status);
  MR_TRY(status);
  char topic[80];
  snprintf(topic, sizeof topic, "saving %d arrays whose names and types hash to %016" PRIx64,
           work->manifest.array_count, work->hash);
  if (cluster && step == prepare) MR_TRY(mr_cluster_agree(cluster, topic, MR_OK));
  return mr_client_all_gather(work->client, work->news.data, work->news.size, work->heard);
}

mr_status mr_checkpoint_save(mr_client *client, const char *folder, const char *const *names,
                             mr_array *const *arrays, int count) {
  save work = {mr_arena_create(client->allocator),
               client,
               folder,
               names,
               arrays,
               .manifest = {.rank_count = client->topology.process_count, .array_count = count}};
  mr_status status = take_step(&work, prepare);
  if (!status) status = take_step(&work, write_tiles);
  if (!status) status = take_step(&work, commit);
  forget_heard(&work);
  mr_arena_destroy(work.arena);
  return status;
}
