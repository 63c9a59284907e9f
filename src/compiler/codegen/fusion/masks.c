#include "compiler/codegen/fusion/masks.h"

#include "compiler/codegen/fusion/traits.h"
#include "compiler/passes/build.h"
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

typedef struct chain {
  bool is_whole;    // It leads from the one value to the other by updates alone.
  bool is_private;  // Nothing else sees the values after the first.
  int64_t updated;  // Elements, in all.
} chain;

static const mr_value *updates_of(const mr_op *update) {
  return update->operands[update->opcode == MR_OP_SCATTER ? 2 : 1];
}

static chain follow_chain(const mr_value *first, const mr_value *last, const mr_block *block) {
  chain found = {.is_private = true};
  int expected_uses = 1;
  for (int length = 0; length < LONGEST_CHAIN && last != first; length++) {
    const mr_op *update = update_behind(last, block);
    if (!update || !mr_type_equal(update->operands[0]->type, last->type)) return found;
    found.is_private &= count_uses(last) == expected_uses;
    found.updated += mr_element_count(updates_of(update));
    expected_uses = update == last->producer ? 1 : 2;
    last = update->operands[0];
  }
  found.is_whole = last == first;
  return found;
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

// An update of `target` that puts back what `update` overwrote.
static mr_value *build_undo(const mr_builder *builder, mr_op *update, mr_value *target) {
  mr_builder earlier = mr_builder_before(builder->module, update);
  mr_value *const *operands = update->operands;
  mr_integers shape = mr_shape(updates_of(update));
  if (update->opcode == MR_OP_DYNAMIC_UPDATE_SLICE) {
    mr_value *saved = mr_build_dynamic_slice(&earlier, operands[0], operands + 2, shape.items);
    return mr_build_dynamic_update_slice(builder, target, saved, operands + 2);
  }
  mr_axes window = mr_scatter_window(update);
  mr_value *saved = mr_build_gather(&earlier, operands[0], operands[1],
                                    mr_op_indexing_layout(update), mr_axes_list(&window), shape);
  mr_op *undo = mr_build_op(builder, MR_OP_SCATTER, 3, (mr_value *[]){target, operands[1], saved},
                            1, &target->type);
  undo->attributes = update->attributes;
  const mr_type *scalar = mr_type_with_shape(builder->module->arena, target->type, MR_NO_INTEGERS);
  mr_builder combiner =
      mr_builder_in_new_region(builder, undo, 2, (const mr_type *[]){scalar, scalar});
  mr_build_return(&combiner, 1, &combiner.block->arguments.items[1]);
  return undo->results[0];
}

// Others must see the updates unmasked. So they happen, and are undone where the mask is off.
static mr_value *undo_chain(const mr_builder *builder, const mr_op *outer, int side) {
  mr_value *is_off = mask_for(builder, outer, 3 - side);
  mr_value *restored = outer->operands[side];
  for (const mr_value *last = restored; last != outer->operands[3 - side];) {
    mr_op *update = update_behind(last, builder->block);
    restored = mr_build_select(builder, is_off, build_undo(builder, update, restored), restored);
    last = update->operands[0];
  }
  return restored;
}

static mr_status distribute_mask(const mr_builder *builder, mr_op *select) {
  enum { SMALLEST_SAVING = 8 };
  if (mr_masked_update(select) || select->operands[1] == select->operands[2]) return MR_OK;
  for (int side = 1; side <= 2; side++) {
    mr_value *last = select->operands[side];
    chain found = follow_chain(select->operands[3 - side], last, select->block);
    if (!found.is_whole) continue;
    if (found.is_private) return mr_replace_with(select, mask_chain(builder, select, side, last));
    if (found.updated * SMALLEST_SAVING > mr_element_count(last)) continue;
    return mr_replace_with(select, undo_chain(builder, select, side));
  }
  return MR_OK;
}

mr_status mr_distribute_masks(mr_module *module) {
  static const mr_rule rules[] = {{"distribute-mask", MR_OP_SELECT, distribute_mask}};
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
