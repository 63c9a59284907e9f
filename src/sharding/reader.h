// Reading the small languages in which shardings are spelled.
//
// The first fault is kept in `status`. After it nothing more is accepted, so loops end by
// themselves and a caller checks once, at the end.
#ifndef MESHRUN_SHARDING_READER_H
#define MESHRUN_SHARDING_READER_H

#include "sharding/sharding.h"

typedef struct mr_spelling_reader {
  mr_arena *arena;
  const char *text;
  const char *cursor;
  mr_status status;
} mr_spelling_reader;

static inline mr_spelling_reader mr_spelling_start(mr_arena *arena, const char *text) {
  return (mr_spelling_reader){arena, text, text, MR_OK};
}

// These skip white space first.
bool mr_spelling_sees(mr_spelling_reader *reader, const char *word);
bool mr_spelling_accept(mr_spelling_reader *reader, const char *word);
void mr_spelling_expect(mr_spelling_reader *reader, const char *word);
int mr_spelling_number(mr_spelling_reader *reader);        // Not negative.
const char *mr_spelling_name(mr_spelling_reader *reader);  // Bare, or in quotes of either kind.

// Goes on to item `index` of a list with commas. At the end it takes `closer` and returns false.
bool mr_spelling_next(mr_spelling_reader *reader, int index, const char *closer);

void mr_spelling_fail(mr_spelling_reader *reader, const char *format, ...) MR_PRINTF(2);

// Expects the end of the text, and hands over the status.
mr_status mr_spelling_finish(mr_spelling_reader *reader);

// Shardy's {"x", "y":(1)2}. If `out_is_open` is not NULL, it may end in a question mark.
mr_axis_parts mr_spelling_axes(mr_spelling_reader *reader, const mr_mesh *mesh, bool *out_is_open);

#endif
