// Drops what only guides another compiler: shardings, barriers, layouts and placements.
#include "compiler/passes/counters.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

static bool passes_operands_through(const mr_op *op) {
  if (op->result_count > op->operand_count) return false;
  for (int i = 0; i < op->result_count; i++) {
    if (!mr_type_equal(op->results[i]->type, op->operands[i]->type)) return false;
  }
  return true;
}

static void drop_attribute(const mr_builder *builder, mr_op *op, const char *name) {
  if (mr_get(op->attributes, name)) mr_op_set_attribute(builder->module, op, name, NULL);
}

static mr_status drop(const mr_builder *builder, mr_op *op) {
  if (mr_op_is_annotation(op) && passes_operands_through(op)) {
    mr_op_replace(op, op->operands);
    return MR_OK;
  }
  drop_attribute(builder, op, "sdy.sharding");
  drop_attribute(builder, op, "sdy.sharding_rule");
  drop_attribute(builder, op, "mhlo.sharding");
  drop_attribute(builder, op, MR_TILE_LOOP);  // Only the engine's own word for it is trusted.
  if (op->opcode != MR_OP_CUSTOM_CALL) drop_attribute(builder, op, "mhlo.frontend_attributes");
  return MR_OK;
}

mr_status mr_drop_annotations(mr_module *module) {
  static const mr_rule rule = {"drop-annotations", MR_OP_COUNT, drop};
  return mr_apply_rules(module, &rule, 1);
}
