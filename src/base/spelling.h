// Suggestions in messages about unknown names.
#ifndef MESHRUN_BASE_SPELLING_H
#define MESHRUN_BASE_SPELLING_H

#include "meshrun/spelling.h"

typedef struct mr_suggestion {
  char text[160];
} mr_suggestion;

// " (did you mean 'X'?)" for the nearest of `names`, or else nothing. Commas or spaces part them.
mr_suggestion mr_suggest(const char *word, const char *names);

#endif
