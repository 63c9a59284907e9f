// Strings and names as MLIR spells them.
#ifndef MESHRUN_FORMATS_COMMON_QUOTE_H
#define MESHRUN_FORMATS_COMMON_QUOTE_H

#include "base/bytes.h"

void mr_write_quoted(mr_writer *writer, const char *text, size_t size);

// Bare if it is an identifier, or else quoted.
void mr_write_name(mr_writer *writer, const char *name);

// The same after an @.
void mr_write_symbol(mr_writer *writer, const char *name);

#endif
