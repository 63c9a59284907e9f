// Derivatives of stablehlo.case, which `if` has become.
#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/grow.h"
#include "compiler/autodiff/residuals.h"
#include "compiler/autodiff/rules.h"
#include "compiler/passes/rewrite.h"

static mr_status forward_case(const mr_derivation *at) {
  mr_sweep *sweep = at->sweep;
  mr_op *op = at->op;
  for (int i = 0; i < op->region_count; i++) MR_TRY(mr_sweep_forward(sweep, op->regions[i]));
  for (int i = 0, count = op->result_count; i < count; i++) {
    if (!mr_is_active(sweep->active, op->results[i])) continue;
    for (int branch = 0; branch < op->region_count; branch++) {
      mr_builder end = mr_builder_at_end(sweep->module, op->regions[branch]);
      mr_append_operand(sweep->module, end.before,
                        mr_derivative_or_zeros(sweep, &end, end.before->operands[i]));
    }
    at->made[i] = mr_append_result(sweep->module, op, op->results[i]->type);
  }
  return MR_OK;
}

// Makes a value of one branch a result, for which the other branches give zeros.
static mr_value *bring_out(mr_module *module, mr_op *op, mr_value *value) {
  for (int branch = 0; branch < op->region_count; branch++) {
    mr_builder end = mr_builder_at_end(module, op->regions[branch]);
    bool is_own = end.block == mr_value_block(value);
    mr_append_operand(module, end.before, is_own ? value : mr_build_zeros(&end, value->type));
  }
  return mr_append_result(module, op, value->type);
}

// The branch adds to the cotangents that the captured values have so far, and returns them.
static mr_status reverse_branch(const mr_derivation *at, int result_count, mr_values captures,
                                const mr_block *forward, const mr_builder *builder) {
  mr_sweep inner = mr_nested_sweep(at->sweep);
  for (int i = 0; i < captures.count; i++) {
    mr_set_derivative(&inner, captures.items[i], mr_derivative_of(at->sweep, captures.items[i]));
  }
  for (int i = 0; i < result_count; i++)
    mr_accumulate(&inner, builder, forward->last->operands[i], at->given[i]);
  MR_TRY(mr_sweep_reverse(&inner, forward, builder));
  mr_value **cotangents = MR_NEW_ARRAY(inner.scratch, mr_value *, captures.count);
  for (int i = 0; i < captures.count; i++)
    cotangents[i] = mr_derivative_or_zeros(&inner, builder, captures.items[i]);
  mr_build_return(builder, captures.count, cotangents);

  mr_residuals residuals = {{.target = inner.module, .scratch = inner.scratch}};
  mr_remove_dead_ops(builder->block);
  mr_choose_residuals(&residuals, forward, builder->block);
  for (int i = 0; i < residuals.kept.count; i++) {
    mr_value *value = residuals.kept.items[i];
    mr_cloner_map(&residuals.stand_ins, value, bring_out(inner.module, at->op, value));
  }
  mr_supply_residuals(&residuals, builder->block->first);
  return MR_OK;
}

static mr_status reverse_case(const mr_derivation *at) {
  mr_sweep *sweep = at->sweep;
  const mr_op *op = at->op;
  int result_count = op->result_count;
  mr_values captures = mr_active_captures(sweep->scratch, sweep->active, op);
  mr_op *reverse = mr_build_op(at->builder, MR_OP_CASE, 1, op->operands, 0, NULL);
  for (int branch = 0; branch < op->region_count; branch++) {
    mr_builder builder = mr_builder_in_new_region(at->builder, reverse, 0, NULL);
    MR_TRY(reverse_branch(at, result_count, captures, op->regions[branch], &builder));
  }
  for (int i = 0; i < captures.count; i++) {
    const mr_value *value = captures.items[i];
    mr_set_derivative(sweep, value, mr_append_result(sweep->module, reverse, value->type));
  }
  return MR_OK;
}

const mr_op_derivative mr_branch_derivatives[] = {
    {MR_OP_CASE, forward_case, reverse_case},
    {0},
};
