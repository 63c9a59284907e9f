#include <pthread.h>
#include <string.h>

#include "base/hash.h"
#include "base/map.h"
#include "checkpoint/manifest.h"
#include "meshrun/checkpoint.h"
#include "meshrun/tensor_file.h"
#include "runtime/array.h"
#include "runtime/reshard.h"
#include "runtime/types.h"

struct mr_checkpoint {
  mr_arena *arena;
  const char *folder;
  mr_manifest manifest;
  mr_map arrays_by_name;
  pthread_mutex_t mutex;   // Guards the arena and what follows.
  mr_tensor_file **files;  // By rank. Each is opened on first need.
  const void ***checked;   // By array, then by tile: its data, once the checksum has been seen.
};

// Replaces `*state`, a checkpoint on the stack, with the one in its arena.
static mr_status open_guarded(void *state) {
  mr_checkpoint **place = (mr_checkpoint **)state;
  mr_arena *arena = (*place)->arena;
  mr_checkpoint *checkpoint = mr_arena_copy(arena, *place, sizeof *checkpoint);
  *place = checkpoint;
  checkpoint->folder = mr_copy_optional_text(arena, checkpoint->folder);
  mr_manifest *manifest = &checkpoint->manifest;
  MR_TRY(mr_manifest_read(arena, checkpoint->folder, manifest));
  checkpoint->files = MR_NEW_ARRAY(arena, mr_tensor_file *, manifest->rank_count);
  checkpoint->checked = MR_NEW_ARRAY(arena, const void **, manifest->array_count);
  for (int i = 0; i < manifest->array_count; i++) {
    mr_saved_array *array = &manifest->arrays[i];
    *mr_map_slot(arena, &checkpoint->arrays_by_name, array->name, strlen(array->name)) = array;
    checkpoint->checked[i] = MR_NEW_ARRAY(arena, const void *, array->tile_count);
  }
  return MR_OK;
}

mr_status mr_checkpoint_open(const mr_allocator *allocator, const char *folder,
                             mr_checkpoint **out_checkpoint) {
  if (!folder || !*folder) return mr_status_create(MR_INVALID_ARGUMENT, "the folder has no name");
  mr_checkpoint start = {mr_arena_create(allocator), folder, .mutex = PTHREAD_MUTEX_INITIALIZER};
  if (!start.arena) return mr_status_out_of_memory();
  mr_checkpoint *checkpoint = &start;
  mr_status status = mr_guard(open_guarded, (void *)&checkpoint);
  if (status) {
    mr_arena_destroy(start.arena);
    return status;
  }
  *out_checkpoint = checkpoint;
  return MR_OK;
}

void mr_checkpoint_destroy(mr_checkpoint *checkpoint) {
  if (!checkpoint) return;
  for (int i = 0; i < checkpoint->manifest.rank_count; i++) {
    mr_tensor_file_destroy(checkpoint->files[i]);
  }
  mr_arena_destroy(checkpoint->arena);
}

const char *mr_checkpoint_name(const mr_checkpoint *checkpoint, int index) {
  bool exists = index >= 0 && index < checkpoint->manifest.array_count;
  return exists ? checkpoint->manifest.arrays[index].name : NULL;
}

static mr_status find_array(const mr_checkpoint *checkpoint, const char *name,
                            const mr_saved_array **out_array) {
  *out_array = name ? mr_map_find(&checkpoint->arrays_by_name, name, strlen(name)) : NULL;
  if (*out_array) return MR_OK;
  return mr_status_create(MR_NOT_FOUND, "%s: the checkpoint has no array '%s'", checkpoint->folder,
                          name ? name : "");
}

mr_status mr_checkpoint_get_type(const mr_checkpoint *checkpoint, const char *name,
                                 mr_array_type *out_type) {
  const mr_saved_array *array = NULL;
  MR_TRY(find_array(checkpoint, name, &array));
  *out_type = array->type;
  return MR_OK;
}

typedef struct reading {
  mr_checkpoint *checkpoint;
  const mr_saved_array *array;
  int64_t tile;
  const void **data;
} reading;

// A lost file must not look like a folder without a checkpoint, from which a job starts afresh.
static mr_status open_rank_file(const char *path, const mr_allocator *allocator,
                                mr_tensor_file **out_file) {
  mr_status status = mr_tensor_file_open(allocator, path, out_file);
  mr_status_code code = mr_status_get_code(status);
  if (code != MR_NOT_FOUND && code != MR_INVALID_ARGUMENT) return status;
  mr_status loss = mr_status_create(MR_DATA_LOSS, "%s", mr_status_message(status));
  mr_status_destroy(status);
  return loss;
}

static mr_status check_tile(void *state) {
  const reading *work = state;
  const mr_checkpoint *checkpoint = work->checkpoint;
  mr_arena *arena = checkpoint->arena;
  mr_saved_tile tile = work->array->tiles[work->tile];
  const char *path =
      mr_rank_file_path(arena, checkpoint->folder, checkpoint->manifest.generation, tile.rank);
  mr_tensor_file **file = &checkpoint->files[tile.rank];
  if (!*file) MR_TRY(open_rank_file(path, mr_arena_allocator(arena), file));
  const char *key = mr_tile_key(arena, work->array->name, work->tile);
  const mr_host_tensor *tensor = mr_tensor_file_find(*file, key);
  if (!tensor || tensor->byte_size != mr_array_type_size(work->array->tile_type) ||
      mr_hash_bytes(tensor->data, tensor->byte_size) != tile.checksum) {
    return mr_status_create(MR_DATA_LOSS, "%s: '%s' is missing, or is not as it was saved", path,
                            key);
  }
  *work->data = tensor->data;
  return MR_OK;
}

static mr_status read_tile(void *state, int64_t tile, const void **out_data) {
  reading *work = state;
  mr_checkpoint *checkpoint = work->checkpoint;
  work->tile = tile;
  work->data = &checkpoint->checked[work->array - checkpoint->manifest.arrays][tile];
  pthread_mutex_lock(&checkpoint->mutex);
  mr_status status = *work->data ? MR_OK : mr_guard(check_tile, work);
  *out_data = *work->data;
  pthread_mutex_unlock(&checkpoint->mutex);
  return status;
}

static mr_status restore_whole(const mr_tiled_data *source, const mr_client *client,
                               mr_array **out_array) {
  mr_memory *memory = mr_client_default_memory(client);
  MR_TRY(mr_device_check_usable(memory->device));
  mr_buffer *buffer = NULL;
  MR_TRY(mr_buffer_create(memory, source->type, &buffer));
  mr_mesh one_device = {0};
  mr_status status = mr_upload_shard(source, &(mr_sharding){.mesh = &one_device}, 0, buffer);
  if (!status) status = mr_array_wrap(source->type, &buffer, 1, out_array);
  mr_buffer_release(buffer);
  return status;
}

mr_status mr_checkpoint_restore(mr_checkpoint *checkpoint, const char *name, mr_client *client,
                                const mr_sharding *sharding, mr_array **out_array) {
  reading work = {checkpoint};
  MR_TRY(find_array(checkpoint, name, &work.array));
  mr_tiled_data source = {work.array->type, work.array->tile_type, read_tile, &work};
  MR_TRY_IN(sharding ? mr_array_from_tiles(client, sharding, &source, out_array)
                     : restore_whole(&source, client, out_array),
            "restoring '%s'", name);
  return MR_OK;
}
