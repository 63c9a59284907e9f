// Derivatives of stablehlo.while.
#include "compiler/autodiff/formulas.h"
#include "compiler/autodiff/rules.h"
#include "compiler/autodiff/tapes.h"
#include "compiler/passes/counters.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"

#define DEFAULT_LOOP_MEMORY 0x1p31

static bool is_active_carry(const mr_sweep *sweep, const mr_op *loop, int carry) {
  return mr_is_active(sweep->active, loop->results[carry]) ||
         mr_is_active(sweep->active, loop->regions[1]->arguments.items[carry]);
}

static mr_status forward_loop(const mr_derivation *at) {
  mr_sweep *sweep = at->sweep;
  mr_op *loop = at->op;
  mr_block *body = loop->regions[1];
  int count = loop->result_count;
  mr_builder before = mr_builder_before(sweep->module, loop);
  mr_carry *tangents = MR_NEW_ARRAY(sweep->scratch, mr_carry, count);
  for (int i = 0; i < count; i++) {
    if (!is_active_carry(sweep, loop, i)) continue;
    tangents[i] = mr_append_carry(sweep->module, loop,
                                  mr_derivative_or_zeros(sweep, &before, loop->operands[i]));
    mr_set_derivative(sweep, body->arguments.items[i], tangents[i].argument);
    at->made[i] = tangents[i].result;
  }
  MR_TRY(mr_sweep_forward(sweep, body));
  mr_builder end = mr_builder_at_end(sweep->module, body);
  for (int i = 0; i < count; i++) {
    if (at->made[i])
      mr_set_next(tangents[i], mr_derivative_or_zeros(sweep, &end, body->last->operands[i]));
  }
  return MR_OK;
}

// Whether `index` is another row below `row_count` at each step: a counter, or a number less it.
static bool visits_rows_once(const mr_op *loop, const mr_value *index, int64_t row_count) {
  int64_t base = 0;
  const mr_op *difference = mr_match(index, MR_OP_SUBTRACT);
  if (difference && !mr_match_integer(difference->operands[0], &base)) return false;
  if (difference) index = difference->operands[1];
  int64_t first = 0;
  int64_t count = mr_trip_count(loop);
  if (count <= 0 || index->block != loop->regions[1] ||
      !mr_match_integer(loop->operands[index->index], &first)) {
    return false;
  }
  __int128 step = mr_counter_step(loop, index->index);
  __int128 ends[] = {first, first + step * (count - 1)};
  for (int i = 0; i < 2; i++) {
    __int128 row = difference ? base - ends[i] : ends[i];
    if (row < 0 || row >= row_count || ends[i] > mr_integer_greatest(index->type->element))
      return false;
  }
  return step != 0;
}

// Whether the carry only collects a row from each step, as the output of a scan does. The rows of
// its cotangent then need no clearing once they have been read.
static bool collects_rows(const mr_sweep *sweep, const mr_op *loop, int carry) {
  const mr_value *argument = loop->regions[1]->arguments.items[carry];
  const mr_op *update =
      mr_match(loop->regions[1]->last->operands[carry], MR_OP_DYNAMIC_UPDATE_SLICE);
  if (!update || update->operands[0] != argument || !mr_value_has_one_use(argument)) return false;
  if (mr_is_active(sweep->active, loop->operands[carry]) || mr_rank(argument) == 0) return false;
  return mr_value_has_one_use(update->results[0]) && mr_dimension(update->operands[1], 0) == 1 &&
         visits_rows_once(loop, update->operands[2], mr_dimension(argument, 0));
}

static mr_value *count_steps(const mr_builder *builder, mr_op *loop, int64_t known_count) {
  if (known_count >= 0) return mr_build_integer(builder, MR_I64, MR_NO_INTEGERS, known_count);
  mr_builder before = mr_builder_before(builder->module, loop);
  mr_builder end = mr_builder_at_end(builder->module, loop->regions[1]);
  mr_carry counter =
      mr_append_carry(builder->module, loop, mr_build_integer(&before, MR_I64, MR_NO_INTEGERS, 0));
  mr_set_next(counter, offset(&end, counter.argument, 1));
  return counter.result;
}

// A counter of the forward loop follows from the number of the step.
static void restore_counters(mr_loop_pair *pair) {
  const mr_builder *builder = &pair->reads;
  const mr_op *loop = pair->forward;
  mr_value *number = add(builder, pair->start, pair->row);
  for (int i = 0; i < loop->result_count; i++) {
    int64_t step = mr_counter_step(loop, i);
    if (step == 0) continue;
    mr_value *first = loop->operands[i];
    mr_value *gain =
        mr_build_with_integer(builder, MR_OP_MULTIPLY, convert_like(builder, number, first), step);
    mr_cloner_map(&pair->residuals.stand_ins, loop->regions[1]->arguments.items[i],
                  add(builder, first, gain));
  }
}

// The reverse loop carries the cotangents of the captured values, and then of the active carries.
static mr_status reverse_body(const mr_derivation *at, int carry_count, mr_values captures,
                              const mr_builder *body) {
  mr_sweep inner = mr_nested_sweep(at->sweep);
  const mr_op *loop = at->op;
  const mr_block *forward = loop->regions[1];
  mr_op *reverse = body->block->parent;
  mr_builder before = mr_builder_before(inner.module, reverse);
  mr_carry *sums = MR_NEW_ARRAY(inner.scratch, mr_carry, captures.count);
  for (int i = 0; i < captures.count; i++) {
    sums[i] = mr_append_carry(inner.module, reverse,
                              mr_derivative_or_zeros(at->sweep, &before, captures.items[i]));
    mr_set_derivative(&inner, captures.items[i], sums[i].argument);
  }
  mr_carry *changing = MR_NEW_ARRAY(inner.scratch, mr_carry, carry_count);
  for (int i = 0; i < carry_count; i++) {
    if (!is_active_carry(&inner, loop, i)) continue;
    mr_carry carry = mr_append_carry(inner.module, reverse,
                                     mr_derivative_or_zeros(at->sweep, &before, loop->results[i]));
    mr_accumulate(&inner, body, forward->last->operands[i], carry.argument);
    if (!collects_rows(&inner, loop, i)) changing[i] = carry;
  }
  MR_TRY(mr_sweep_reverse(&inner, forward, body));
  for (int i = 0; i < captures.count; i++)
    mr_set_next(sums[i], mr_derivative_of(&inner, captures.items[i]));
  for (int i = 0; i < carry_count; i++) {
    if (changing[i].argument)
      mr_set_next(changing[i], mr_derivative_or_zeros(&inner, body, forward->arguments.items[i]));
  }
  return MR_OK;
}

// Puts the number of the step to undo at the start of the reverse body.
static void start_body(mr_loop_pair *pair) {
  mr_block *body = pair->reverse->regions[1];
  pair->reads = mr_builder_before(pair->module, body->first);
  pair->row =
      subtract(&pair->reads, offset(&pair->reads, pair->length, -1), body->arguments.items[0]);
}

static mr_status reverse_loop(const mr_derivation *at) {
  mr_sweep *sweep = at->sweep;
  mr_op *loop = at->op;
  int carry_count = loop->result_count;
  mr_values captures = mr_active_captures(sweep->scratch, sweep->active, loop);
  mr_loop_pair pair = {.module = sweep->module,
                       .forward = loop,
                       .known_count = mr_trip_count(loop),
                       .residuals.stand_ins = {.target = sweep->module, .scratch = sweep->scratch}};
  pair.count = count_steps(at->builder, loop, pair.known_count);
  pair.start = mr_build_like(at->builder, pair.count, 0);
  pair.length = mr_build_like(at->builder, pair.count, 0);
  mr_builder body;
  pair.reverse = mr_build_steps(at->builder, pair.length, &body);
  MR_TRY(reverse_body(at, carry_count, captures, &body));

  mr_remove_dead_ops(body.block);
  start_body(&pair);
  restore_counters(&pair);
  mr_choose_residuals(&pair.residuals, loop->regions[1], body.block);
  size_t memory = sweep->options->loop_memory;
  mr_op *last = NULL;
  MR_TRY(mr_supply_tapes(&pair, memory ? (double)memory : DEFAULT_LOOP_MEMORY, &last));
  mr_supply_residuals(&pair.residuals, pair.reads.before);

  mr_value **cotangents = last->results + last->result_count - (pair.reverse->result_count - 1);
  for (int i = 0; i < captures.count; i++)
    mr_set_derivative(sweep, captures.items[i], *cotangents++);
  for (int i = 0; i < carry_count; i++) {
    if (is_active_carry(sweep, loop, i)) mr_contribute(at, i, *cotangents++);
  }
  return MR_OK;
}

const mr_op_derivative mr_loop_derivatives[] = {
    {MR_OP_WHILE, forward_loop, reverse_loop},
    {0},
};
