// Guessing what a misspelled name was meant to be, as meshrun's own messages do.
#ifndef MESHRUN_SPELLING_H
#define MESHRUN_SPELLING_H

#include <stdbool.h>

#include "meshrun/export.h"

// Whether `word` could be a slip for `candidate`, and a likelier one than for `best`, which may be
// NULL. Case counts for nothing.
MR_API bool mr_is_nearer_name(const char *word, const char *candidate, const char *best);

#endif
