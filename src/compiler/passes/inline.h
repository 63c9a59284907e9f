// What inlining needs, for those who inline by themselves.
#ifndef MESHRUN_COMPILER_PASSES_INLINE_H
#define MESHRUN_COMPILER_PASSES_INLINE_H

#include "ir/builder.h"

// A sharding in a private function's signature lives on as a constraint. `attributes` are those of
// the argument or result that `value` stands for.
mr_value *mr_build_stated_constraint(const mr_builder *builder, mr_value *value,
                                     const mr_attribute *attributes);

#endif
