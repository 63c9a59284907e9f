// Making arrays that have a shard on each device of a sharding, and taking them apart.
#include "runtime/array.h"
#include "runtime/reshard.h"
#include "runtime/types.h"
#include "sharding/handle.h"

mr_status mr_sharding_find_memory(const mr_client *client, const mr_sharding *sharding,
                                  int position, mr_memory **out_memory) {
  if (mr_mesh_size(sharding->mesh) > client->devices.count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "%s needs %d devices, but the client has %d",
                            mr_sharding_to_text(sharding), mr_mesh_size(sharding->mesh),
                            client->devices.count);
  }
  if (client->is_compile_only) return mr_device_check_usable(client->devices.items[0]);
  mr_device *device = NULL;
  MR_TRY_IN(mr_client_find_device(client, mr_mesh_device_id(sharding->mesh, position), &device),
            "%s", mr_sharding_to_text(sharding));
  *out_memory = NULL;
  if (!mr_device_is_addressable(device)) return MR_OK;
  return mr_device_find_memory(device, mr_sharding_memory_kind(sharding), out_memory);
}

static bool spans_ranks(const mr_client *client, const mr_mesh *mesh) {
  const mr_device *first = mr_client_device(client, mr_mesh_device_id(mesh, 0));
  for (int position = 1; first && position < mr_mesh_size(mesh); position++) {
    const mr_device *device = mr_client_device(client, mr_mesh_device_id(mesh, position));
    if (device && device->process_index != first->process_index) return true;
  }
  return false;
}

mr_status mr_array_begin_sharded(mr_client *client, mr_array_type type, const mr_sharding *sharding,
                                 mr_array **out_array) {
  if (!sharding) return mr_status_create(MR_INVALID_ARGUMENT, "the sharding for an array is NULL");
  MR_TRY(mr_array_type_check(type));
  MR_TRY(mr_sharding_check_type(sharding, type));
  MR_TRY(mr_array_allocate(client, type, sharding, mr_mesh_size(sharding->mesh), out_array));
  (*out_array)->is_joint = client->cluster && spans_ranks(client, sharding->mesh);
  return MR_OK;
}

mr_status mr_array_add_empty_shard(mr_array *array, mr_memory *memory, int position) {
  int64_t dimensions[MR_MAX_RANK];
  mr_buffer *buffer = NULL;
  MR_TRY(mr_buffer_create(memory, mr_shard_array_type(array->sharding, array->type, dimensions),
                          &buffer));
  mr_array_add_shard(array, buffer, position);
  mr_buffer_release(buffer);
  return MR_OK;
}

static mr_status upload_shards(mr_array *array, const mr_tiled_data *source) {
  for (int position = 0; position < mr_mesh_size(array->sharding->mesh); position++) {
    mr_memory *memory = NULL;
    MR_TRY(mr_sharding_find_memory(array->client, array->sharding, position, &memory));
    if (!memory) continue;
    MR_TRY(mr_array_add_empty_shard(array, memory, position));
    mr_buffer *buffer = array->shards[array->shard_count - 1].buffer;
    MR_TRY(mr_upload_shard(source, array->sharding, position, buffer));
  }
  return MR_OK;
}

mr_status mr_array_from_tiles(mr_client *client, const mr_sharding *sharding,
                              const mr_tiled_data *source, mr_array **out_array) {
  mr_array *array = NULL;
  MR_TRY(mr_array_begin_sharded(client, source->type, sharding, &array));
  return mr_array_hand_over(array, upload_shards(array, source), out_array);
}

static mr_status read_only_tile(void *data, int64_t tile, const void **out_data) {
  (void)tile;
  *out_data = data;
  return MR_OK;
}

mr_status mr_array_from_host_sharded(mr_client *client, const mr_sharding *sharding,
                                     mr_array_type type, const void *data, mr_array **out_array) {
  mr_tiled_data source = {type, type, data ? read_only_tile : NULL, (void *)data};
  return mr_array_from_tiles(client, sharding, &source, out_array);
}

static mr_status check_piece(const mr_array *array, const mr_array *piece) {
  if (piece->client != array->client) {
    return mr_status_create(MR_INVALID_ARGUMENT, "the array belongs to another client");
  }
  if (mr_array_is_sharded(piece) || piece->shard_count != 1) {
    return mr_status_create(MR_INVALID_ARGUMENT, "expected an array on one device, but it has %s",
                            mr_sharding_to_text(piece->sharding));
  }
  int64_t dimensions[MR_MAX_RANK];
  mr_array_type expected = mr_shard_array_type(array->sharding, array->type, dimensions);
  if (!mr_same_array_type(piece->type, expected)) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "the array is %s, but %s cuts %s into shards of %s",
                            MR_TYPE_TEXT(piece->type), mr_sharding_to_text(array->sharding),
                            MR_TYPE_TEXT(array->type), MR_TYPE_TEXT(expected));
  }
  int id = mr_array_device(piece)->id;
  if (mr_mesh_position_of(array->sharding->mesh, id) >= 0) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "the array is on device %d, which is not in %s", id,
                          mr_sharding_to_text(array->sharding));
}

static mr_status adopt_piece(mr_array *array, mr_array *const *pieces, int count,
                             const mr_memory *memory, int position) {
  const char *text = mr_sharding_to_text(array->sharding);
  for (int i = 0; i < count; i++) {
    mr_array *piece = pieces[(array->shard_count + i) % count];
    if (mr_array_device(piece) != memory->device) continue;
    if (mr_array_memory(piece) != memory) {
      return mr_status_create(MR_INVALID_ARGUMENT,
                              "the shard on device %d is in %s memory, but %s needs it in %s",
                              memory->device->id, mr_array_memory(piece)->kind, text, memory->kind);
    }
    mr_buffer *buffer = NULL;
    MR_TRY(mr_array_get_buffer(piece, 0, &buffer));
    mr_array_add_shard(array, buffer, position);
    mr_buffer_release(buffer);
    return MR_OK;
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "%s needs a shard on device %d, but none is there",
                          text, memory->device->id);
}

static mr_status adopt_pieces(mr_array *array, mr_array *const *pieces, int count) {
  for (int i = 0; i < count; i++) MR_TRY_IN(check_piece(array, pieces[i]), "shard %d", i);
  for (int position = 0; position < mr_mesh_size(array->sharding->mesh); position++) {
    mr_memory *memory = NULL;
    MR_TRY(mr_sharding_find_memory(array->client, array->sharding, position, &memory));
    if (memory) MR_TRY(adopt_piece(array, pieces, count, memory, position));
  }
  if (array->shard_count == count) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "%s has %d shards here, but %d are given",
                          mr_sharding_to_text(array->sharding), array->shard_count, count);
}

mr_status mr_array_assemble(const mr_sharding *sharding, mr_array_type type,
                            mr_array *const *shards, int shard_count, mr_array **out_array) {
  for (int i = 0; i < mr_max(shard_count, 1); i++) {
    if (shards && i < shard_count && shards[i]) continue;
    return mr_status_create(MR_INVALID_ARGUMENT, "shard %d is missing", i);
  }
  mr_array *array = NULL;
  MR_TRY(mr_array_begin_sharded(shards[0]->client, type, sharding, &array));
  return mr_array_hand_over(array, adopt_pieces(array, shards, shard_count), out_array);
}

int mr_array_shard_count(const mr_array *array) {
  return array->shard_count;
}

mr_status mr_array_get_shard(mr_array *array, int index, mr_array **out_shard, int *out_position) {
  mr_buffer *buffer = NULL;
  MR_TRY(mr_array_get_buffer(array, index, &buffer));
  mr_status status = mr_array_wrap(buffer->type, &buffer, 1, out_shard);
  mr_buffer_release(buffer);
  if (out_position) *out_position = array->shards[index].position;
  return status;
}

mr_status mr_memory_sharding(const mr_memory *memory, mr_sharding **out_sharding) {
  const mr_device *device = memory->device;
  mr_mesh mesh = {.device_ids = &device->id};
  bool is_default = memory == mr_device_default_memory(device);
  mr_sharding sharding = {.mesh = &mesh, .memory_kind = is_default ? NULL : memory->kind};
  return mr_sharding_own(device->client->allocator, &sharding, out_sharding);
}

mr_status mr_array_get_sharding(const mr_array *array, mr_sharding **out_sharding) {
  if (!array->sharding) return mr_memory_sharding(mr_array_memory(array), out_sharding);
  *out_sharding = mr_sharding_retain(array->sharding);
  return MR_OK;
}
