// Reads the rule that an op states for itself.
#ifndef MESHRUN_COMPILER_SPMD_STATED_RULE_H
#define MESHRUN_COMPILER_SPMD_STATED_RULE_H

#include "compiler/spmd/factors.h"

// Fills an empty rule from #sdy.op_sharding_rule<([i, jk])->([i]) {i=8, j=2, k=4} reduction={j}>.
mr_status mr_read_stated_rule(const mr_op *op, const char *text, mr_factor_rule *rule);

#endif
