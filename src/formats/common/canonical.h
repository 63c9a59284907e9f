// One spelling for the attributes of an op, whichever format and version it came from.
#ifndef MESHRUN_FORMATS_COMMON_CANONICAL_H
#define MESHRUN_FORMATS_COMMON_CANONICAL_H

#include "base/list.h"
#include "ir/attribute.h"
#include "ir/opcode.h"

typedef MR_LIST(mr_field) mr_field_list;

// The dictionary of an op with these attributes, or NULL for an empty one. Lists that older
// versions kept in tensors become arrays, and what has its default value is left out.
const mr_attribute *mr_canonical_attributes(mr_arena *arena, mr_opcode opcode, int count,
                                            const mr_field *fields);

// A vector of integers as an array. Anything else comes back as it is.
const mr_attribute *mr_dense_as_integers(mr_arena *arena, const mr_attribute *attribute);

// An array<i1: ...>, array<i32: ...> and so on.
const mr_attribute *mr_typed_integers_attribute(mr_arena *arena, mr_element_type element,
                                                mr_integers values);

// A name that a dictionary has twice, or NULL.
const char *mr_repeated_field(const mr_attribute *dictionary);

#endif
