#include "runtime/archive.h"

#include <limits.h>
#include <string.h>

#include "base/allocator.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they are");

static void put(mr_archive *archive, const void *data, size_t size) {
  if (archive->data && size) memcpy(archive->data + archive->position, data, size);
  archive->position += size;
}

// Steps over `size` bytes and returns them, or NULL if the record is shorter.
static const char *take(mr_archive *archive, uint64_t size) {
  if (size > archive->end - archive->position) {
    archive->is_malformed = true;
    archive->position = archive->end;
    return NULL;
  }
  archive->position += size;
  return archive->data + archive->position - size;
}

static char *allocate_aligned(mr_arena *arena, size_t size) {
  char *room = mr_arena_allocate(arena, size + MR_BUFFER_ALIGNMENT, 1);
  return room + (-(uintptr_t)room & (MR_BUFFER_ALIGNMENT - 1));
}

static void archive_word(mr_archive *archive, void *word) {
  if (!archive->arena) {
    put(archive, word, sizeof(int64_t));
    return;
  }
  const char *stored = archive->position < archive->end ? take(archive, sizeof(int64_t)) : NULL;
  if (stored) {
    memcpy(word, stored, sizeof(int64_t));
  } else {
    memset(word, 0, sizeof(int64_t));
  }
}

void mr_archive_integer(mr_archive *archive, int64_t *value) {
  archive_word(archive, value);
}

void mr_archive_real(mr_archive *archive, double *value) {
  archive_word(archive, value);
}

void mr_archive_int(mr_archive *archive, int *value) {
  int64_t word = *value;
  archive_word(archive, &word);
  if (!archive->arena) return;
  archive->is_malformed |= word < INT_MIN || word > INT_MAX;
  *value = (int)word;
}

void mr_archive_bool(mr_archive *archive, bool *value) {
  int64_t word = *value;
  archive_word(archive, &word);
  if (archive->arena) *value = word != 0;
}

// The size counts the terminating zero, so that 0 can stand for NULL.
void mr_archive_optional_text(mr_archive *archive, const char **text) {
  uint64_t size = *text ? strlen(*text) + 1 : 0;
  archive_word(archive, &size);
  if (!archive->arena) {
    put(archive, *text, size);
    return;
  }
  const char *stored = size ? take(archive, size) : NULL;
  if (stored && stored[size - 1] != 0) {
    archive->is_malformed = true;
    stored = NULL;
  }
  *text = stored && !archive->borrows ? mr_arena_copy(archive->arena, stored, size) : stored;
}

void mr_archive_text(mr_archive *archive, const char **text) {
  mr_archive_optional_text(archive, text);
  if (archive->arena && !*text) *text = "";
}

void mr_archive_bytes(mr_archive *archive, mr_bytes *bytes) {
  uint64_t size = bytes->size;
  archive_word(archive, &size);
  size_t padding = size ? -archive->position & (MR_BUFFER_ALIGNMENT - 1) : 0;
  if (!archive->arena) {
    static const char zeros[MR_BUFFER_ALIGNMENT];
    put(archive, zeros, padding);
    put(archive, bytes->data, size);
    return;
  }
  take(archive, padding);
  const char *stored = take(archive, size);
  if (!stored) return;
  if (!archive->borrows) stored = memcpy(allocate_aligned(archive->arena, size), stored, size);
  *bytes = (mr_bytes){stored, size};
}

void mr_archive_list(mr_archive *archive, void *items_pointer, int *count, size_t item_size) {
  mr_archive_int(archive, count);
  if (!archive->arena) return;
  // Every item takes a word at least, which bounds what a malformed count can allocate.
  if (*count < 0 || (size_t)*count > (archive->end - archive->position) / sizeof(int64_t)) {
    archive->is_malformed = true;
    *count = 0;
  }
  void *items = *count ? mr_arena_allocate(archive->arena, (size_t)*count, item_size) : NULL;
  memcpy(items_pointer, (const void *)&items, sizeof items);
}

void mr_archive_record(mr_archive *archive, mr_archive_function fields, void *object) {
  uint64_t size = 0;
  archive_word(archive, &size);
  size_t start = archive->position;
  if (!archive->arena) {
    fields(archive, object);
    size = archive->position - start;
    if (archive->data) memcpy(archive->data + start - sizeof size, &size, sizeof size);
    return;
  }
  size_t outer_end = archive->end;
  take(archive, size);
  archive->end = archive->position;
  archive->position = start;
  fields(archive, object);
  archive->position = archive->end;
  archive->end = outer_end;
}

size_t mr_archive_write(mr_archive_function fields, const void *object, size_t offset,
                        char *out_data) {
  mr_archive archive = {.data = out_data, .position = offset};
  mr_archive_record(&archive, fields, (void *)object);
  return archive.position;
}

mr_bytes mr_archive_pack(mr_arena *arena, mr_archive_function fields, const void *object) {
  char *data = allocate_aligned(arena, mr_archive_write(fields, object, 0, NULL));
  return (mr_bytes){data, mr_archive_write(fields, object, 0, data)};
}

bool mr_archive_read(mr_arena *arena, mr_bytes bytes, size_t offset, bool borrows,
                     mr_archive_function fields, void *out_object) {
  if (bytes.size < offset + sizeof(int64_t)) return false;
  mr_archive archive = {.arena = arena,
                        .data = (char *)bytes.data,
                        .position = offset,
                        .end = bytes.size,
                        .borrows = borrows};
  mr_archive_record(&archive, fields, out_object);
  return !archive.is_malformed;
}
