// The passes that users register, beside the compiler's own.
#ifndef MESHRUN_API_IR_USER_PASSES_H
#define MESHRUN_API_IR_USER_PASSES_H

#include "ir/module.h"

// Runs the passes of a comma-separated list, of either kind. Needs a guard.
mr_status mr_run_listed_passes(mr_module *module, const char *names);

#endif
