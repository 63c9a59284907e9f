// Local rewrites that keep every value exact, NaNs, infinities and signed zeros included.
#include "compiler/passes/simplify.h"

#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

// Elements that one run may spend on folding large constants.
#define FOLDING_BUDGET (1 << 21)
// Many slices that each sink through a long chain would take quadratic time. So slices stop
// sinking once a run has made this many ops for each that it found.
#define MAX_GROWTH 3
#define FREE_GROWTH 10000

typedef struct limits {
  int64_t folding_budget;
  int64_t op_count;
} limits;

// A result that is the same outer value in every branch needs no branch.
static void forward_common_results(const mr_op *op) {
  for (int i = 0; i < op->result_count; i++) {
    mr_value *first = op->regions[0]->last->operands[i];
    bool is_common = mr_value_block(first) != op->regions[0];
    for (int j = 1; j < op->region_count; j++)
      is_common &= op->regions[j]->last->operands[i] == first;
    if (is_common) mr_value_replace_uses(op->results[i], first);
  }
}

// Exporters lift constants out of scalar regions. Back inside, the region can be evaluated alone.
static void sink_constant_operands(const mr_builder *builder, mr_op *op) {
  const mr_op *owner = op->block->parent;
  if (!owner || !mr_op_has_scalar_regions(owner)) return;
  for (int i = 0; i < op->operand_count; i++) {
    const mr_attribute *dense = mr_match_constant(op->operands[i]);
    if (!dense || mr_value_block(op->operands[i]) == op->block) continue;
    mr_op_set_operand(op, i, mr_build_constant(builder, dense));
  }
}

// With one element to each result, a reduction is its combiner applied once.
static void map_unit_reduction(const mr_builder *builder, mr_op *op) {
  int count = op->result_count;
  mr_integers shape = mr_shape(op->results[0]);
  if (mr_element_count(op->operands[0]) != mr_integers_product(shape)) return;
  if (!mr_region_is_elementwise(op->regions[0]) || mr_integers_product(shape) == 0) return;
  mr_value **values = MR_NEW_ARRAY(builder->module->arena, mr_value *, 2 * count);
  for (int i = 0; i < count; i++) {
    values[i] = mr_build_filled(builder, op->operands[count + i], shape);
    values[count + i] = mr_build_reshape(builder, op->operands[i], shape);
  }
  mr_build_mapped(builder, op->regions[0], shape, values, values);
  mr_op_replace(op, values);
}

static mr_status visit(const mr_builder *builder, mr_op *op, void *state) {
  limits *limits = state;
  if (op->opcode == MR_OP_CONSTANT || !mr_op_is_plain(op)) return MR_OK;
  sink_constant_operands(builder, op);
  if (op->opcode == MR_OP_CASE) {
    forward_common_results(op);
    mr_block *taken = mr_match_taken_branch(op);
    if (taken) mr_replace_with_block(builder, op, taken, NULL);
    return MR_OK;
  }
  MR_TRY(mr_fold_constants(builder, op, &limits->folding_budget));
  if (op->block && op->opcode == MR_OP_REDUCE) map_unit_reduction(builder, op);
  if (!op->block || op->result_count != 1 || mr_element_count(op->results[0]) == 0) return MR_OK;
  mr_value *simpler = mr_simplify_arithmetic(builder, op);
  if (!simpler) simpler = mr_simplify_division(builder, op);
  if (!simpler) simpler = mr_simplify_views(builder, op);
  bool may_go_on = op->opcode != MR_OP_SLICE || builder->module->op_count < limits->op_count;
  if (!simpler && may_go_on) simpler = mr_simplify_slices(builder, op);
  return mr_replace_with(op, simpler);
}

static int64_t count_ops(const mr_block *block) {
  int64_t count = 0;
  MR_FOR_EACH_OP (op, block) {
    count++;
    for (int i = 0; i < op->region_count; i++) count += count_ops(op->regions[i]);
  }
  return count;
}

mr_status mr_simplify(mr_module *module) {
  int64_t op_count = 0;
  for (int i = 0; i < module->functions.count; i++) {
    op_count += count_ops(module->functions.items[i]->body);
  }
  limits limits = {FOLDING_BUDGET, module->op_count + FREE_GROWTH + MAX_GROWTH * op_count};
  return mr_rewrite_module(module, visit, &limits);
}
