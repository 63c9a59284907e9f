// Spells the active ops that have no rule of their own in ops that have one.
#ifndef MESHRUN_COMPILER_AUTODIFF_EXPAND_H
#define MESHRUN_COMPILER_AUTODIFF_EXPAND_H

#include "compiler/autodiff/activity.h"

// For a reduce, a reduce_window or a scatter: whether a rule knows its region.
bool mr_has_own_derivative(const mr_op *op);

// Whether a scatter's updates replace what was there.
bool mr_scatter_overwrites(const mr_op *op);

// `active` is out of date afterwards.
mr_status mr_expand_active_ops(mr_module *module, const mr_active_set *active);

#endif
