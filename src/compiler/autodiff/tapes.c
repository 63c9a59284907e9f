// Checkpoints follow the binomial scheme of Griewank and Walther, whose unit here is a stretch of
// steps. They lie on a stack of a fixed size, so any number of steps fits in static shapes.
#include "compiler/autodiff/tapes.h"

#include <math.h>

#include "compiler/autodiff/formulas.h"
#include "compiler/passes/match.h"

// A loop of unknown length may end after a few steps, and its buffers are cleared all the same.
enum { OPEN_TAPE_BYTES = 1 << 20, OPEN_TAPE_ROWS = 256, OPEN_STACK_BYTES = 64 << 20 };
enum { FEWEST_CHECKPOINTS = 4, MOST_CHECKPOINTS = 64 };

static mr_value *build_number(const mr_builder *builder, int64_t number) {
  return mr_build_integer(builder, MR_I64, MR_NO_INTEGERS, number);
}

static mr_value *build_rows(const mr_builder *builder, const mr_value *model, int64_t count) {
  mr_axes shape = {{count}, 1};
  for (int axis = 0; axis < mr_rank(model); axis++) mr_axes_add(&shape, mr_dimension(model, axis));
  return mr_build_zeros(
      builder, mr_type_with_shape(builder->module->arena, model->type, mr_axes_list(&shape)));
}

static double bytes_of(mr_values values) {
  double bytes = 0;
  for (int i = 0; i < values.count; i++) bytes += (double)mr_type_byte_size(values.items[i]->type);
  return bytes;
}

// Makes `loop` write each kept value, or its copy in `copies`, to row `row` of a tape.
static void record(mr_loop_pair *pair, mr_op *loop, const mr_cloner *copies, mr_value *row,
                   int64_t row_count) {
  mr_builder before = mr_builder_before(pair->module, loop);
  for (int i = 0; i < pair->residuals.kept.count; i++) {
    mr_value *kept = pair->residuals.kept.items[i];
    mr_value *value = mr_cloner_lookup(copies, kept);
    mr_carry tape = mr_append_carry(pair->module, loop, build_rows(&before, value, row_count));
    // Written at once, so that a carry can still be updated in place afterwards.
    mr_op *next = value->producer ? value->producer->next : loop->regions[1]->first;
    mr_builder after = mr_builder_before(pair->module, next);
    mr_set_next(tape, mr_build_update_at(&after, tape.argument, 0, row, value));
    mr_cloner_map(&pair->residuals.stand_ins, kept,
                  mr_build_slice_at(&pair->reads, tape.result, 0, pair->row));
  }
}

static void record_all_steps(mr_loop_pair *pair) {
  mr_builder before = mr_builder_before(pair->module, pair->forward);
  mr_builder end = mr_builder_at_end(pair->module, pair->forward->regions[1]);
  mr_carry row = mr_append_carry(pair->module, pair->forward, build_number(&before, 0));
  mr_set_next(row, offset(&end, row.argument, 1));
  record(pair, pair->forward, &(mr_cloner){0}, row.argument, mr_max(pair->known_count, 1));
  mr_value_replace_uses(pair->length, pair->count);
}

// Running steps again.

typedef struct replay {
  mr_loop_pair *pair;
  mr_arena *scratch;
  mr_values state;  // The arguments of the forward body that are tensors.
  int64_t stretch;  // In steps.
  int64_t checkpoint_count;
} replay;

static mr_value *build_token(const mr_builder *builder) {
  return mr_build_value(builder, MR_OP_AFTER_ALL, 0, NULL, mr_token_type(), NULL, NULL);
}

// An effect, such as a print, must happen only once.
static mr_status remove_effects(const mr_loop_pair *pair, mr_block *block) {
  MR_FOR_EACH_OP_BACKWARD (op, block) {
    if (op == pair->reverse) continue;
    for (int i = 0; i < op->region_count; i++) MR_TRY(remove_effects(pair, op->regions[i]));
    bool has_effect = mr_opcode_has_trait(op->opcode, MR_SIDE_EFFECT) ||
                      mr_get_integer(op->attributes, "has_side_effect", false);
    if (!has_effect || mr_op_is_annotation(op)) continue;
    mr_builder builder = mr_builder_before(pair->module, op);
    for (int i = 0; i < op->result_count; i++) {
      if (op->results[i]->type->kind == MR_TYPE_TOKEN)
        mr_value_replace_uses(op->results[i], build_token(&builder));
    }
    if (mr_op_is_used(op)) {
      return mr_op_error(op, MR_UNIMPLEMENTED,
                         "it has an effect and a result, so its loop cannot run again from a "
                         "checkpoint; give the loop a fixed number of steps, and enough memory");
    }
    mr_op_erase(op);
  }
  return MR_OK;
}

// A loop that takes `count` steps from `state`. Its carries are its counter and then the state.
static mr_op *build_steps_again(const replay *plan, const mr_builder *builder,
                                mr_value *const *state, mr_value *count, mr_cloner *out_copies) {
  mr_module *module = builder->module;
  const mr_block *forward = plan->pair->forward->regions[1];
  *out_copies = (mr_cloner){.target = module, .scratch = plan->scratch};
  mr_builder body;
  mr_op *loop = mr_build_steps(builder, count, &body);
  for (int i = 0, next = 0; i < forward->arguments.count; i++) {
    const mr_value *argument = forward->arguments.items[i];
    bool is_token = argument->type->kind == MR_TYPE_TOKEN;
    mr_cloner_map(
        out_copies, argument,
        is_token ? build_token(&body) : mr_append_carry(module, loop, state[next++]).argument);
  }
  for (const mr_op *op = forward->first; op != forward->last; op = op->next) {
    mr_block_insert(body.block, body.before, mr_clone_op(out_copies, op));
  }
  for (int i = 0; i < plan->state.count; i++) {
    mr_value *next = forward->last->operands[plan->state.items[i]->index];
    mr_op_set_operand(body.block->last, 1 + i, mr_cloner_lookup(out_copies, next));
  }
  return loop;
}

// A loop that runs while its first carry is below `limit`. The caller sets the next.
static mr_op *build_open_loop(const mr_builder *builder, mr_value *initial, mr_value *limit,
                              mr_builder *out_body, mr_carry *out_first) {
  mr_op *loop = mr_build_steps(builder, limit, out_body);
  mr_op_set_operand(loop, 0, initial);
  *out_first = (mr_carry){out_body->block->arguments.items[0], loop->results[0]};
  return loop;
}

// How many stretches to go on by, with `distance` to the last one and `room` checkpoints free.
// With r runs over each stretch, s checkpoints reach over (s + r)! / (s! r!) of them, and the first
// belongs at r / (s + r) of the way. The last one is not stored, so it counts as one more.
static mr_value *choose_jump(const mr_builder *builder, mr_value *distance, mr_value *room) {
  mr_module *module = builder->module;
  mr_value *slots = offset(builder, room, 1);
  mr_value *no_runs = build_number(builder, 0);
  mr_builder body;
  mr_carry reach;
  mr_op *search = build_open_loop(builder, build_number(builder, 1), offset(builder, distance, 1),
                                  &body, &reach);
  mr_carry runs = mr_append_carry(module, search, no_runs);
  mr_value *more = offset(&body, runs.argument, 1);
  mr_set_next(runs, more);
  mr_set_next(reach, divide(&body, multiply(&body, reach.argument, add(&body, slots, more)), more));
  mr_value *share =
      divide(builder, multiply(builder, distance, runs.result), add(builder, room, runs.result));
  return mr_build_with_integer(builder, MR_OP_MAXIMUM, share, 1);
}

// The checkpoints, as carries. The first stack holds the stretch at which each was taken, and the
// others the state. A spare row on top takes the writes that are not kept.
typedef struct stack {
  mr_carry top;
  mr_carry *rows;
  int count;
} stack;

static stack carry_stack(const replay *plan, mr_op *loop, mr_value *top, mr_value *const *rows) {
  mr_module *module = plan->pair->module;
  int count = plan->state.count + 1;
  stack carried = {mr_append_carry(module, loop, top), MR_NEW_ARRAY(plan->scratch, mr_carry, count),
                   count};
  for (int i = 0; i < count; i++) carried.rows[i] = mr_append_carry(module, loop, rows[i]);
  return carried;
}

// Goes from the top checkpoint to the start of stretch `target`, and leaves checkpoints on the way.
// It gives the stack as results, and the state there.
static stack advance(const replay *plan, const mr_builder *builder, const stack *outer,
                     mr_value *target, mr_value **out_state) {
  mr_value **rows = MR_NEW_ARRAY(plan->scratch, mr_value *, outer->count);
  mr_value **point = MR_NEW_ARRAY(plan->scratch, mr_value *, outer->count);
  for (int i = 0; i < outer->count; i++) {
    rows[i] = outer->rows[i].argument;
    point[i] = mr_build_slice_at(builder, rows[i], 0, outer->top.argument);
  }
  mr_builder body;
  mr_carry *now = MR_NEW_ARRAY(plan->scratch, mr_carry, outer->count);
  mr_op *loop = build_open_loop(builder, point[0], target, &body, &now[0]);
  for (int i = 1; i < outer->count; i++) {
    now[i] = mr_append_carry(builder->module, loop, point[i]);
    point[i] = now[i].argument;
    out_state[i - 1] = now[i].result;
  }
  stack inner = carry_stack(plan, loop, outer->top.argument, rows);

  mr_value *room =
      subtract(&body, build_number(&body, plan->checkpoint_count - 1), inner.top.argument);
  mr_value *jump = choose_jump(&body, subtract(&body, target, now[0].argument), room);
  mr_value *steps = mr_build_with_integer(&body, MR_OP_MULTIPLY, jump, plan->stretch);
  const mr_op *run = build_steps_again(plan, &body, point + 1, steps, &(mr_cloner){0});
  mr_value *reached = add(&body, now[0].argument, jump);
  mr_value *above = offset(&body, inner.top.argument, 1);
  for (int i = 0; i < outer->count; i++) {
    mr_value *next = i ? run->results[i] : reached;
    mr_set_next(now[i], next);
    mr_set_next(inner.rows[i], mr_build_update_at(&body, inner.rows[i].argument, 0, above, next));
  }
  mr_value *is_kept = mr_build_compare(&body, "LT", reached, target);
  mr_set_next(inner.top, mr_build_select(&body, is_kept, above, inner.top.argument));
  return inner;
}

// Records stretch `target`, and moves the reverse loop in after that, to undo it.
static void undo_stretch(const replay *plan, const mr_builder *body, mr_value *target,
                         mr_value *const *state) {
  mr_loop_pair *pair = plan->pair;
  mr_value *start = mr_build_with_integer(body, MR_OP_MULTIPLY, target, plan->stretch);
  mr_value *length =
      mr_build_with_integer(body, MR_OP_MINIMUM, subtract(body, pair->count, start), plan->stretch);
  mr_cloner copies;
  mr_op *run = build_steps_again(plan, body, state, length, &copies);
  record(pair, run, &copies, run->regions[1]->arguments.items[0], plan->stretch);
  mr_value_replace_uses(pair->start, start);
  mr_value_replace_uses(pair->length, length);
  mr_block_insert(body->block, body->before, pair->reverse);
  for (int i = 1; i < pair->reverse->operand_count; i++) {
    mr_carry cotangent =
        mr_append_carry(pair->module, body->block->parent, pair->reverse->operands[i]);
    mr_op_set_operand(pair->reverse, i, cotangent.argument);
    mr_set_next(cotangent, pair->reverse->results[i]);
  }
}

static mr_op *build_checkpointed(const replay *plan) {
  mr_loop_pair *pair = plan->pair;
  mr_builder outside = mr_builder_before(pair->module, pair->reverse);
  mr_value *zero = build_number(&outside, 0);
  mr_value **rows = MR_NEW_ARRAY(plan->scratch, mr_value *, plan->state.count + 1);
  for (int i = 0; i <= plan->state.count; i++) {
    mr_value *first = i ? pair->forward->operands[plan->state.items[i - 1]->index] : zero;
    rows[i] = mr_build_update_at(&outside, build_rows(&outside, first, plan->checkpoint_count + 1),
                                 0, zero, first);
  }
  mr_value *rounded = mr_build_with_integer(&outside, MR_OP_ADD, pair->count, plan->stretch - 1);
  mr_value *stretches = mr_build_with_integer(&outside, MR_OP_DIVIDE, rounded, plan->stretch);
  mr_builder body;
  mr_op *loop = mr_build_steps(&outside, stretches, &body);
  stack outer = carry_stack(plan, loop, zero, rows);
  mr_value *target = subtract(&body, offset(&body, stretches, -1), body.block->arguments.items[0]);
  mr_value **state = MR_NEW_ARRAY(plan->scratch, mr_value *, plan->state.count);
  stack inner = advance(plan, &body, &outer, target, state);
  undo_stretch(plan, &body, target, state);

  for (int i = 0; i < outer.count; i++) mr_set_next(outer.rows[i], inner.rows[i].result);
  mr_value *top = inner.top.result;
  mr_value *is_spent =
      mr_build_compare(&body, "EQ", mr_build_slice_at(&body, inner.rows[0].result, 0, top), target);
  mr_set_next(outer.top, mr_build_select(&body, is_spent, offset(&body, top, -1), top));
  return loop;
}

static int64_t how_many_fit(double memory, double bytes, int64_t least, int64_t most) {
  return (int64_t)fmax((double)least, fmin(memory / fmax(bytes, 1), (double)most));
}

// The tapes and the checkpoints get half of the memory each.
static replay plan_replay(mr_loop_pair *pair, double memory) {
  replay plan = {pair, pair->residuals.stand_ins.scratch};
  const mr_block *body = pair->forward->regions[1];
  for (int i = 0; i < body->arguments.count; i++) {
    mr_value *argument = body->arguments.items[i];
    if (argument->type->kind != MR_TYPE_TOKEN) MR_PUSH(plan.scratch, &plan.state, argument);
  }
  double step_bytes = bytes_of(pair->residuals.kept);
  double stack_memory = memory / 2;
  int64_t most = MOST_CHECKPOINTS;
  if (pair->known_count < 0) {
    plan.stretch = how_many_fit(fmin(memory / 2, OPEN_TAPE_BYTES), step_bytes, 1, OPEN_TAPE_ROWS);
    stack_memory = fmin(stack_memory, OPEN_STACK_BYTES);
  } else {
    plan.stretch = how_many_fit(memory / 2, step_bytes, 1, pair->known_count);
    most = mr_min(most, mr_divide_up(pair->known_count, plan.stretch));
  }
  plan.checkpoint_count =
      how_many_fit(stack_memory, bytes_of(plan.state), mr_min(FEWEST_CHECKPOINTS, most), most);
  return plan;
}

static bool can_be_stacked(int count, mr_value *const *values) {
  for (int i = 0; i < count; i++) {
    if (mr_rank(values[i]) == MR_MAX_RANK || !mr_type_is_static(values[i]->type)) return false;
  }
  return true;
}

mr_status mr_supply_tapes(mr_loop_pair *pair, double memory, mr_op **out_loop) {
  mr_values kept = pair->residuals.kept;
  if (!can_be_stacked(kept.count, kept.items)) {
    return mr_op_error(pair->forward, MR_UNIMPLEMENTED,
                       "what its steps must keep has too many axes, or a dynamic shape");
  }
  *out_loop = pair->reverse;
  bool fits = pair->known_count >= 0 && bytes_of(kept) * (double)pair->known_count <= memory;
  if (fits || kept.count == 0) {
    record_all_steps(pair);
    return MR_OK;
  }
  replay plan = plan_replay(pair, memory);
  *out_loop = build_checkpointed(&plan);
  return remove_effects(pair, (*out_loop)->regions[1]);
}
