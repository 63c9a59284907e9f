// An .mrx file is a header of 64 bytes and then the image's record.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "meshrun/version.h"
#include "runtime/image.h"
#include "runtime/types.h"

// As in PNG, these bytes change if the file is ever taken for text.
#define MAGIC "\x89MRX\r\n\x1a\n"

// Every later version of the format keeps this header.
typedef struct header {
  char magic[8];
  uint64_t version;
  uint64_t file_size;
  uint64_t checksum;  // Of all that follows it.
  char writer[32];    // Such as "meshrun 0.1.0, format 1", for people.
} header;

_Static_assert(sizeof(header) == 64, "the header has no padding");

static uint64_t checksum(const char *data, size_t size) {
  return mr_hash_bytes(data + offsetof(header, writer), size - offsetof(header, writer));
}

static bool has_magic(const void *data, size_t size) {
  return size >= sizeof MAGIC - 1 && memcmp(data, MAGIC, sizeof MAGIC - 1) == 0;
}

int mr_executable_format_version(const void *data, size_t size) {
  if (!has_magic(data, size)) return 0;
  // A file that is cut short or damaged here is still one of ours, and loading it says so.
  header start = {.version = MR_EXECUTABLE_FORMAT_VERSION};
  if (size >= sizeof start) memcpy(&start, data, sizeof start);
  return start.version >= 1 && start.version <= INT32_MAX ? (int)start.version : INT32_MAX;
}

mr_status mr_image_serialize(const mr_image *image, mr_blob *out_bytes) {
  size_t size = mr_archive_write(mr_image_fields, image, sizeof(header), NULL);
  MR_TRY(mr_blob_create(mr_arena_allocator(image->arena), size, out_bytes));
  mr_archive_write(mr_image_fields, image, sizeof(header), out_bytes->data);
  header *start = (header *)out_bytes->data;
  *start = (header){.version = MR_EXECUTABLE_FORMAT_VERSION, .file_size = size};
  memcpy(start->magic, MAGIC, sizeof start->magic);
  snprintf(start->writer, sizeof start->writer, "meshrun %s, format %d", MR_VERSION,
           MR_EXECUTABLE_FORMAT_VERSION);
  start->checksum = checksum(out_bytes->data, size);
  return MR_OK;
}

mr_status mr_image_save(const mr_image *image, const char *path) {
  mr_blob bytes = {0};
  MR_TRY(mr_image_serialize(image, &bytes));
  mr_status status = mr_file_write(bytes.allocator, path, bytes.data, bytes.size);
  mr_blob_destroy(&bytes);
  return status;
}

static mr_status check_header(mr_bytes bytes) {
  if (!has_magic(bytes.data, bytes.size)) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "this is not a saved executable; make one with `meshrun compile`");
  }
  header start;
  if (bytes.size < sizeof start) {
    return mr_status_create(MR_DATA_LOSS, "the executable is truncated within its header");
  }
  memcpy(&start, bytes.data, sizeof start);
  if (start.version > MR_EXECUTABLE_FORMAT_VERSION) {
    return mr_status_create(MR_FAILED_PRECONDITION,
                            "the executable has format %" PRIu64
                            ", which is newer than the %d that meshrun " MR_VERSION
                            " reads; upgrade meshrun, or compile the program with this release",
                            start.version, MR_EXECUTABLE_FORMAT_VERSION);
  }
  if (bytes.size < start.file_size) {
    return mr_status_create(MR_DATA_LOSS,
                            "the executable is truncated: it has %zu of its %" PRIu64 " bytes",
                            bytes.size, start.file_size);
  }
  if (bytes.size > start.file_size) {
    return mr_status_create(MR_DATA_LOSS,
                            "the executable is corrupt: it has %zu bytes and states %" PRIu64,
                            bytes.size, start.file_size);
  }
  if (start.version == 0 || start.checksum != checksum(bytes.data, bytes.size)) {
    return mr_status_create(MR_DATA_LOSS, "the executable is corrupt: its checksum does not match");
  }
  return MR_OK;
}

static bool has_valid_aliases(const mr_parameter *const *parameters, int count, int other_count) {
  for (int i = 0; i < count; i++) {
    if (parameters[i]->alias < -1 || parameters[i]->alias >= other_count) return false;
  }
  return true;
}

static bool is_consistent(const mr_image *image) {
  const mr_signature *signature = &image->signature;
  const mr_plan *plan = &image->plan;
  int device_id_count = image->options.device_count;
  if (device_id_count != 0 && device_id_count != plan->device_count) return false;
  if (image->options.is_portable && plan->device_count != 1) return false;
  if (signature->is_symbolic) return plan->mesh_count == 0;
  return plan->mesh_count > 0 && (plan->program_count > 0 || image->pipeline) &&
         plan->arguments.count == signature->argument_count &&
         plan->results.count == signature->result_count &&
         has_valid_aliases(signature->arguments, signature->argument_count, plan->results.count) &&
         has_valid_aliases(signature->results, signature->result_count, plan->arguments.count);
}

typedef struct reading {
  mr_bytes bytes;
  mr_image *image;
} reading;

static mr_status read_guarded(void *state) {
  const reading *request = state;
  mr_image *image = request->image;
  if (mr_archive_read(image->arena, request->bytes, sizeof(header), false, mr_image_fields,
                      image) &&
      is_consistent(image)) {
    mr_status status = mr_plan_check(&image->plan);
    if (!status) return MR_OK;
    mr_status_destroy(status);
  }
  return mr_status_create(MR_DATA_LOSS, "the executable is corrupt: its contents are malformed");
}

mr_status mr_image_deserialize(const mr_allocator *allocator, mr_bytes bytes,
                               mr_image **out_image) {
  MR_TRY(check_header(bytes));
  reading request = {.bytes = bytes};
  MR_TRY(mr_image_create(allocator, &request.image));
  mr_status status = mr_guard(read_guarded, &request);
  if (status) {
    mr_image_release(request.image);
    return status;
  }
  *out_image = request.image;
  return MR_OK;
}
