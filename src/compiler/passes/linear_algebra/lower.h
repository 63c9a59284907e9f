// Lowers linear algebra for the CPU engine.
#ifndef MESHRUN_COMPILER_PASSES_LINEAR_ALGEBRA_LOWER_H
#define MESHRUN_COMPILER_PASSES_LINEAR_ALGEBRA_LOWER_H

#include "ir/module.h"

mr_status mr_lower_linear_algebra(mr_module *module);

#endif
