// Lowers sorts, prefix sums and FFTs for the CPU engine.
#ifndef MESHRUN_COMPILER_PASSES_SEQUENCES_LOWER_H
#define MESHRUN_COMPILER_PASSES_SEQUENCES_LOWER_H

#include "ir/module.h"

mr_status mr_lower_sequences(mr_module *module);

#endif
