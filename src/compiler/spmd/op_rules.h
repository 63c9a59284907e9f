// The factors of each op.
#ifndef MESHRUN_COMPILER_SPMD_OP_RULES_H
#define MESHRUN_COMPILER_SPMD_OP_RULES_H

#include "compiler/spmd/factors.h"

// An op that is not known gets a rule with no factors. So does a collective, unless `is_manual`
// says that its groups lie along manual axes. Fails on a bad `sdy.sharding_rule`.
mr_status mr_op_factor_rule(mr_arena *arena, const mr_op *op, bool is_manual,
                            const mr_factor_rule **out_rule);

// Whether a convolution is better split along this spatial axis of its kernel than of its result,
// as the gradient of a filter is.
bool mr_convolution_contracts(const mr_op *op, int spatial_axis);

#endif
