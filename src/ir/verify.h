// The constraints of the StableHLO specification. Later layers rely on them for memory safety.
#ifndef MESHRUN_IR_VERIFY_H
#define MESHRUN_IR_VERIFY_H

#include "ir/module.h"

// Needs a guard. The error names the op, its source line and what was expected.
mr_status mr_verify_module(const mr_module *module);

// One op's result types and rule, without dominance or what its regions hold. Needs a guard.
mr_status mr_verify_op(const mr_module *module, const mr_op *op);

#endif
