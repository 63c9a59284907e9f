// Source locations in text.
#ifndef MESHRUN_FORMATS_TEXT_PARSE_LOCATION_H
#define MESHRUN_FORMATS_TEXT_PARSE_LOCATION_H

#include "formats/text/scanner.h"
#include "ir/location.h"

// The loc(...) that is next, or else `fallback`.
const mr_location *mr_parse_optional_location(mr_scanner *scanner, const mr_location *fallback);

// The place of the next token in the file itself.
const mr_location *mr_location_of_cursor(mr_scanner *scanner);

#endif
