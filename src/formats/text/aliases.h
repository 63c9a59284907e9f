// Text that stands elsewhere in the file (aliases and resources), and text that is kept as it is.
#ifndef MESHRUN_FORMATS_TEXT_ALIASES_H
#define MESHRUN_FORMATS_TEXT_ALIASES_H

#include "formats/text/scanner.h"

// Whether a name such as #loc1, just taken, is an alias and not a dialect's attribute or type.
bool mr_is_alias(const mr_scanner *scanner, mr_word name);

typedef struct mr_detour {
  const char *start;
  const char *resume;
} mr_detour;

// These move the scanner to a definition, wherever in the file it is, until mr_detour_end.
mr_detour mr_detour_to_alias(mr_scanner *scanner, mr_word name);
mr_detour mr_detour_to_resource(mr_scanner *scanner, const char *name);
void mr_detour_end(mr_scanner *scanner, mr_detour detour);

// Copies from the opening bracket that is next to its match, with aliases expanded and with the
// spacing that MLIR prints.
void mr_copy_bracketed(mr_scanner *scanner, mr_writer *writer);

// The same for a name such as #sdy.sharding or !foo.bar, and any <...> that follows it.
void mr_copy_named(mr_scanner *scanner, mr_writer *writer);

// Passes the file's {-# ... #-} if it is next.
bool mr_skip_metadata(mr_scanner *scanner);

#endif
