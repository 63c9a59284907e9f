// What a module's entry function takes and gives, and which of those share memory.
#ifndef MESHRUN_COMPILER_SIGNATURE_H
#define MESHRUN_COMPILER_SIGNATURE_H

#include "ir/module.h"
#include "meshrun/compile.h"
#include "meshrun/signature.h"

// Whether the entry takes or gives a tuple, which must be flattened before it can be described.
bool mr_entry_has_tuples(const mr_module *module);

// The signature lives in `arena`, and keeps no pointer into the module. `options` may add
// donations and set the numbers of devices. Needs a guard.
mr_status mr_describe_entry(mr_arena *arena, const mr_module *module,
                            const mr_compile_options *options, mr_signature *out_signature);

#endif
