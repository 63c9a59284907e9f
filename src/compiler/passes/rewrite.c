#include "compiler/passes/rewrite.h"

#include "compiler/passes/credit.h"

mr_status mr_rewrite_block(mr_module *module, mr_block *block, mr_visit_function visit,
                           void *state) {
  for (mr_op *op = block->first; op;) {
    mr_op *previous = op->previous;
    const mr_op *next = op->next;
    for (int i = 0; i < op->region_count; i++) {
      MR_TRY(mr_rewrite_block(module, op->regions[i], visit, state));
    }
    mr_builder builder = mr_builder_before(module, op);
    MR_TRY(visit(&builder, op, state));
    if (op->block) {
      op = op->next;
    } else {
      mr_op *first_made = previous ? previous->next : block->first;
      mr_credit_kernel_calls(module, op, first_made, next);
      op = first_made;
    }
  }
  return MR_OK;
}

mr_status mr_rewrite_module(mr_module *module, mr_visit_function visit, void *state) {
  for (int i = 0; i < module->functions.count; i++) {
    mr_block *body = module->functions.items[i]->body;
    MR_TRY(mr_rewrite_block(module, body, visit, state));
    mr_remove_dead_ops(body);
  }
  return MR_OK;
}

typedef struct rule_table {
  const mr_rule *rules;
  int count;
} rule_table;

static mr_status try_rules(const mr_builder *builder, mr_op *op, void *state) {
  const rule_table *table = state;
  for (int i = 0; i < table->count && op->block; i++) {
    const mr_rule *rule = &table->rules[i];
    if (rule->opcode == op->opcode || rule->opcode == MR_OP_COUNT) MR_TRY(rule->apply(builder, op));
  }
  return MR_OK;
}

mr_status mr_apply_rules(mr_module *module, const mr_rule *rules, int rule_count) {
  return mr_rewrite_module(module, try_rules, &(rule_table){rules, rule_count});
}

mr_status mr_replace_with(mr_op *op, mr_value *replacement) {
  if (replacement) mr_op_replace(op, &replacement);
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
