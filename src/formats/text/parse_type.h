// Types in text.
#ifndef MESHRUN_FORMATS_TEXT_PARSE_TYPE_H
#define MESHRUN_FORMATS_TEXT_PARSE_TYPE_H

#include "formats/text/scanner.h"
#include "ir/type.h"

typedef MR_LIST(const mr_type *) mr_type_list;

const mr_type *mr_parse_type(mr_scanner *scanner);

// Appends one or more types that commas separate.
void mr_parse_types(mr_scanner *scanner, mr_type_list *types);

// Appends what follows an arrow: one type, or any number in parentheses.
void mr_parse_result_types(mr_scanner *scanner, mr_type_list *types);

#endif
