#include "runtime/types.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/allocator.h"
#include "base/element_type.h"
#include "meshrun/version.h"

// Far above any memory, and far enough below 2^63 that sums of sizes cannot overflow.
#define LARGEST_ARRAY_BYTES ((int64_t)1 << 56)

const char *mr_version(void) {
  return MR_VERSION;
}

size_t mr_array_type_size(mr_array_type type) {
  size_t size = mr_element_type_size(type.element);
  for (int i = 0; i < type.rank; i++) {
    if (type.dimensions[i] < 0) return 0;
    size *= (size_t)type.dimensions[i];
  }
  return size;
}

bool mr_array_type_equal(mr_array_type a, mr_array_type b) {
  return mr_same_array_type(a, b);
}

char *mr_array_type_format(mr_array_type type, char *text, size_t capacity) {
  size_t length = (size_t)snprintf(text, capacity, "%s[", mr_element_type_name(type.element));
  for (int i = 0; i < type.rank && length < capacity; i++) {
    const char *separator = i ? "," : "";
    int64_t dimension = type.dimensions[i];
    char *end = text + length;
    size_t room = capacity - length;
    length += (size_t)(dimension == MR_SYMBOLIC_DIMENSION
                           ? snprintf(end, room, "%s?", separator)
                           : snprintf(end, room, "%s%" PRId64, separator, dimension));
  }
  if (length < capacity) snprintf(text + length, capacity - length, "]");
  return text;
}

mr_status mr_array_type_check(mr_array_type type) {
  if (type.element <= MR_INVALID_ELEMENT || type.element >= MR_ELEMENT_TYPE_COUNT) {
    return mr_status_create(MR_INVALID_ARGUMENT, "%d is not an element type", (int)type.element);
  }
  if (type.rank < 0 || type.rank > MR_MAX_RANK) {
    return mr_status_create(MR_INVALID_ARGUMENT, "an array's rank must be from 0 to %d, not %d",
                            MR_MAX_RANK, type.rank);
  }
  if (type.rank && !type.dimensions) {
    return mr_status_create(MR_INVALID_ARGUMENT, "an array of rank %d needs dimensions", type.rank);
  }
  double bytes = (double)mr_element_type_size(type.element);
  bool is_empty = false;
  for (int i = 0; i < type.rank; i++) {
    if (type.dimensions[i] < 0) {
      return mr_status_create(MR_INVALID_ARGUMENT, "dimension %d of %s is not a size", i,
                              MR_TYPE_TEXT(type));
    }
    is_empty |= type.dimensions[i] == 0;
    bytes *= (double)type.dimensions[i];
  }
  if (!is_empty && bytes > (double)LARGEST_ARRAY_BYTES) {
    return mr_status_create(MR_INVALID_ARGUMENT, "%s is too large for any memory",
                            MR_TYPE_TEXT(type));
  }
  return MR_OK;
}

mr_array_type mr_array_type_copy(mr_array_type type, int64_t *storage) {
  for (int i = 0; i < type.rank; i++) storage[i] = type.dimensions[i];
  return (mr_array_type){type.element, type.rank, storage};
}

static mr_status check_size(size_t size) {
  const size_t implausible_size = 1 << 16;
  if (size >= sizeof size && size < implausible_size) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "a struct's `size` is %zu; set it to the struct's sizeof", size);
}

mr_status mr_read_sized(const void *theirs, void *ours, size_t our_size) {
  memset(ours, 0, our_size);
  if (theirs) {
    size_t their_size = *(const size_t *)theirs;
    MR_TRY(check_size(their_size));
    for (size_t i = our_size; i < their_size; i++) {
      if (((const char *)theirs)[i] == 0) continue;
      return mr_status_create(MR_UNIMPLEMENTED,
                              "an option is set that is newer than meshrun " MR_VERSION);
    }
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
  }
  *(size_t *)ours = our_size;
  return MR_OK;
}

mr_status mr_write_sized(void *theirs, const void *ours, size_t our_size) {
  size_t their_size = *(const size_t *)theirs;
  MR_TRY(check_size(their_size));
  size_t size = their_size < our_size ? their_size : our_size;
  memcpy(theirs, ours, size);
  *(size_t *)theirs = size;
  return MR_OK;
}

mr_status mr_blob_create(const mr_allocator *allocator, size_t size, mr_blob *out_blob) {
  char *data = mr_allocate_buffer(allocator, size + 1);
  if (!data) return mr_status_out_of_memory();
  data[size] = 0;
  *out_blob = (mr_blob){data, size, allocator};
  return MR_OK;
}

void mr_blob_destroy(mr_blob *blob) {
  if (!blob) return;
  mr_deallocate(blob->allocator, blob->data);
  *blob = (mr_blob){0};
}

const mr_option *mr_find_option(const mr_option *options, size_t count, const char *name) {
  for (size_t i = count; i-- > 0;) {
    if (strcmp(options[i].name, name) == 0) return &options[i];
  }
  return NULL;
}

const char *mr_copy_optional_text(mr_arena *arena, const char *text) {
  return text ? mr_arena_copy_text(arena, text, strlen(text)) : NULL;
}
