// Brings a module to the form that the sweeps expect.
#ifndef MESHRUN_COMPILER_AUTODIFF_PREPARE_H
#define MESHRUN_COMPILER_AUTODIFF_PREPARE_H

#include "ir/module.h"

// It leaves a canonical module with static shapes, and with rare ops spelled in common ones.
// `shapes` has one for each argument, or is NULL if they are static already.
mr_status mr_prepare_for_derivatives(mr_module *module, const mr_integers *shapes);

#endif
