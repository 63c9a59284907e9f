// Finds the chains of ops that get a surrogate (see surrogate_op.h), and takes those out again.
#ifndef MESHRUN_COMPILER_AUTODIFF_SURROGATES_H
#define MESHRUN_COMPILER_AUTODIFF_SURROGATES_H

#include "ir/module.h"

mr_status mr_add_surrogates(mr_module *module);
mr_status mr_remove_surrogates(mr_module *module);

#endif
