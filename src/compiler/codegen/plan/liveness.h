// When each stored value is last needed.
#ifndef MESHRUN_COMPILER_CODEGEN_PLAN_LIVENESS_H
#define MESHRUN_COMPILER_CODEGEN_PLAN_LIVENESS_H

#include "compiler/codegen/plan/plan.h"

// Fills in the root, sequence and uses of each value.
void mr_find_uses(mr_native_plan *plan);

// The position of the last use of a root, or 0.
int mr_last_use(const mr_stored *root);

// Whether some run of the program reads the root, or a view of it, after `step` has begun.
bool mr_is_needed_after(const mr_stored *root, const mr_step *step);

#endif
