#include "checkpoint/manifest.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/element_type.h"
#include "base/file.h"
#include "meshrun/checkpoint.h"
#include "runtime/types.h"

#define FORMAT_NAME "meshrun checkpoint"
#define damaged(...) mr_status_create(MR_DATA_LOSS, __VA_ARGS__)

enum { MOST_RANKS = 1 << 20 };

int64_t mr_count_tiles(mr_array_type type, mr_array_type tile_type) {
  if (mr_array_type_size(type) == 0) return 0;
  int64_t count = 1;
  for (int i = 0; i < type.rank; i++) {
    count *= mr_divide_up(type.dimensions[i], tile_type.dimensions[i]);
  }
  return count;
}

const char *mr_rank_file_path(mr_arena *arena, const char *folder, const char *generation,
                              int rank) {
  return mr_arena_format(arena, "%s/%s/rank-%d.safetensors", folder, generation, rank);
}

const char *mr_tile_key(mr_arena *arena, const char *name, int64_t tile) {
  return mr_arena_format(arena, "%s#%" PRId64, name, tile);
}

static void release_json(void *json) {
  json_decref(json);
}

static json_t *describe_shape(mr_array_type type) {
  json_t *shape = json_array();
  for (int i = 0; shape && i < type.rank; i++) {
    if (json_array_append_new(shape, json_integer(type.dimensions[i])) == 0) continue;
    json_decref(shape);
    shape = NULL;
  }
  return shape;
}

// Takes `item`. Jansson gives NULL without memory.
static void append(json_t *list, json_t *item) {
  if (json_array_append_new(list, item) != 0) mr_guard_out_of_memory();
}

static void describe_array(json_t *arrays, const mr_saved_array *array) {
  json_t *tiles = json_array();
  append(arrays,
         json_pack("{ss ss so so so}", "name", array->name, "element",
                   mr_traits(array->type.element)->name, "shape", describe_shape(array->type),
                   "tile_shape", describe_shape(array->tile_type), "tiles", tiles));
  for (int64_t i = 0; i < array->tile_count; i++) {
    append(tiles, json_pack("{si so}", "rank", array->tiles[i].rank, "checksum",
                            json_sprintf("%016" PRIx64, array->tiles[i].checksum)));
  }
}

mr_status mr_manifest_write(mr_arena *arena, const char *folder, const mr_manifest *manifest) {
  json_t *arrays = json_array();
  json_t *root = json_pack("{ss si ss si so}", "format", FORMAT_NAME, "version",
                           MR_CHECKPOINT_FORMAT_VERSION, "generation", manifest->generation,
                           "rank_count", manifest->rank_count, "arrays", arrays);
  if (!root) return mr_status_out_of_memory();
  mr_arena_defer(arena, release_json, root);
  for (int i = 0; i < manifest->array_count; i++) describe_array(arrays, &manifest->arrays[i]);
  size_t size = json_dumpb(root, NULL, 0, 0);
  char *text = MR_NEW_ARRAY(arena, char, size + 1);
  if (!size || !json_dumpb(root, text, size, 0)) return mr_status_out_of_memory();
  text[size] = '\n';
  const char *path = mr_arena_format(arena, "%s/" MR_MANIFEST_NAME, folder);
  return mr_file_write(mr_arena_allocator(arena), path, text, size + 1);
}

static mr_status read_type(mr_arena *arena, const char *element, const json_t *shape,
                           mr_array_type *out_type) {
  size_t rank = json_array_size(shape);
  if (!json_is_array(shape) || rank > MR_MAX_RANK) return damaged("a shape is no list of sizes");
  int64_t *dimensions = MR_NEW_ARRAY(arena, int64_t, rank);
  for (size_t i = 0; i < rank; i++) {
    const json_t *size = json_array_get(shape, i);
    dimensions[i] = json_is_integer(size) ? json_integer_value(size) : -1;
  }
  *out_type =
      (mr_array_type){mr_element_type_find(element, strlen(element)), (int)rank, dimensions};
  return mr_array_type_check(*out_type);
}

static bool is_tiling(mr_array_type type, mr_array_type tile_type) {
  bool fits = type.rank == tile_type.rank;
  for (int i = 0; fits && i < type.rank; i++) {
    fits = tile_type.dimensions[i] > 0 || type.dimensions[i] == 0;
  }
  return fits;
}

static mr_status read_tile(json_t *description, int rank_count, mr_saved_tile *out_tile) {
  json_int_t rank = -1;
  const char *checksum = NULL;
  if (json_unpack(description, "{sI ss}", "rank", &rank, "checksum", &checksum) != 0 || rank < 0 ||
      rank >= rank_count) {
    return damaged("a tile lacks a valid rank or checksum");
  }
  *out_tile = (mr_saved_tile){(int)rank, strtoull(checksum, NULL, 16)};
  return MR_OK;
}

static mr_status read_array(mr_arena *arena, json_t *description, int rank_count,
                            mr_saved_array *out_array) {
  const char *element = NULL;
  json_t *shape = NULL;
  json_t *tile_shape = NULL;
  json_t *tiles = NULL;
  json_error_t error;
  if (json_unpack_ex(description, &error, 0, "{ss ss so so so}", "name", &out_array->name,
                     "element", &element, "shape", &shape, "tile_shape", &tile_shape, "tiles",
                     &tiles) != 0) {
    return damaged("%s", error.text);
  }
  MR_TRY(read_type(arena, element, shape, &out_array->type));
  MR_TRY(read_type(arena, element, tile_shape, &out_array->tile_type));
  out_array->tile_count = (int64_t)json_array_size(tiles);
  if (!is_tiling(out_array->type, out_array->tile_type) ||
      out_array->tile_count != mr_count_tiles(out_array->type, out_array->tile_type)) {
    return damaged("its tiles do not cover it");
  }
  out_array->tiles = MR_NEW_ARRAY(arena, mr_saved_tile, out_array->tile_count);
  for (int64_t i = 0; i < out_array->tile_count; i++) {
    MR_TRY(read_tile(json_array_get(tiles, (size_t)i), rank_count, &out_array->tiles[i]));
  }
  return MR_OK;
}

static mr_status check_version(json_t *root) {
  const char *format = NULL;
  json_int_t version = 0;
  if (json_unpack(root, "{ss sI}", "format", &format, "version", &version) != 0 ||
      strcmp(format, FORMAT_NAME) != 0 || version < 1) {
    return mr_status_create(MR_INVALID_ARGUMENT, "this is not a checkpoint of meshrun's");
  }
  if (version <= MR_CHECKPOINT_FORMAT_VERSION) return MR_OK;
  return mr_status_create(MR_FAILED_PRECONDITION,
                          "the checkpoint has format version %" JSON_INTEGER_FORMAT
                          ", and this release reads up to %d; upgrade meshrun",
                          version, MR_CHECKPOINT_FORMAT_VERSION);
}

static mr_status read_root(mr_arena *arena, json_t *root, mr_manifest *out_manifest) {
  MR_TRY(check_version(root));
  json_t *arrays = NULL;
  json_int_t rank_count = 0;
  if (json_unpack(root, "{ss sI so}", "generation", &out_manifest->generation, "rank_count",
                  &rank_count, "arrays", &arrays) != 0 ||
      !json_is_array(arrays) || strchr(out_manifest->generation, '/') || rank_count < 1 ||
      rank_count > MOST_RANKS) {
    return damaged("it lacks a valid generation, rank_count or list of arrays");
  }
  out_manifest->rank_count = (int)rank_count;
  out_manifest->array_count = (int)json_array_size(arrays);
  out_manifest->arrays = MR_NEW_ARRAY(arena, mr_saved_array, out_manifest->array_count);
  for (int i = 0; i < out_manifest->array_count; i++) {
    MR_TRY_IN(read_array(arena, json_array_get(arrays, (size_t)i), out_manifest->rank_count,
                         &out_manifest->arrays[i]),
              "array %d", i);
  }
  return MR_OK;
}

mr_status mr_manifest_read(mr_arena *arena, const char *folder, mr_manifest *out_manifest) {
  const char *path = mr_arena_format(arena, "%s/" MR_MANIFEST_NAME, folder);
  mr_file file;
  MR_TRY(mr_file_read(mr_arena_allocator(arena), path, &file));
  json_error_t error;
  json_t *root = json_loadb(file.data, file.size, JSON_REJECT_DUPLICATES, &error);
  mr_file_close(&file);
  if (!root) return damaged("%s: byte %d: %s", path, error.position, error.text);
  mr_arena_defer(arena, release_json, root);
  MR_TRY_IN(read_root(arena, root, out_manifest), "%s", path);
  return MR_OK;
}
