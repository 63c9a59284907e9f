// Attributes in text.
#ifndef MESHRUN_FORMATS_TEXT_PARSE_ATTRIBUTE_H
#define MESHRUN_FORMATS_TEXT_PARSE_ATTRIBUTE_H

#include "formats/common/canonical.h"
#include "formats/text/scanner.h"

const mr_attribute *mr_parse_attribute(mr_scanner *scanner);

// Appends the entries of the {...} that is next, if one is.
void mr_parse_optional_fields(mr_scanner *scanner, mr_field_list *fields);

// The name in @name or @"name".
const char *mr_parse_symbol(mr_scanner *scanner);

// [1, 2, 3]
const mr_attribute *mr_parse_integer_list(mr_scanner *scanner);

// A bare word, as a case of the enum `name`.
const mr_attribute *mr_parse_enum_case(mr_scanner *scanner, const char *name);

// The <...> of the struct `name`.
const mr_attribute *mr_parse_struct(mr_scanner *scanner, const char *name);

// [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]
const mr_attribute *mr_parse_convolution_layout(mr_scanner *scanner);

#endif
