// Saving and restoring structs. One function for each struct lists its fields, and serves to
// measure, write and read them, so the two directions cannot drift apart.
//
// Numbers take 8 bytes, little-endian. A record states its length, so later releases may add fields
// at its end: a reader takes those that are missing as zero, and skips those that it does not know.
#ifndef MESHRUN_RUNTIME_ARCHIVE_H
#define MESHRUN_RUNTIME_ARCHIVE_H

#include "base/bytes.h"
#include "meshrun/types.h"

typedef struct mr_archive {
  mr_arena *arena;  // Not NULL when reading, which needs a guard.
  char *data;       // NULL when measuring.
  size_t position;
  size_t end;    // Of the record being read.
  bool borrows;  // What is read points into `data`, which starts on MR_BUFFER_ALIGNMENT.
  bool is_malformed;
} mr_archive;

// Unless the archive is reading, it must not write to `object`.
typedef void (*mr_archive_function)(mr_archive *archive, void *object);

void mr_archive_integer(mr_archive *archive, int64_t *value);
void mr_archive_int(mr_archive *archive, int *value);
void mr_archive_bool(mr_archive *archive, bool *value);
void mr_archive_real(mr_archive *archive, double *value);

// The first reads NULL back as an empty text. The second keeps it.
void mr_archive_text(mr_archive *archive, const char **text);
void mr_archive_optional_text(mr_archive *archive, const char **text);

// They are read back on a multiple of MR_BUFFER_ALIGNMENT.
void mr_archive_bytes(mr_archive *archive, mr_bytes *bytes);

// A list's length. When reading it makes room for the items, which the caller then visits.
#define MR_ARCHIVE_LIST(archive, items, count) \
  mr_archive_list(archive, (void *)&(items), &(count), sizeof *(items))
void mr_archive_list(mr_archive *archive, void *items_pointer, int *count, size_t item_size);

void mr_archive_record(mr_archive *archive, mr_archive_function fields, void *object);

// Writes one record after `offset` bytes that are left for the caller. `out_data` is NULL to
// measure. Returns the whole size.
size_t mr_archive_write(mr_archive_function fields, const void *object, size_t offset,
                        char *out_data);

// The same into `arena`, on a multiple of MR_BUFFER_ALIGNMENT. Needs a guard.
mr_bytes mr_archive_pack(mr_arena *arena, mr_archive_function fields, const void *object);

// Reads one record from `offset` into a zeroed object, and says whether it was well formed.
bool mr_archive_read(mr_arena *arena, mr_bytes bytes, size_t offset, bool borrows,
                     mr_archive_function fields, void *out_object);

#endif
