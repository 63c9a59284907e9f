#include "support.h"

#include <stdio.h>
#include <stdlib.h>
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

void consider(suggestion *search, const char *candidate) {
  if (mr_is_nearer_name(search->word, candidate, search->best)) search->best = candidate;
}

const char *suggestion_text(suggestion *search) {
  if (!search->best) return "";
  snprintf(search->text, sizeof search->text, "; did you mean '%s'?", search->best);
  return search->text;
}
