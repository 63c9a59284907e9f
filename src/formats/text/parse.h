// Single attributes, types and ops from their spellings. Bytecode holds some attributes so.
#ifndef MESHRUN_FORMATS_TEXT_PARSE_H
#define MESHRUN_FORMATS_TEXT_PARSE_H

#include "ir/module.h"

// A type comes back as an MR_ATTRIBUTE_TYPE. Needs a guard.
mr_status mr_parse_attribute_text(mr_arena *arena, mr_bytes text,
                                  const mr_attribute **out_attribute);

// An op to be moved into a block, in which %arg0, %arg1 and so on stand for `values`. Needs a
// guard.
mr_status mr_parse_op_text(mr_module *module, mr_bytes text, int value_count,
                           mr_value *const *values, mr_op **out_op);

#endif
