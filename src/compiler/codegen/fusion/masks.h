// Updates under a mask. jax.vmap turns a loop or a branch around `x = update(x)` into
// select(p, update(x), x), which must not cost a pass over all of x.
#ifndef MESHRUN_COMPILER_CODEGEN_FUSION_MASKS_H
#define MESHRUN_COMPILER_CODEGEN_FUSION_MASKS_H

#include "ir/module.h"

// The update, if `select` has that form (or the opposite mask) and is its only user. Or NULL.
mr_op *mr_masked_update(const mr_op *select);

// Brings masks around several updates, around other masks, or around updates whose results are
// read, to that form.
mr_status mr_distribute_masks(mr_module *module);

#endif
