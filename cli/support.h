// Small things that every command uses.
#ifndef MESHRUN_CLI_SUPPORT_H
#define MESHRUN_CLI_SUPPORT_H

#include "meshrun/meshrun.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define TRY(call)                      \
  do {                                 \
    mr_status try_status = (call);     \
    if (try_status) return try_status; \
  } while (0)

// An error that ends the command with status 2, and one that ends it with status 1.
#define BAD_INPUT(...) mr_status_create(MR_INVALID_ARGUMENT, __VA_ARGS__)
#define FAILURE(...) mr_status_create(MR_ABORTED, __VA_ARGS__)

// Texts that live until the end of the enclosing block.
#define TYPE_TEXT(type) mr_array_type_format(type, (char[160]){0}, 160)
#define BYTES_TEXT(bytes) format_bytes(bytes, (char[32]){0}, 32)

// Takes `status`, and makes it a failure of the run whatever its code.
mr_status as_failure(mr_status status);

// Zeroed memory. Without any, the command ends.
void *allocate(size_t count, size_t item_size) __attribute__((returns_nonnull));
void *reallocate(void *items, size_t count, size_t item_size) __attribute__((returns_nonnull));

double seconds_now(void);

// Such as "1.5 MiB".
const char *format_bytes(double bytes, char *text, size_t capacity);

// Finds what a misspelled word was meant to be. Start one as `suggestion s = {.word = word}`.
typedef struct suggestion {
  const char *word;
  const char *best;  // NULL while nothing is close.
  char text[200];
} suggestion;

void consider(suggestion *search, const char *candidate);

// "; did you mean 'X'?", or nothing.
const char *suggestion_text(suggestion *search);

#endif
