#include "compiler/passes/rewrite.h"

typedef struct rewriter {
  mr_module *module;
  const mr_rule *rules;
  int rule_count;
} rewriter;

static mr_status rewrite_block(const rewriter *rewriter, mr_block *block);

static mr_status rewrite_op(const rewriter *rewriter, mr_op *op) {
  for (int i = 0; i < op->region_count; i++) MR_TRY(rewrite_block(rewriter, op->regions[i]));
  mr_builder builder = mr_builder_before(rewriter->module, op);
  for (int i = 0; i < rewriter->rule_count && op->block; i++) {
    const mr_rule *rule = &rewriter->rules[i];
    if (rule->opcode == op->opcode || rule->opcode == MR_OP_COUNT)
      MR_TRY(rule->apply(&builder, op));
  }
  return MR_OK;
}

static mr_status rewrite_block(const rewriter *rewriter, mr_block *block) {
  for (mr_op *op = block->first; op;) {
    mr_op *previous = op->previous;
    MR_TRY(rewrite_op(rewriter, op));
    if (op->block) {
      op = op->next;
    } else {
      op = previous ? previous->next : block->first;
    }
  }
  return MR_OK;
}

mr_status mr_apply_rules(mr_module *module, const mr_rule *rules, int rule_count) {
  rewriter rewriter = {module, rules, rule_count};
  for (int i = 0; i < module->functions.count; i++) {
    mr_block *body = module->functions.items[i]->body;
    MR_TRY(rewrite_block(&rewriter, body));
    mr_remove_dead_ops(body);
  }
  return MR_OK;
}

void mr_remove_dead_ops(mr_block *block) {
  MR_FOR_EACH_OP_BACKWARD (op, block) {
    bool is_needed = mr_opcode_has_trait(op->opcode, MR_TERMINATOR) || mr_op_is_used(op) ||
                     mr_op_has_side_effect(op);
    if (!is_needed) {
      mr_op_erase(op);
      continue;
    }
    for (int i = 0; i < op->region_count; i++) mr_remove_dead_ops(op->regions[i]);
  }
}
