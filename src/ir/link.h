// Linking one module into another, as mr_ir_module_link describes it. Needs a guard.
#ifndef MESHRUN_IR_LINK_H
#define MESHRUN_IR_LINK_H

#include "ir/module.h"

// The source must verify. A refusal changes nothing. `entry` is a function of `source`, or NULL.
mr_status mr_link_module(mr_module *target, const mr_module *source, const mr_function *entry,
                         mr_function **out_entry);

#endif
