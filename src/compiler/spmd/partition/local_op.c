#include "compiler/spmd/partition/local_op.h"

const mr_type *mr_local_result_type(const mr_local_op *op, int result) {
  const mr_tiling *tiling = &op->plan.tilings[op->whole->operand_count + result];
  return mr_shard_type(op->arena, op->builder->grid, tiling, op->whole->results[result]->type);
}

void mr_set_local_integers(mr_local_op *op, const char *name, mr_integers values) {
  op->attributes =
      mr_attribute_with(op->arena, op->attributes, name, mr_integers_attribute(op->arena, values));
}

void mr_build_local_op(mr_local_op *op) {
  const mr_op *whole = op->whole;
  const mr_builder *ops = &op->builder->ops;
  const mr_type **types = MR_NEW_ARRAY(op->builder->scratch, const mr_type *, whole->result_count);
  for (int i = 0; i < whole->result_count; i++) types[i] = mr_local_result_type(op, i);
  mr_op *local = mr_build_op(ops, whole->opcode, whole->operand_count, op->operands,
                             whole->result_count, types);
  local->name = whole->name;
  local->attributes = op->attributes;
  if (mr_get(op->attributes, "sdy.sharding_rule")) {
    mr_op_set_attribute(ops->module, local, "sdy.sharding_rule", NULL);
  }
  for (int i = 0; i < whole->region_count; i++) {
    mr_op_add_region(ops->module, local, mr_clone_block(op->cloner, whole->regions[i]));
  }
  for (int i = 0; i < whole->result_count; i++) op->results[i] = local->results[i];
}

void mr_fill_reduced_padding(mr_local_op *op, int operand, mr_value *fill) {
  const mr_factor_rule *rule = op->plan.rule;
  for (int i = 0; i < rule->tensors[operand].count; i++) {
    mr_factor_place place = rule->tensors[operand].items[i];
    if (rule->factors.items[place.factor].traits != MR_FACTOR_REDUCED) continue;
    op->operands[operand] = mr_build_filled_padding(
        op->builder, op->operands[operand], place.axis, op->plan.splits[place.factor],
        mr_dimension(op->whole->operands[operand], place.axis), fill);
  }
}

mr_halo mr_operand_halo(const mr_local_op *op, int operand, int axis, mr_split split) {
  return (mr_halo){.axis = axis,
                   .split = split,
                   .is_whole = mr_operand_split(op, operand, axis).count == 0,
                   .size = mr_dimension(op->whole->operands[operand], axis)};
}

void mr_exchange_halo(mr_local_op *op, int operand, const mr_halo *halo) {
  op->operands[operand] = mr_build_halo(op->builder, op->halos, op->operands[operand], halo);
}
