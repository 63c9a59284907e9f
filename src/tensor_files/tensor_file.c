#include "meshrun/tensor_file.h"

#include <string.h>

#include "tensor_files/npy.h"
#include "tensor_files/npz.h"
#include "tensor_files/safetensors.h"

static bool starts_with(mr_bytes bytes, const char *prefix) {
  return bytes.size >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

static mr_status explain_unknown_format(mr_bytes bytes) {
  MR_TRY(mr_refuse_lfs_pointer(bytes.data, bytes.size));
  const unsigned char *start = bytes.data;
  const char *cause = "this is not an .npy, .npz or safetensors file";
  if (bytes.size == 0) cause = "the file is empty";
  bool is_binary_pickle = bytes.size > 1 && start[0] == 0x80 && start[1] <= 5;
  if (is_binary_pickle || starts_with(bytes, "cnumpy")) cause = "this is a Python pickle";
  if (starts_with(bytes, "\x89HDF")) cause = "this is an HDF5 file";
  if (starts_with(bytes, "\x1f\x8b")) return mr_malformed("this is compressed; run gunzip on it");
  return mr_malformed("%s; save the arrays with numpy.save, numpy.savez or safetensors", cause);
}

typedef struct reading {
  mr_arena *arena;
  const char *path;  // Or NULL, for `bytes`.
  mr_bytes bytes;
  mr_tensor_file *file;
} reading;

static mr_status read_bytes(mr_tensor_file *file, mr_bytes bytes) {
  if (starts_with(bytes, MR_NPY_MAGIC)) {
    file->format = MR_TENSOR_FORMAT_NPY;
    return mr_npy_read(file, "", bytes);
  }
  if (starts_with(bytes, "PK\3\4") || starts_with(bytes, "PK\5\6")) {
    file->format = MR_TENSOR_FORMAT_NPZ;
    return mr_npz_read(file, bytes);
  }
  if (!mr_safetensors_detect(bytes)) return explain_unknown_format(bytes);
  file->format = MR_TENSOR_FORMAT_SAFETENSORS;
  return mr_safetensors_read(file, bytes);
}

static void close_source(void *source) {
  mr_file_close(source);
}

static mr_status read_file(void *state) {
  reading *reading = state;
  mr_tensor_file *file = reading->file = MR_NEW(reading->arena, mr_tensor_file);
  file->arena = reading->arena;
  if (!reading->path) return read_bytes(file, reading->bytes);
  mr_arena_defer(file->arena, close_source, &file->source);
  MR_TRY(mr_file_read(mr_arena_allocator(file->arena), reading->path, &file->source));
  mr_status status = read_bytes(file, (mr_bytes){file->source.data, file->source.size});
  return mr_status_add_context(status, "%s", mr_file_input_name(reading->path));
}

static mr_status open_file(const mr_allocator *allocator, reading reading,
                           mr_tensor_file **out_file) {
  *out_file = NULL;
  reading.arena = mr_arena_create(allocator);
  if (!reading.arena) return mr_status_out_of_memory();
  mr_status status = mr_guard(read_file, &reading);
  if (status) {
    mr_arena_destroy(reading.arena);
  } else {
    *out_file = reading.file;
  }
  return status;
}

mr_status mr_tensor_file_open(const mr_allocator *allocator, const char *path,
                              mr_tensor_file **out_file) {
  return open_file(allocator, (reading){.path = path}, out_file);
}

mr_status mr_tensor_file_open_memory(const mr_allocator *allocator, const void *data, size_t size,
                                     mr_tensor_file **out_file) {
  return open_file(allocator, (reading){.bytes = {data, size}}, out_file);
}

void mr_tensor_file_destroy(mr_tensor_file *file) {
  if (file) mr_arena_destroy(file->arena);
}

mr_tensor_format mr_tensor_file_format(const mr_tensor_file *file) {
  return file->format;
}

size_t mr_tensor_file_count(const mr_tensor_file *file) {
  return (size_t)file->tensors.count;
}

const mr_host_tensor *mr_tensor_file_get(const mr_tensor_file *file, size_t index) {
  return index < mr_tensor_file_count(file) ? file->tensors.items[index] : NULL;
}

const mr_host_tensor *mr_tensor_file_find(const mr_tensor_file *file, const char *name) {
  return mr_map_find(&file->tensors_by_name, name, strlen(name));
}

typedef struct writing {
  mr_arena *arena;
  mr_output *output;
  mr_tensor_format format;
  const mr_host_tensor *tensors;
  size_t count;
} writing;

// Copies the caller's tensors, whose struct may be of a later release, and completes them.
static mr_status complete_tensors(const writing *writing, mr_host_tensor *out_tensors) {
  mr_map names = {0};
  for (size_t i = 0; i < writing->count; i++) {
    size_t stride = writing->tensors->size;
    if (stride < sizeof(mr_host_tensor)) return mr_malformed("a tensor's `size` field is not set");
    mr_host_tensor *tensor = &out_tensors[i];
    memcpy(tensor, (const char *)writing->tensors + i * stride, sizeof *tensor);
    if (!tensor->name || !*tensor->name)
      tensor->name = mr_arena_format(writing->arena, "arr_%zu", i);
    MR_TRY_IN(mr_host_tensor_measure(tensor), "tensor '%s'", tensor->name);
    if (tensor->byte_size && !tensor->data) {
      return mr_malformed("tensor '%s' has no data", tensor->name);
    }
    void **slot = mr_map_slot(writing->arena, &names, tensor->name, strlen(tensor->name));
    if (*slot) return mr_malformed("two tensors are called '%s'", tensor->name);
    *slot = tensor;
  }
  return MR_OK;
}

static mr_status write_tensors(void *state) {
  const writing *writing = state;
  mr_host_tensor *tensors = MR_NEW_ARRAY(writing->arena, mr_host_tensor, writing->count);
  MR_TRY(complete_tensors(writing, tensors));
  if (writing->format == MR_TENSOR_FORMAT_NPZ) {
    return mr_npz_write(writing->arena, writing->output, tensors, writing->count);
  }
  if (writing->format == MR_TENSOR_FORMAT_SAFETENSORS) {
    return mr_safetensors_write(writing->arena, writing->output, tensors, writing->count);
  }
  if (writing->format != MR_TENSOR_FORMAT_NPY) return mr_malformed("the format is unknown");
  if (writing->count != 1) {
    return mr_malformed("an .npy file holds one tensor, not %zu; write an .npz file",
                        writing->count);
  }
  mr_bytes header = mr_npy_header(writing->arena, tensors);
  mr_output_write(writing->output, header.data, header.size);
  mr_output_write(writing->output, tensors->data, tensors->byte_size);
  return MR_OK;
}

static mr_tensor_format format_by_ending(const char *path) {
  const char *ending = strrchr(path, '.');
  if (ending && strcmp(ending, ".npy") == 0) return MR_TENSOR_FORMAT_NPY;
  if (ending && strcmp(ending, ".safetensors") == 0) return MR_TENSOR_FORMAT_SAFETENSORS;
  return MR_TENSOR_FORMAT_NPZ;
}

mr_status mr_tensor_file_write(const mr_allocator *allocator, const char *path,
                               mr_tensor_format format, const mr_host_tensor *tensors,
                               size_t count) {
  writing writing = {
      .format = format ? format : format_by_ending(path), .tensors = tensors, .count = count};
  MR_TRY(mr_output_open(allocator, path, &writing.output));
  writing.arena = mr_arena_create(allocator);
  mr_status status = writing.arena ? mr_guard(write_tensors, &writing) : mr_status_out_of_memory();
  mr_arena_destroy(writing.arena);
  if (!status) return mr_output_commit(writing.output);
  mr_output_abandon(writing.output);
  return mr_status_add_context(status, "%s", path);
}
