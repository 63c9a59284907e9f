#include "tensor_files/safetensors.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/allocator.h"

#define METADATA_KEY "__metadata__"

enum { PREFIX_SIZE = 8, LARGEST_HEADER = 100000000 };

static const struct {
  const char *name;
  mr_element_type type;
} dtypes[] = {
    {"BOOL", MR_BOOL},         {"I8", MR_I8},
    {"I16", MR_I16},           {"I32", MR_I32},
    {"I64", MR_I64},           {"U8", MR_U8},
    {"U16", MR_U16},           {"U32", MR_U32},
    {"U64", MR_U64},           {"F16", MR_F16},
    {"BF16", MR_BF16},         {"F32", MR_F32},
    {"F64", MR_F64},           {"C64", MR_C64},
    {"F8_E4M3", MR_F8E4M3FN},  {"F8_E4M3FNUZ", MR_F8E4M3FNUZ},
    {"F8_E5M2", MR_F8E5M2},    {"F8_E5M2FNUZ", MR_F8E5M2FNUZ},
    {"F8_E8M0", MR_F8E8M0FNU},
};

static void release_json(void *json) {
  json_decref(json);
}

// Hangs a new value from the arena. Jansson gives NULL without memory.
static json_t *keep(mr_arena *arena, json_t *json) {
  if (!json) mr_guard_out_of_memory();
  mr_arena_defer(arena, release_json, json);
  return json;
}

bool mr_safetensors_detect(mr_bytes bytes) {
  if (bytes.size <= PREFIX_SIZE) return false;
  char first = ((const char *)bytes.data)[PREFIX_SIZE];
  bool starts_object = first && strchr("{ \t\r\n", first);
  return starts_object && mr_load_little_endian(bytes.data, PREFIX_SIZE) <= UINT32_MAX;
}

// The number of integers read, or -1 if this is no list of at most `capacity` that are >= 0.
static int read_sizes(const json_t *list, int capacity, int64_t *out_sizes) {
  if (!json_is_array(list) || json_array_size(list) > (size_t)capacity) return -1;
  int count = (int)json_array_size(list);
  for (int i = 0; i < count; i++) {
    const json_t *item = json_array_get(list, (size_t)i);
    if (!json_is_integer(item) || json_integer_value(item) < 0) return -1;
    out_sizes[i] = json_integer_value(item);
  }
  return count;
}

static mr_status read_dtype(const json_t *description, mr_element_type *out_type) {
  const char *name = json_string_value(json_object_get(description, "dtype"));
  if (!name) return mr_malformed("expected an object with a string \"dtype\"");
  for (size_t i = 0; i < MR_COUNT_OF(dtypes); i++) {
    *out_type = dtypes[i].type;
    if (strcmp(name, dtypes[i].name) == 0) return MR_OK;
  }
  return mr_malformed("the dtype %s is not supported; convert the tensor, or save it as .npz",
                      name);
}

typedef struct extent {
  int64_t begin;
  int64_t end;
} extent;

static mr_status read_tensor(mr_tensor_file *file, const char *name, const json_t *description,
                             mr_bytes data, extent *out_extent) {
  int64_t dimensions[MR_MAX_RANK];
  mr_host_tensor tensor = {.name = name, .dimensions = dimensions};
  MR_TRY(read_dtype(description, &tensor.type));
  tensor.rank = read_sizes(json_object_get(description, "shape"), MR_MAX_RANK, dimensions);
  if (tensor.rank < 0) {
    return mr_malformed("expected \"shape\" to list at most %d sizes", MR_MAX_RANK);
  }
  MR_TRY(mr_host_tensor_measure(&tensor));
  int64_t offsets[2];
  if (read_sizes(json_object_get(description, "data_offsets"), 2, offsets) != 2) {
    return mr_malformed("expected \"data_offsets\" to list a start and an end");
  }
  if (offsets[1] - offsets[0] != (int64_t)tensor.byte_size) {
    return mr_malformed("its type and shape need %zu bytes, but its offsets span %" PRId64,
                        tensor.byte_size, offsets[1] - offsets[0]);
  }
  if ((uint64_t)offsets[1] > data.size) {
    return mr_malformed("it ends at byte %" PRId64
                        " of the data, which has %zu; " MR_TRUNCATED_CURE,
                        offsets[1], data.size);
  }
  tensor.data = (const char *)data.data + offsets[0];
  *out_extent = (extent){offsets[0], offsets[1]};
  return mr_tensor_file_add(file, &tensor);
}

static int compare_extents(const void *left, const void *right) {
  const extent *a = left;
  const extent *b = right;
  if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
  return (a->end > b->end) - (a->end < b->end);
}

// The format has no checksum, but its tensors must cover the data exactly.
static mr_status check_coverage(extent *extents, size_t count, size_t data_size) {
  qsort(extents, count, sizeof *extents, compare_extents);
  int64_t covered = 0;
  size_t i = 0;
  for (; i < count && extents[i].begin == covered; i++) covered = extents[i].end;
  if (i == count && (size_t)covered == data_size) return MR_OK;
  return mr_malformed("byte %" PRId64
                      " of the data: the tensors overlap or leave a gap; "
                      "the file is damaged, so copy or save it again",
                      covered);
}

mr_status mr_safetensors_read(mr_tensor_file *file, mr_bytes bytes) {
  size_t header_size = mr_load_little_endian(bytes.data, PREFIX_SIZE);
  if (header_size > LARGEST_HEADER) {
    return mr_malformed("byte 0: the header has %zu bytes, and the limit is %d", header_size,
                        LARGEST_HEADER);
  }
  if (header_size > bytes.size - PREFIX_SIZE) {
    return mr_malformed("byte %zu: the header is incomplete; " MR_TRUNCATED_CURE, bytes.size);
  }
  const char *text = (const char *)bytes.data + PREFIX_SIZE;
  mr_arena *scratch = mr_arena_create_child(file->arena);
  json_error_t error;
  json_t *header = json_loadb(text, header_size, JSON_REJECT_DUPLICATES, &error);
  if (!header) {
    return mr_malformed("byte %d: the header is not valid JSON: %s", PREFIX_SIZE + error.position,
                        error.text);
  }
  keep(scratch, header);
  if (!json_is_object(header)) return mr_malformed("byte 8: expected a JSON object");
  mr_bytes data = {text + header_size, bytes.size - PREFIX_SIZE - header_size};
  extent *extents = MR_NEW_ARRAY(scratch, extent, json_object_size(header));
  size_t count = 0;
  const char *name = NULL;
  json_t *description = NULL;
  json_object_foreach(header, name, description) {
    if (strcmp(name, METADATA_KEY) == 0) continue;
    MR_TRY_IN(read_tensor(file, name, description, data, &extents[count++]), "tensor '%s'", name);
  }
  MR_TRY(check_coverage(extents, count, data.size));
  mr_arena_destroy(scratch);
  return MR_OK;
}

static const char *dtype_of(mr_element_type type) {
  for (size_t i = 0; i < MR_COUNT_OF(dtypes); i++) {
    if (dtypes[i].type == type) return dtypes[i].name;
  }
  return NULL;
}

bool mr_safetensors_holds(mr_element_type type) {
  return dtype_of(type) != NULL;
}

static mr_status describe(mr_arena *arena, json_t *header, const mr_host_tensor *tensor,
                          size_t offset) {
  const char *dtype = dtype_of(tensor->type);
  if (!dtype) {
    return mr_malformed("safetensors cannot hold %s; write an .npz file",
                        mr_element_type_name(tensor->type));
  }
  json_t *shape = keep(arena, json_array());
  for (int i = 0; i < tensor->rank; i++) {
    if (json_array_append_new(shape, json_integer(tensor->dimensions[i]))) mr_guard_out_of_memory();
  }
  json_t *description = keep(
      arena, json_pack("{s:s,s:O,s:[I,I]}", "dtype", dtype, "shape", shape, "data_offsets",
                       (json_int_t)offset, (json_int_t)offset + (json_int_t)tensor->byte_size));
  if (strcmp(tensor->name, METADATA_KEY) == 0 ||
      json_object_set(header, tensor->name, description)) {
    return mr_malformed("a name must be UTF-8, and not " METADATA_KEY);
  }
  return MR_OK;
}

mr_status mr_safetensors_write(mr_arena *arena, mr_output *output, const mr_host_tensor *tensors,
                               size_t count) {
  // With the widest elements first, every tensor is aligned although there are no gaps.
  MR_LIST(const mr_host_tensor *) placed = {0};
  size_t *offsets = MR_NEW_ARRAY(arena, size_t, count);
  size_t offset = 0;
  for (size_t width = 8; width; width /= 2) {
    for (size_t i = 0; i < count; i++) {
      if (mr_element_type_size(tensors[i].type) != width) continue;
      MR_PUSH(arena, &placed, &tensors[i]);
      offsets[i] = offset;
      offset += tensors[i].byte_size;
    }
  }
  json_t *header = keep(arena, json_object());
  for (size_t i = 0; i < count; i++) {
    MR_TRY_IN(describe(arena, header, &tensors[i], offsets[i]), "tensor '%s'", tensors[i].name);
  }
  size_t text_size = json_dumpb(header, NULL, 0, JSON_COMPACT);
  size_t size = (size_t)mr_round_up(PREFIX_SIZE + (int64_t)text_size, MR_BUFFER_ALIGNMENT);
  uint64_t header_size = size - PREFIX_SIZE;
  char *prefix = memset(MR_NEW_ARRAY(arena, char, size), ' ', size);
  memcpy(prefix, &header_size, PREFIX_SIZE);
  if (!text_size || !json_dumpb(header, prefix + PREFIX_SIZE, text_size, JSON_COMPACT)) {
    return mr_status_out_of_memory();
  }
  mr_output_write(output, prefix, size);
  for (int i = 0; i < placed.count; i++) {
    mr_output_write(output, placed.items[i]->data, placed.items[i]->byte_size);
  }
  return MR_OK;
}
