#include "support.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

mr_status as_failure(mr_status status) {
  if (!status) return MR_OK;
  mr_status failure = FAILURE("%s", mr_status_message(status));
  mr_status_destroy(status);
  return failure;
}

static void *or_exit(void *memory) {
  if (memory) return memory;
  fputs("meshrun: out of memory\n", stderr);
  exit(1);
}

void *allocate(size_t count, size_t item_size) {
  return or_exit(calloc(count ? count : 1, item_size));
}

void *reallocate(void *items, size_t count, size_t item_size) {
  return or_exit(reallocarray(items, count ? count : 1, item_size));
}

mr_status read_whole_file(const char *path, char **out_data, size_t *out_size) {
  const size_t largest_program = (size_t)1 << 33;
  FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
  if (!file) return BAD_INPUT("%s: cannot open it: %s", path, strerror(errno));
  size_t capacity = 1 << 16;
  char *data = allocate(capacity, 1);
  size_t size = fread(data, 1, capacity, file);
  while (size == capacity && capacity < largest_program) {
    capacity *= 2;
    data = reallocate(data, capacity, 1);
    size += fread(data + size, 1, capacity - size, file);
  }
  int error = ferror(file) ? errno : 0;
  if (size == capacity) error = EFBIG;
  if (file != stdin) fclose(file);
  if (error) {
    free(data);
    return BAD_INPUT("%s: cannot read it: %s", path, strerror(error));
  }
  *out_data = data;
  *out_size = size;
  return MR_OK;
}

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

const char *format_bytes(double bytes, char *text, size_t capacity) {
  static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++) bytes /= 1024;
  snprintf(text, capacity, "%.*f %s", unit ? 1 : 0, bytes, units[unit]);
  return text;
}

static size_t least(size_t a, size_t b) {
  return a < b ? a : b;
}

static size_t edit_distance(const char *a, const char *b) {
  size_t length = strlen(b);
  size_t *row = allocate(length + 1, sizeof *row);
  for (size_t j = 0; j <= length; j++) row[j] = j;
  for (; *a; a++) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= length; j++) {
      size_t substituted = diagonal + (*a != b[j - 1]);
      diagonal = row[j];
      row[j] = least(substituted, least(row[j], row[j - 1]) + 1);
    }
  }
  size_t distance = row[length];
  free(row);
  return distance;
}

void consider(suggestion *search, const char *candidate) {
  size_t length = strlen(search->word);
  if (!*candidate || length >= sizeof search->text) return;
  size_t distance = edit_distance(candidate, search->word);
  bool is_close = distance <= 1 + (length + 1) / 4 && distance < length;
  if (!is_close || (search->best && distance >= search->distance)) return;
  search->best = candidate;
  search->distance = distance;
}

const char *suggestion_text(suggestion *search) {
  if (!search->best) return "";
  snprintf(search->text, sizeof search->text, "; did you mean '%s'?", search->best);
  return search->text;
}
