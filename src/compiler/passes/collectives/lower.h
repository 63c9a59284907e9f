// Lowering the collectives of a program for several devices.
#ifndef MESHRUN_COMPILER_PASSES_COLLECTIVES_LOWER_H
#define MESHRUN_COMPILER_PASSES_COLLECTIVES_LOWER_H

#include "ir/module.h"

// To the CPU engine's kernel calls.
mr_status mr_lower_collectives_to_kernels(mr_module *module);

#endif
