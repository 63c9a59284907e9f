// Splits a long reduction in two: blocks first, then the blocks' results. The blocks run in
// parallel and bound the rounding error. Their size depends only on the shape, and so do results.
#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

#define MAX_UNSPLIT_LENGTH 8192
#define BLOCK_LENGTH 4096
// With more outputs than this, the outputs give parallelism enough.
#define MAX_OUTPUTS 128

typedef struct split {
  const mr_builder *builder;
  const mr_op *op;
  int count;
  mr_opcode combiner;  // MR_OP_UNKNOWN stands for the op's own region.
  mr_value **inputs;
  mr_value **block_initials;
  int axis;            // The reduced axis that is cut into blocks.
  mr_axes inner_axes;  // The reduced axes after it, last first, which each block takes whole.
} split;

static bool accumulates(mr_opcode combiner) {
  return combiner == MR_OP_ADD || combiner == MR_OP_MULTIPLY || combiner == MR_OP_XOR;
}

// Each block starts from the initial value, which is harmless if the region only picks.
static bool can_restart(const mr_block *region, mr_opcode combiner) {
  if (combiner != MR_OP_UNKNOWN) return mr_opcode_has_trait(combiner, MR_COMMUTATIVE);
  for (int i = 0; i < region->last->operand_count; i++) {
    const mr_op *select = mr_value_made_by(region->last->operands[i], MR_OP_SELECT);
    if (!select || select->operands[1]->producer || select->operands[2]->producer) return false;
  }
  return true;
}

static mr_value **build_stage(const split *split, mr_value *const *inputs,
                              mr_value *const *initials, mr_integers axes) {
  const mr_builder *builder = split->builder;
  if (split->combiner != MR_OP_UNKNOWN) {
    return mr_build_reduce(builder, split->combiner, inputs[0], initials[0], axes)
        ->producer->results;
  }
  mr_arena *arena = builder->module->arena;
  int count = split->count;
  mr_axes kept = mr_other_axes(mr_rank(inputs[0]), axes, MR_NO_INTEGERS);
  mr_axes shape = mr_axes_select(mr_shape(inputs[0]), mr_axes_list(&kept));
  mr_value **operands = MR_NEW_ARRAY(arena, mr_value *, 2 * count);
  const mr_type **types = MR_NEW_ARRAY(arena, const mr_type *, count);
  for (int i = 0; i < count; i++) {
    operands[i] = inputs[i];
    operands[count + i] = initials[i];
    types[i] = mr_type_with_shape(arena, inputs[i]->type, mr_axes_list(&shape));
  }
  mr_op *stage = mr_build_op(builder, MR_OP_REDUCE, 2 * count, operands, count, types);
  mr_set_integers(builder, stage, "dimensions", axes);
  mr_copy_region(builder, stage, split->op->regions[0]);
  return stage->results;
}

// Reduces `block_count` blocks of `rows` along the axis, which keeps its place, from `start` on.
static mr_value **build_blocks(const split *split, int64_t start, int64_t block_count,
                               int64_t rows) {
  const mr_builder *builder = split->builder;
  mr_axes shape = {0};
  for (int axis = 0; axis < mr_rank(split->inputs[0]); axis++) {
    if (axis == split->axis) mr_axes_add(&shape, block_count);
    mr_axes_add(&shape, axis == split->axis ? rows : mr_dimension(split->inputs[0], axis));
  }
  mr_value **blocks = MR_NEW_ARRAY(builder->module->arena, mr_value *, split->count);
  for (int i = 0; i < split->count; i++) {
    int64_t limit = start + block_count * rows;
    mr_value *part = mr_build_slice_axis(builder, split->inputs[i], split->axis, start, limit);
    blocks[i] = mr_build_reshape(builder, part, mr_axes_list(&shape));
  }
  mr_axes axes = {{split->axis + 1}, 1};
  for (int i = split->inner_axes.count - 1; i >= 0; i--) {
    mr_axes_add(&axes, split->inner_axes.items[i] + 1);
  }
  return build_stage(split, blocks, split->block_initials, mr_axes_list(&axes));
}

// Blocks that divide the axis leave no tail, so one near the ideal size is preferred.
static int64_t choose_rows(int64_t size, int64_t ideal) {
  for (int64_t rows = ideal; rows > ideal / 4; rows--) {
    if (size % rows == 0) return rows;
  }
  return ideal;
}

static mr_value **build_partials(const split *split, int64_t inner_length) {
  int64_t size = mr_dimension(split->inputs[0], split->axis);
  int64_t rows = choose_rows(size, BLOCK_LENGTH / inner_length);
  mr_value **blocks = build_blocks(split, 0, size / rows, rows);
  if (size % rows == 0) return blocks;
  mr_value **tail = build_blocks(split, size - size % rows, 1, size % rows);
  mr_value **partials = MR_NEW_ARRAY(split->builder->module->arena, mr_value *, split->count);
  for (int i = 0; i < split->count; i++) {
    partials[i] =
        mr_build_concatenate(split->builder, 2, (mr_value *[]){blocks[i], tail[i]}, split->axis);
  }
  return partials;
}

static bool should_split(const mr_op *op, mr_integers axes, mr_opcode combiner) {
  int64_t output_count = mr_element_count(op->results[0]);
  const mr_value *input = op->operands[0];
  if (output_count == 0 || mr_element_count(input) / output_count <= MAX_UNSPLIT_LENGTH)
    return false;
  if (mr_rank(input) == MR_MAX_RANK || !can_restart(op->regions[0], combiner)) return false;
  // Down columns, each sum has one accumulator, and needs the blocks for its accuracy.
  bool sums_columns = combiner == MR_OP_ADD && !mr_integers_contain(axes, mr_rank(input) - 1);
  return output_count <= MAX_OUTPUTS || sums_columns;
}

static mr_status split_reduction(const mr_builder *builder, mr_op *op) {
  mr_integers axes = mr_get_integers(op->attributes, "dimensions");
  mr_opcode combiner = mr_match_combiner(op->regions[0]);
  if (!mr_op_is_plain(op) || !should_split(op, axes, combiner)) return MR_OK;
  int count = op->result_count;
  mr_value **values = MR_NEW_ARRAY(builder->module->arena, mr_value *, 3 * count);
  mr_value **initials = values + 2 * count;
  split split = {builder, op, count, combiner, values, values + count};
  for (int i = 0; i < count; i++) {
    mr_element_type declared = op->results[i]->type->element;
    bool is_narrow = mr_is_float(declared) && mr_traits(declared)->bits < 32;
    mr_element_type type = is_narrow && accumulates(combiner) ? MR_F32 : declared;
    split.inputs[i] = mr_build_convert(builder, op->operands[i], type);
    initials[i] = mr_build_convert(builder, op->operands[count + i], type);
    split.block_initials[i] = accumulates(combiner)
                                  ? mr_build_like(builder, initials[i], combiner == MR_OP_MULTIPLY)
                                  : initials[i];
  }

  int64_t inner_length = 1;
  for (split.axis = mr_rank(values[0]) - 1;; split.axis--) {
    if (!mr_integers_contain(axes, split.axis)) continue;
    if (inner_length * mr_dimension(values[0], split.axis) > BLOCK_LENGTH) break;
    inner_length *= mr_dimension(values[0], split.axis);
    mr_axes_add(&split.inner_axes, split.axis);
  }
  mr_axes outer_axes = {0};
  for (int axis = 0; axis <= split.axis; axis++) {
    if (mr_integers_contain(axes, axis)) mr_axes_add(&outer_axes, axis);
  }
  mr_value **partials = build_partials(&split, inner_length);
  mr_value **totals = build_stage(&split, partials, initials, mr_axes_list(&outer_axes));
  for (int i = 0; i < count; i++) {
    values[i] = mr_build_convert(builder, totals[i], op->results[i]->type->element);
  }
  mr_op_replace(op, values);
  return MR_OK;
}

mr_status mr_split_reductions(mr_module *module) {
  static const mr_rule rule = {"split-reduction", MR_OP_REDUCE, split_reduction};
  return mr_apply_rules(module, &rule, 1);
}
