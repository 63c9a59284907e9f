// Single attributes and types from their spellings, which is how bytecode holds some of them.
#ifndef MESHRUN_FORMATS_TEXT_PARSE_H
#define MESHRUN_FORMATS_TEXT_PARSE_H

#include "ir/attribute.h"

// A type comes back as an MR_ATTRIBUTE_TYPE. Needs a guard.
mr_status mr_parse_attribute_text(mr_arena *arena, mr_bytes text,
                                  const mr_attribute **out_attribute);

#endif
