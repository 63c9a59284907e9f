// The reverse of a region needs values that only existed inside that region. Some are kept for it,
// and what follows cheaply from those is computed again.
#ifndef MESHRUN_COMPILER_AUTODIFF_RESIDUALS_H
#define MESHRUN_COMPILER_AUTODIFF_RESIDUALS_H

#include "compiler/autodiff/activity.h"
#include "ir/clone.h"

typedef struct mr_residuals {
  mr_cloner stand_ins;  // From the values of the forward region to those of the reverse one.
  mr_values kept;
  MR_LIST(const mr_op *) repeated;
} mr_residuals;

// Fills in the lists. A value that has a stand-in already is at hand for free. Dead ops should have
// been removed from `reverse`.
void mr_choose_residuals(mr_residuals *residuals, const mr_block *forward, const mr_block *reverse);

// Once each kept value has a stand-in, this repeats the rest before `first`, the op at which the
// reverse region's own work starts, and makes that work use the stand-ins.
void mr_supply_residuals(mr_residuals *residuals, mr_op *first);

#endif
