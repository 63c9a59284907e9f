// A slow, plain evaluator: it folds constants, and is the oracle for the code generator.
// Values are dense attributes, and everything here needs a guard.
#ifndef MESHRUN_EVAL_EVAL_H
#define MESHRUN_EVAL_EVAL_H

#include "ir/module.h"

// Evaluates a function of a verified module with static shapes. The results live in `arena`.
mr_status mr_evaluate_function(mr_arena *arena, const mr_module *module,
                               const mr_function *function, const mr_attribute *const *arguments,
                               const mr_attribute **out_results);

// The same for one op whose regions use no outer values but constants. MR_UNIMPLEMENTED if it
// cannot be done before the program runs, or if its loops take too long.
mr_status mr_evaluate_op(mr_arena *arena, const mr_module *module, const mr_op *op,
                         const mr_attribute *const *operands, const mr_attribute **out_results);

#endif
