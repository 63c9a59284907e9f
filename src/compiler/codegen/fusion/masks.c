#include "compiler/codegen/fusion/masks.h"

#include "compiler/codegen/fusion/traits.h"
#include "compiler/passes/rewrite.h"
#include "ir/clone.h"

enum { LONGEST_CHAIN = 64 };

static mr_op *only_update_behind(const mr_value *value, const mr_block *block) {
  mr_op *update = value->producer;
  bool is_update = update && update->block == block && mr_update_target_count(update) == 1;
  return is_update && mr_value_has_one_use(value) ? update : NULL;
}

mr_op *mr_masked_update(const mr_op *select) {
  for (int side = 1; select->opcode == MR_OP_SELECT && side <= 2; side++) {
    mr_op *update = only_update_behind(select->operands[side], select->block);
    if (update && update->operands[0] == select->operands[3 - side]) return update;
  }
  return NULL;
}

static int count_uses(const mr_value *value) {
  int count = 0;
  MR_FOR_EACH_USE (use, value) count++;
  return count;
}

// The update, masked or not, that makes `value`. Or NULL.
static mr_op *update_behind(const mr_value *value, const mr_block *block) {
  mr_op *op = value->producer;
  if (!op || op->block != block) return NULL;
  return mr_update_target_count(op) == 1 ? op : mr_masked_update(op);
}

// Whether `last` comes from `first` by updates alone, and nothing else sees the values between.
static bool is_chain(const mr_value *first, const mr_value *last, const mr_block *block) {
  int expected_uses = 1;
  for (int length = 0; length < LONGEST_CHAIN && last != first; length++) {
    const mr_op *update = update_behind(last, block);
    if (!update || count_uses(last) != expected_uses) return false;
    expected_uses = update == last->producer ? 1 : 2;
    last = update->operands[0];
  }
  return last == first;
}

// The condition under which `select` takes operand `side`, in the shape of its result.
static mr_value *mask_for(const mr_builder *builder, const mr_op *select, int side) {
  mr_value *mask = select->operands[0];
  if (mr_rank(mask) == 0)
    mask = mr_build_broadcast(builder, mask, mr_shape(select->results[0]), MR_NO_INTEGERS);
  return side == 1 ? mask : mr_build_unary(builder, MR_OP_NOT, mask);
}

// Repeats the chain here, with each update under the outer mask as well as its own.
static mr_value *mask_chain(const mr_builder *builder, const mr_op *outer, int side,
                            mr_value *last) {
  if (last == outer->operands[3 - side]) return last;
  mr_op *update = update_behind(last, builder->block);
  mr_value *before = mask_chain(builder, outer, side, update->operands[0]);
  mr_value *mask = mask_for(builder, outer, side);
  if (update != last->producer) {
    int inner_side = last->producer->operands[1] == update->results[0] ? 1 : 2;
    mask = mr_build_binary(builder, MR_OP_AND, mask, mask_for(builder, last->producer, inner_side));
  }
  mr_op *copy = mr_clone_op(&(mr_cloner){builder->module, builder->module->arena}, update);
  mr_op_set_operand(copy, 0, before);
  mr_block_insert(builder->block, builder->before, copy);
  return mr_build_select(builder, mask, copy->results[0], before);
}

static mr_status distribute_mask(const mr_builder *builder, mr_op *select) {
  if (mr_masked_update(select) || select->operands[1] == select->operands[2]) return MR_OK;
  for (int side = 1; side <= 2; side++) {
    if (!is_chain(select->operands[3 - side], select->operands[side], select->block)) continue;
    mr_value *replacement = mask_chain(builder, select, side, select->operands[side]);
    mr_op_replace(select, &replacement);
    break;
  }
  return MR_OK;
}

mr_status mr_distribute_masks(mr_module *module) {
  static const mr_rule rules[] = {{"distribute-mask", MR_OP_SELECT, distribute_mask}};
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
