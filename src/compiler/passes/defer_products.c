// The gradient of a recurrent loop adds a product of a few rows to each weight's gradient on every
// step, which passes over all of it for little work. This keeps the rows, and multiplies them all
// at once after the loop.
#include "compiler/passes/build.h"
#include "compiler/passes/counters.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

enum { FEWEST_STEPS = 8, MOST_ROWS = 16, FEWEST_WEIGHTS = 1024, MOST_HELD_BYTES = 16 << 20 };

// A carry that only sums the results of a product, perhaps transposed.
typedef struct running_sum {
  int carry;
  mr_op *dot;
  const mr_op *transpose;  // Or NULL.
  int stacks[2];           // Where the loop collects each factor.
} running_sum;
typedef MR_LIST(running_sum) sum_list;
typedef MR_LIST(mr_value *) value_list;

static bool is_worth_deferring(const mr_op *dot, int64_t steps) {
  const mr_value *result = dot->results[0];
  mr_element_type type = result->type->element;
  mr_dot_axes axes = mr_op_dot_axes(dot);
  mr_axes rows = mr_axes_select(mr_shape(dot->operands[0]), axes.left_contracting);
  if ((type != MR_F32 && type != MR_F64) || axes.left_batch.count) return false;
  for (int side = 0; side < 2; side++) {
    const mr_value *factor = dot->operands[side];
    if (mr_rank(factor) == MR_MAX_RANK || mr_element_count(factor) == 0 ||
        mr_type_byte_size(factor->type) > MOST_HELD_BYTES / steps ||
        2 * mr_element_count(factor) > mr_element_count(result))
      return false;
  }
  return mr_element_count(result) >= FEWEST_WEIGHTS &&
         mr_integers_product(mr_axes_list(&rows)) <= MOST_ROWS;
}

static bool match_sum(const mr_op *loop, int carry, running_sum *out_sum) {
  const mr_block *body = loop->regions[1];
  const mr_value *total = body->arguments.items[carry];
  const mr_op *add = mr_match(body->last->operands[carry], MR_OP_ADD);
  if (!add || !mr_value_has_one_use(total) || total->uses->op != add) return false;
  if (!mr_value_has_one_use(add->results[0]) || loop->regions[0]->arguments.items[carry]->uses)
    return false;
  const mr_value *term = add->operands[!total->uses->operand];
  const mr_op *transpose = mr_match(term, MR_OP_TRANSPOSE);
  mr_op *dot = mr_match(transpose ? transpose->operands[0] : term, MR_OP_DOT_GENERAL);
  *out_sum = (running_sum){carry, dot, transpose};
  return dot && dot->block == body && mr_value_has_one_use(term) &&
         mr_value_has_one_use(dot->results[0]);
}

static int find_or_add(mr_arena *arena, value_list *values, mr_value *value) {
  for (int i = 0; i < values->count; i++) {
    if (values->items[i] == value) return i;
  }
  MR_PUSH(arena, values, value);
  return values->count - 1;
}

static mr_value *build_empty_stack(const mr_builder *builder, const mr_value *row, int64_t steps) {
  mr_axes shape = {{steps}, 1};
  for (int axis = 0; axis < mr_rank(row); axis++) mr_axes_add(&shape, mr_dimension(row, axis));
  return mr_build_real(builder, row->type->element, mr_axes_list(&shape), 0);
}

// A loop like `loop`, whose body also yields the factors, and which stacks those after its carries.
static mr_op *build_stacking_loop(const mr_builder *builder, const mr_op *loop,
                                  const value_list *yields, int64_t steps) {
  int count = loop->operand_count;
  mr_value **values = MR_NEW_ARRAY(builder->module->arena, mr_value *, yields->count);
  for (int i = 0; i < yields->count; i++)
    values[i] = i < count ? loop->operands[i] : build_empty_stack(builder, yields->items[i], steps);
  mr_builder body;
  mr_op *stacking = mr_build_counted_loop(builder, steps, yields->count, values, &body);
  mr_value *const *arguments = body.block->arguments.items;
  mr_op_set_operands(builder->module, loop->regions[1]->last, yields->count, yields->items);
  mr_build_inlined(&body, loop->regions[1], arguments + 1, values);
  for (int i = count; i < yields->count; i++)
    values[i] = mr_build_update_at(&body, arguments[1 + i], 0, arguments[0], values[i]);
  mr_finish_counted_loop(&body, values);
  return stacking;
}

static mr_value *multiply_stacks(const mr_builder *builder, const running_sum *sum,
                                 mr_value *const *stacks) {
  mr_dot_axes axes = mr_op_dot_axes(sum->dot);
  mr_axes left = {{0}, 1};
  mr_axes right = {{0}, 1};
  for (int i = 0; i < axes.left_contracting.count; i++) {
    mr_axes_add(&left, axes.left_contracting.items[i] + 1);
    mr_axes_add(&right, axes.right_contracting.items[i] + 1);
  }
  axes.left_contracting = mr_axes_list(&left);
  axes.right_contracting = mr_axes_list(&right);
  mr_value *product = mr_build_dot(builder, stacks[sum->stacks[0]], stacks[sum->stacks[1]], axes,
                                   sum->dot->results[0]->type->element);
  if (!sum->transpose) return product;
  return mr_build_transpose(builder, product,
                            mr_get_integers(sum->transpose->attributes, "permutation"));
}

static mr_status defer_products(const mr_builder *builder, mr_op *loop) {
  mr_arena *arena = builder->module->arena;
  int64_t steps = mr_trip_count(loop);
  if (steps < FEWEST_STEPS || !mr_op_is_plain(loop) || !mr_op_is_pure(loop)) return MR_OK;
  const mr_block *body = loop->regions[1];
  int count = loop->operand_count;
  sum_list sums = {0};
  value_list factors = {0};
  for (int carry = 0; carry < count; carry++) {
    running_sum sum;
    if (!match_sum(loop, carry, &sum) || !is_worth_deferring(sum.dot, steps)) continue;
    for (int side = 0; side < 2; side++)
      sum.stacks[side] = count + find_or_add(arena, &factors, sum.dot->operands[side]);
    MR_PUSH(arena, &sums, sum);
    mr_op_set_operand(body->last, carry, body->arguments.items[carry]);
  }
  if (!sums.count) return MR_OK;
  value_list yields = {0};
  for (int i = 0; i < count + factors.count; i++)
    MR_PUSH(arena, &yields, i < count ? body->last->operands[i] : factors.items[i - count]);
  mr_value **results = build_stacking_loop(builder, loop, &yields, steps)->results + 1;
  mr_value **totals = mr_arena_copy(arena, results, (size_t)count * sizeof *totals);
  for (const running_sum *sum = sums.items; sum < sums.items + sums.count; sum++) {
    totals[sum->carry] = mr_build_binary(builder, MR_OP_ADD, loop->operands[sum->carry],
                                         multiply_stacks(builder, sum, results));
  }
  mr_op_replace(loop, totals);
  return MR_OK;
}

mr_status mr_defer_products(mr_module *module) {
  static const mr_rule rule = {"defer-products", MR_OP_WHILE, defer_products};
  return mr_apply_rules(module, &rule, 1);
}
