// Inputs written on the command line: a number, true or false, nested lists of those, or one of the
// words zeros, ones and random. A literal takes its element type from its argument.
#ifndef MESHRUN_CLI_LITERAL_H
#define MESHRUN_CLI_LITERAL_H

#include "support.h"

// Whether the word is meant as a literal, and not as a file or a flag.
bool is_literal(const char *word);

// `seed` decides what `random` gives. A list's shape is its own, and may not be the argument's.
mr_status make_literal(const char *text, const mr_parameter *argument, uint64_t seed,
                       mr_memory *memory, mr_array **out_array);

#endif
