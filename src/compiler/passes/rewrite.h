// One driver for tables of local rewrite rules.
#ifndef MESHRUN_COMPILER_PASSES_REWRITE_H
#define MESHRUN_COMPILER_PASSES_REWRITE_H

#include "ir/builder.h"

// The builder inserts before `op`. A rule that applies replaces or erases `op` (mr_op_replace); or
// changes it in place. It erases no other op: what becomes dead is swept up.
typedef mr_status (*mr_rule_function)(const mr_builder *builder, mr_op *op);

typedef struct mr_rule {
  const char *name;
  mr_opcode opcode;  // MR_OP_COUNT for every op.
  mr_rule_function apply;
} mr_rule;

// Visits each op of each function in order, regions first, and tries the rules in order until one
// applies. The ops that a rule makes are visited next. Then it removes dead ops.
mr_status mr_apply_rules(mr_module *module, const mr_rule *rules, int rule_count);

// The same walk, for a single rule that keeps state.
typedef mr_status (*mr_visit_function)(const mr_builder *builder, mr_op *op, void *state);
mr_status mr_rewrite_block(mr_module *module, mr_block *block, mr_visit_function visit,
                           void *state);
mr_status mr_rewrite_module(mr_module *module, mr_visit_function visit, void *state);

// Ends a rule for an op of one result. It does nothing if `replacement` is NULL.
mr_status mr_replace_with(mr_op *op, mr_value *replacement);

// Removes unused ops without side effects.
void mr_remove_dead_ops(mr_block *block);

#endif
