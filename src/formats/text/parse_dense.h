// Numbers of a given type, and tensor constants, in text.
#ifndef MESHRUN_FORMATS_TEXT_PARSE_DENSE_H
#define MESHRUN_FORMATS_TEXT_PARSE_DENSE_H

#include "formats/text/scanner.h"
#include "ir/attribute.h"

// The encoding of a number in a type other than complex. Fails if it does not fit.
uint64_t mr_number_bits(mr_scanner *scanner, mr_number number, mr_element_type element);

// The same for the next number, or `true` or `false`.
uint64_t mr_parse_element_bits(mr_scanner *scanner, mr_element_type element);

// What follows `dense` or `dense_resource`, with its type.
const mr_attribute *mr_parse_dense(mr_scanner *scanner);
const mr_attribute *mr_parse_dense_resource(mr_scanner *scanner);

#endif
