// Attributes as text.
#ifndef MESHRUN_FORMATS_TEXT_PRINT_ATTRIBUTE_H
#define MESHRUN_FORMATS_TEXT_PRINT_ATTRIBUTE_H

#include "ir/attribute.h"

void mr_print_attribute(mr_writer *writer, const mr_attribute *attribute);

// `name = value`, as in a dictionary.
void mr_print_field(mr_writer *writer, mr_field field);

// [1, 2, 3]
void mr_print_integer_list(mr_writer *writer, mr_integers values);

// The <...> of a struct.
void mr_print_struct_body(mr_writer *writer, const mr_attribute *attribute);

#endif
