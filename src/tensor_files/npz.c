// The records are those of PKWARE's APPNOTE.TXT, section 4.3.
#include "tensor_files/npz.h"

#include <inttypes.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/allocator.h"
#include "tensor_files/npy.h"

#define LOCAL_SIGNATURE "PK\3\4"
#define CENTRAL_SIGNATURE "PK\1\2"
#define END_SIGNATURE "PK\5\6"
#define END64_SIGNATURE "PK\6\6"
#define LOCATOR_SIGNATURE "PK\6\7"

enum {
  LOCAL_SIZE = 30,
  CENTRAL_SIZE = 46,
  END_SIZE = 22,
  END64_SIZE = 56,
  LOCATOR_SIZE = 20,
  ZIP64_FIELD = 1,
  ZIP64_VERSION = 45,
  PADDING_FIELD = 0xd935,
  ENCRYPTED_FLAG = 1,
  UTF8_FLAG = 1 << 11,
  STORED = 0,
  DEFLATED = 8,
  FIRST_OF_1980 = 0x21,
  BEST_DEFLATE_RATIO = 1032,
};

typedef struct entry {
  const char *name;
  uint64_t flags;
  uint64_t method;
  uint64_t checksum;
  uint64_t size;
  uint64_t compressed_size;
  uint64_t offset;  // Of the local record.
} entry;

static uint64_t field(const char *record, size_t offset, size_t size) {
  return mr_load_little_endian(record + offset, size);
}

// NULL if the range is not all inside.
static const char *range(mr_bytes bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size || size > bytes.size - offset) return NULL;
  return (const char *)bytes.data + offset;
}

static const char *record_at(mr_bytes bytes, uint64_t offset, size_t size, const char *signature) {
  const char *record = range(bytes, offset, size);
  return record && memcmp(record, signature, 4) == 0 ? record : NULL;
}

static mr_status damaged(uint64_t offset, const char *what) {
  return mr_malformed("byte %" PRIu64
                      ": expected %s; the archive is damaged, so copy or save it "
                      "again",
                      offset, what);
}

typedef struct directory {
  uint64_t count;
  uint64_t size;
  uint64_t offset;
} directory;

static mr_status find_directory(mr_bytes bytes, directory *out_directory) {
  // A comment of any length up to 65,535 may follow the last record.
  const char *end = NULL;
  size_t offset = 0;
  for (size_t comment = 0; comment <= UINT16_MAX && comment + END_SIZE <= bytes.size; comment++) {
    offset = bytes.size - END_SIZE - comment;
    end = record_at(bytes, offset, END_SIZE, END_SIGNATURE);
    if (end && field(end, 20, 2) <= comment) break;
    end = NULL;
  }
  if (!end) {
    return mr_malformed("byte %zu: the archive has no directory; " MR_TRUNCATED_CURE, bytes.size);
  }
  *out_directory = (directory){field(end, 10, 2), field(end, 12, 4), field(end, 16, 4)};
  const char *locator = record_at(bytes, offset - LOCATOR_SIZE, LOCATOR_SIZE, LOCATOR_SIGNATURE);
  if (!locator) return MR_OK;
  end = record_at(bytes, field(locator, 8, 8), END64_SIZE, END64_SIGNATURE);
  if (!end) return damaged(field(locator, 8, 8), "the zip64 end record");
  *out_directory = (directory){field(end, 32, 8), field(end, 40, 8), field(end, 48, 8)};
  return MR_OK;
}

// The zip64 field holds, in this order, those values that did not fit in 32 bits.
static void read_large_values(const char *extra, size_t extra_size, entry *entry) {
  uint64_t *values[] = {&entry->size, &entry->compressed_size, &entry->offset};
  for (size_t at = 0; at + 4 <= extra_size; at += 4 + field(extra, at + 2, 2)) {
    if (field(extra, at, 2) != ZIP64_FIELD) continue;
    size_t next = at + 4;
    for (int i = 0; i < 3 && next + 8 <= extra_size; i++) {
      if (*values[i] != UINT32_MAX) continue;
      *values[i] = field(extra, next, 8);
      next += 8;
    }
    return;
  }
}

// Moves `offset` to the next record.
static mr_status read_central_record(mr_arena *arena, mr_bytes bytes, uint64_t *offset,
                                     entry *out_entry) {
  const char *record = record_at(bytes, *offset, CENTRAL_SIZE, CENTRAL_SIGNATURE);
  if (!record) return damaged(*offset, "an entry of the directory");
  size_t name_size = field(record, 28, 2);
  size_t extra_size = field(record, 30, 2);
  const char *name = range(bytes, *offset + CENTRAL_SIZE, name_size + extra_size);
  if (!name) return damaged(*offset + CENTRAL_SIZE, "an entry's name");
  *out_entry = (entry){.name = mr_arena_copy_text(arena, name, name_size),
                       .flags = field(record, 8, 2),
                       .method = field(record, 10, 2),
                       .checksum = field(record, 16, 4),
                       .compressed_size = field(record, 20, 4),
                       .size = field(record, 24, 4),
                       .offset = field(record, 42, 4)};
  read_large_values(name + name_size, extra_size, out_entry);
  *offset += CENTRAL_SIZE + name_size + extra_size + field(record, 32, 2);
  return MR_OK;
}

static void *allocate_for_zlib(void *allocator, unsigned count, unsigned size) {
  return mr_allocate(allocator, (size_t)count * size);
}

static void deallocate_for_zlib(void *allocator, void *pointer) {
  mr_deallocate(allocator, pointer);
}

static mr_status inflate_entry(mr_tensor_file *file, const entry *entry, const char **data) {
  if (entry->size / BEST_DEFLATE_RATIO > entry->compressed_size) {
    return damaged(entry->offset, "a size that the compressed data could have");
  }
  char *inflated = mr_tensor_file_allocate(file, entry->size);
  z_stream stream = {.next_in = (const Bytef *)*data,
                     .next_out = (Bytef *)inflated,
                     .zalloc = allocate_for_zlib,
                     .zfree = deallocate_for_zlib,
                     .opaque = (void *)mr_arena_allocator(file->arena)};
  int result = inflateInit2(&stream, -MAX_WBITS);
  while (result == Z_OK) {
    stream.avail_in = (uInt)mr_min((int64_t)(entry->compressed_size - stream.total_in), INT32_MAX);
    stream.avail_out = (uInt)mr_min((int64_t)(entry->size - stream.total_out), INT32_MAX);
    result = inflate(&stream, Z_NO_FLUSH);
  }
  bool is_complete = result == Z_STREAM_END && stream.total_out == entry->size;
  inflateEnd(&stream);
  if (result == Z_MEM_ERROR) return mr_status_out_of_memory();
  *data = inflated;
  return is_complete ? MR_OK : damaged(entry->offset, "an entry that inflates to its stated size");
}

static mr_status extract(mr_tensor_file *file, mr_bytes bytes, const entry *entry,
                         mr_bytes *out_contents) {
  if (entry->flags & ENCRYPTED_FLAG || (entry->method != STORED && entry->method != DEFLATED)) {
    return mr_malformed(
        "it is encrypted, or compressed by a method other than deflate; "
        "save it with numpy.savez or numpy.savez_compressed");
  }
  const char *local = record_at(bytes, entry->offset, LOCAL_SIZE, LOCAL_SIGNATURE);
  if (!local) return damaged(entry->offset, "the entry's header");
  size_t name_size = field(local, 26, 2);
  uint64_t offset = entry->offset + LOCAL_SIZE + name_size + field(local, 28, 2);
  const char *data = range(bytes, offset, entry->compressed_size);
  if (!data || (entry->method == STORED && entry->size != entry->compressed_size)) {
    return damaged(offset, "data of the stated size");
  }
  // No checksum covers the name, but it is stored twice.
  if (name_size != strlen(entry->name) || memcmp(local + LOCAL_SIZE, entry->name, name_size) != 0) {
    return damaged(entry->offset + LOCAL_SIZE, "the name that the directory gives");
  }
  if (entry->method == DEFLATED) MR_TRY(inflate_entry(file, entry, &data));
  if (crc32_z(0, (const Bytef *)data, entry->size) != entry->checksum) {
    return damaged(offset, "data that matches its checksum");
  }
  *out_contents = (mr_bytes){data, entry->size};
  return MR_OK;
}

static size_t length_without(const char *text, const char *ending) {
  size_t length = strlen(text);
  size_t kept = length - strlen(ending);
  return length >= strlen(ending) && strcmp(text + kept, ending) == 0 ? kept : length;
}

static mr_status read_entry(mr_tensor_file *file, mr_bytes bytes, const entry *entry) {
  size_t length = strlen(entry->name);
  bool is_folder = length_without(entry->name, "/") < length && entry->size == 0;
  if (is_folder) return MR_OK;
  if (length_without(entry->name, ".pkl") < length) {
    return mr_malformed(
        "this is a pickle, as in PyTorch's checkpoints; "
        "save the tensors as safetensors or with numpy.savez");
  }
  mr_bytes contents = {0};
  MR_TRY(extract(file, bytes, entry, &contents));
  char *name = mr_arena_copy_text(file->arena, entry->name, length_without(entry->name, ".npy"));
  return mr_npy_read(file, name, contents);
}

mr_status mr_npz_read(mr_tensor_file *file, mr_bytes bytes) {
  directory directory = {0};
  MR_TRY(find_directory(bytes, &directory));
  uint64_t offset = directory.offset;
  uint64_t unclaimed_size = bytes.size;
  for (uint64_t i = 0; i < directory.count; i++) {
    entry entry = {.name = ""};
    MR_TRY(read_central_record(file->arena, bytes, &offset, &entry));
    // Entries that overlap could make a small archive inflate without limit.
    if (entry.compressed_size > unclaimed_size) return damaged(entry.offset, "a smaller entry");
    unclaimed_size -= entry.compressed_size;
    MR_TRY_IN(read_entry(file, bytes, &entry), "entry '%s'", entry.name);
  }
  if (offset - directory.offset != directory.size) return damaged(offset, "more of the directory");
  return MR_OK;
}

// The fields that local and central records share. Sizes always go in the zip64 field.
static void write_shared_fields(mr_writer *writer, const entry *entry, size_t extra_size) {
  mr_write_little_endian(writer, ZIP64_VERSION, 2);
  mr_write_little_endian(writer, UTF8_FLAG, 2);
  mr_write_little_endian(writer, STORED, 2);
  mr_write_little_endian(writer, 0, 2);  // The time.
  mr_write_little_endian(writer, FIRST_OF_1980, 2);
  mr_write_little_endian(writer, entry->checksum, 4);
  mr_write_little_endian(writer, UINT64_MAX, 8);  // Both sizes.
  mr_write_little_endian(writer, strlen(entry->name), 2);
  mr_write_little_endian(writer, extra_size, 2);
}

static void write_zip64_field(mr_writer *writer, const entry *entry, bool has_offset) {
  mr_write_little_endian(writer, ZIP64_FIELD, 2);
  mr_write_little_endian(writer, has_offset ? 24 : 16, 2);
  mr_write_little_endian(writer, entry->size, 8);
  mr_write_little_endian(writer, entry->size, 8);
  if (has_offset) mr_write_little_endian(writer, entry->offset, 8);
}

static void write_local_record(mr_writer *writer, const entry *entry) {
  static const char zeros[MR_BUFFER_ALIGNMENT];
  size_t extra_size = 20 + 6;  // The zip64 field, and the least that a padding field takes.
  size_t padding = -(entry->offset + LOCAL_SIZE + strlen(entry->name) + extra_size) % sizeof zeros;
  mr_write_text(writer, LOCAL_SIGNATURE);
  write_shared_fields(writer, entry, extra_size + padding);
  mr_write_text(writer, entry->name);
  write_zip64_field(writer, entry, false);
  mr_write_little_endian(writer, PADDING_FIELD, 2);
  mr_write_little_endian(writer, 2 + padding, 2);
  mr_write_little_endian(writer, MR_BUFFER_ALIGNMENT, 2);
  mr_write(writer, zeros, padding);
}

static void write_central_record(mr_writer *writer, const entry *entry) {
  mr_write_text(writer, CENTRAL_SIGNATURE);
  mr_write_little_endian(writer, ZIP64_VERSION, 2);
  write_shared_fields(writer, entry, 28);
  mr_write_little_endian(writer, 0, 4);           // No comment, and the first disk.
  mr_write_little_endian(writer, 0, 6);           // No attributes.
  mr_write_little_endian(writer, UINT32_MAX, 4);  // The offset.
  mr_write_text(writer, entry->name);
  write_zip64_field(writer, entry, true);
}

static void write_zip64_end(mr_writer *writer, const directory *directory) {
  mr_write_text(writer, END64_SIGNATURE);
  mr_write_little_endian(writer, END64_SIZE - 12, 8);
  mr_write_little_endian(writer, ZIP64_VERSION, 2);
  mr_write_little_endian(writer, ZIP64_VERSION, 2);
  mr_write_little_endian(writer, 0, 8);  // Two disk numbers.
  mr_write_little_endian(writer, directory->count, 8);
  mr_write_little_endian(writer, directory->count, 8);
  mr_write_little_endian(writer, directory->size, 8);
  mr_write_little_endian(writer, directory->offset, 8);
  mr_write_text(writer, LOCATOR_SIGNATURE);
  mr_write_little_endian(writer, 0, 4);  // The disk.
  mr_write_little_endian(writer, directory->offset + directory->size, 8);
  mr_write_little_endian(writer, 1, 4);  // The number of disks.
}

static void write_end(mr_writer *writer, const directory *directory) {
  // NumPy knows an empty archive by its starting with the plain record.
  if (directory->count) write_zip64_end(writer, directory);
  mr_write_text(writer, END_SIGNATURE);
  mr_write_little_endian(writer, 0, 4);  // Two disk numbers.
  mr_write_little_endian(writer, mr_min((int64_t)directory->count, UINT16_MAX), 2);
  mr_write_little_endian(writer, mr_min((int64_t)directory->count, UINT16_MAX), 2);
  mr_write_little_endian(writer, mr_min((int64_t)directory->size, UINT32_MAX), 4);
  mr_write_little_endian(writer, mr_min((int64_t)directory->offset, UINT32_MAX), 4);
  mr_write_little_endian(writer, 0, 2);  // No comment.
}

mr_status mr_npz_write(mr_arena *arena, mr_output *output, const mr_host_tensor *tensors,
                       size_t count) {
  mr_writer records = {.arena = arena};
  uint64_t offset = 0;
  for (size_t i = 0; i < count; i++) {
    const mr_host_tensor *tensor = &tensors[i];
    mr_bytes header = mr_npy_header(arena, tensor);
    entry entry = {.name = mr_arena_format(arena, "%s.npy", tensor->name),
                   .checksum = crc32_z(0, header.data, header.size),
                   .size = header.size + tensor->byte_size,
                   .offset = offset};
    if (strlen(entry.name) > UINT16_MAX) return mr_malformed("tensor %zu's name is too long", i);
    if (tensor->byte_size)
      entry.checksum = crc32_z(entry.checksum, tensor->data, tensor->byte_size);
    mr_writer prefix = {.arena = arena};
    write_local_record(&prefix, &entry);
    mr_write(&prefix, header.data, header.size);
    mr_output_write(output, prefix.data, prefix.size);
    mr_output_write(output, tensor->data, tensor->byte_size);
    offset += prefix.size + tensor->byte_size;
    write_central_record(&records, &entry);
  }
  write_end(&records, &(directory){count, records.size, offset});
  mr_output_write(output, records.data, records.size);
  return MR_OK;
}
