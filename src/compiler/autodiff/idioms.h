// JAX gives some functions a derivative of their own, and exports only their formulas. The common
// ones whose formulas differentiate badly are respelled, with the same values.
#ifndef MESHRUN_COMPILER_AUTODIFF_IDIOMS_H
#define MESHRUN_COMPILER_AUTODIFF_IDIOMS_H

#include "ir/module.h"

// Before inlining, for those that are known by the names of their functions.
mr_status mr_respell_named_idioms(mr_module *module);

// On a canonical module, for those that are known by their ops.
mr_status mr_respell_idioms(mr_module *module);

#endif
