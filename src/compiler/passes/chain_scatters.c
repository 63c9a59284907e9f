// The gradient of a table that is read in several places is a sum of scatters, each into zeros of
// its own. This has each go on from the one before, so the table is cleared once and never added.
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

// A scatter that adds to its operand, and whose result has no other use.
static const mr_op *match_sum(const mr_value *value) {
  const mr_op *producer = value->producer;
  return producer && mr_is_adding_scatter(producer) && mr_value_has_one_use(value) ? producer
                                                                                   : NULL;
}

// Updates that went on from any other start could be lost in its rounding.
static bool is_sum_into(const mr_value *value, const mr_value *zeros) {
  const mr_op *scatter = match_sum(value);
  while (scatter && scatter->operands[0] != zeros) scatter = match_sum(scatter->operands[0]);
  return scatter;
}

// NULL unless `later` can go on from `earlier`.
static mr_value *build_chain(const mr_builder *builder, mr_value *earlier, const mr_value *later) {
  const mr_op *scatter = match_sum(later);
  if (!scatter || !mr_is_splat_of(scatter->operands[0], 0)) return NULL;
  // With more updates than elements, the table's own cost is small, and threads want it split.
  if (mr_element_count(scatter->operands[2]) >= mr_element_count(later)) return NULL;
  if (!is_sum_into(earlier, scatter->operands[0])) return NULL;
  mr_value *operands[] = {earlier, scatter->operands[1], scatter->operands[2]};
  mr_op *chained = mr_build_op(builder, MR_OP_SCATTER, 3, operands, 1, &later->type);
  chained->attributes = scatter->attributes;
  mr_copy_region(builder, chained, scatter->regions[0]);
  return chained->results[0];
}

static mr_status chain_scatters(const mr_builder *builder, mr_op *add) {
  // A narrower type would round a longer sum more.
  mr_element_type type = add->results[0]->type->element;
  if (!mr_op_is_plain(add) || (type != MR_F32 && type != MR_F64)) return MR_OK;
  mr_value *chain = build_chain(builder, add->operands[0], add->operands[1]);
  if (!chain) chain = build_chain(builder, add->operands[1], add->operands[0]);
  return mr_replace_with(add, chain);
}

mr_status mr_chain_scatters(mr_module *module) {
  static const mr_rule rule = {"chain-scatters", MR_OP_ADD, chain_scatters};
  return mr_apply_rules(module, &rule, 1);
}
