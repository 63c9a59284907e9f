// Work in a counted loop that depends on the step's number and inputs but not on the state, such as
// its random numbers, is done for all steps at once before the loop. There it fills vectors and
// threads, where inside it would be a long chain on a few elements.
#include "compiler/passes/build.h"
#include "compiler/passes/counters.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"
#include "compiler/scalar/scalar.h"

enum { FEWEST_STEPS = 32, MOST_ELEMENTS = 64, SHORTEST_CHAIN = 16, MOST_HELD_BYTES = 4 << 20 };

// A value of the body that does not depend on the state.
typedef struct stateless {
  int chain;  // The cost of the longest chain of arithmetic that leads to it.
  bool is_wanted;
  mr_value *batched;  // Its values for all steps, along a new first axis.
} stateless;

typedef struct batcher {
  mr_arena *arena;
  mr_op *loop;
  mr_builder outside;
  mr_value *counter;
  int64_t steps;
  mr_map values;
} batcher;

static bool is_row_of_input(const batcher *b, const mr_op *op) {
  if (op->opcode != MR_OP_DYNAMIC_SLICE || op->operand_count < 2 || op->operands[1] != b->counter)
    return false;
  const mr_value *rows = op->operands[0];
  int64_t count = mr_dimension(rows, 0);
  return !mr_is_defined_inside(rows, b->loop) && count >= b->steps &&
         mr_dimension(op->results[0], 0) == 1 &&
         mr_element_count(op->results[0]) * count == mr_element_count(rows);
}

static bool can_batch(const batcher *b, const mr_op *op) {
  if (op->result_count != 1 || !mr_op_is_plain(op) || mr_rank(op->results[0]) == MR_MAX_RANK)
    return false;
  int64_t count = mr_element_count(op->results[0]);
  if (count == 0 || count > MOST_ELEMENTS ||
      mr_type_byte_size(op->results[0]->type) > MOST_HELD_BYTES / b->steps)
    return false;
  if (is_row_of_input(b, op)) return true;
  for (int i = 0; i < op->operand_count; i++) {
    const mr_value *operand = op->operands[i];
    if (mr_rank(operand) == MR_MAX_RANK || mr_element_count(operand) > MOST_ELEMENTS) return false;
    if (mr_is_defined_inside(operand, b->loop) && !mr_map_get(&b->values, operand)) return false;
  }
  return mr_op_is_elementwise(op) || op->opcode == MR_OP_RESHAPE ||
         op->opcode == MR_OP_BROADCAST_IN_DIM || op->opcode == MR_OP_SLICE ||
         op->opcode == MR_OP_CONCATENATE || op->opcode == MR_OP_IOTA;
}

static void find_stateless(batcher *b) {
  mr_map_put(b->arena, &b->values, b->counter, MR_NEW(b->arena, stateless));
  MR_FOR_EACH_OP (op, b->loop->regions[1]) {
    if (!can_batch(b, op)) continue;
    stateless *result = MR_NEW(b->arena, stateless);
    for (int i = 0; i < op->operand_count; i++) {
      const stateless *operand = mr_map_get(&b->values, op->operands[i]);
      if (operand) result->chain = (int)mr_max(result->chain, operand->chain);
    }
    if (mr_op_is_elementwise(op)) result->chain += mr_scalar_cost(op);
    mr_map_put(b->arena, &b->values, op->results[0], result);
  }
}

static stateless *state_of_op(const batcher *b, const mr_op *op) {
  return op->result_count == 1 ? mr_map_get(&b->values, op->results[0]) : NULL;
}

// Whether the loop should read this value from a table.
static bool is_worth_a_table(const batcher *b, const mr_op *op) {
  const stateless *result = state_of_op(b, op);
  if (!result || result->chain < SHORTEST_CHAIN) return false;
  MR_FOR_EACH_USE (use, op->results[0]) {
    if (!state_of_op(b, use->op)) return true;
  }
  return false;
}

static mr_axes with_first(int64_t first, mr_integers rest, int64_t shift) {
  mr_axes list = {{first}, 1};
  for (int i = 0; i < rest.count; i++) mr_axes_add(&list, rest.items[i] + shift);
  return list;
}

// `value` for all steps, with the shape that each step has given by `shape`.
static mr_value *batched(const batcher *b, mr_value *value, mr_integers shape) {
  stateless *known = mr_map_get(&b->values, value);
  if (value == b->counter && !known->batched) {
    known->batched = mr_build_iota(&b->outside, value->type->element, MR_INTEGERS(b->steps), 0);
  }
  mr_axes axes = {0};
  for (int axis = known ? 0 : 1; axis <= mr_rank(value); axis++) mr_axes_add(&axes, axis);
  mr_axes full = with_first(b->steps, shape, 0);
  return mr_build_broadcast(&b->outside, known ? known->batched : value, mr_axes_list(&full),
                            mr_axes_list(&axes));
}

static mr_value *batch_slice(const batcher *b, const mr_op *op, mr_value *operand) {
  mr_axes starts = with_first(0, mr_get_integers(op->attributes, "start_indices"), 0);
  mr_axes limits = with_first(b->steps, mr_get_integers(op->attributes, "limit_indices"), 0);
  mr_axes strides = with_first(1, mr_get_integers(op->attributes, "strides"), 0);
  while (strides.count < starts.count) mr_axes_add(&strides, 1);
  return mr_build_slice(&b->outside, operand, starts.items, limits.items, strides.items);
}

static mr_value *batch_op(const batcher *b, const mr_op *op) {
  const mr_builder *builder = &b->outside;
  const mr_value *result = op->results[0];
  mr_axes sizes = with_first(b->steps, mr_shape(result), 0);
  mr_integers shape = mr_axes_list(&sizes);
  if (is_row_of_input(b, op)) {
    return mr_build_reshape(builder, mr_build_slice_axis(builder, op->operands[0], 0, 0, b->steps),
                            shape);
  }
  mr_value **operands = MR_NEW_ARRAY(b->arena, mr_value *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) {
    operands[i] =
        batched(b, op->operands[i], mr_shape(mr_op_is_elementwise(op) ? result : op->operands[i]));
  }
  switch (op->opcode) {
    case MR_OP_RESHAPE:
      return mr_build_reshape(builder, operands[0], shape);
    case MR_OP_SLICE:
      return batch_slice(b, op, operands[0]);
    case MR_OP_IOTA:
      return mr_build_iota(builder, result->type->element, shape,
                           1 + (int)mr_get_integer(op->attributes, "iota_dimension", 0));
    case MR_OP_CONCATENATE:
      return mr_build_concatenate(builder, op->operand_count, operands,
                                  1 + (int)mr_get_integer(op->attributes, "dimension", 0));
    case MR_OP_BROADCAST_IN_DIM: {
      mr_axes axes = with_first(0, mr_get_integers(op->attributes, "broadcast_dimensions"), 1);
      return mr_build_broadcast(builder, operands[0], shape, mr_axes_list(&axes));
    }
    default:
      return mr_build_similar(builder, op, operands, shape);
  }
}

static void move_out(batcher *b) {
  mr_block *body = b->loop->regions[1];
  MR_LIST(mr_op *) tabled = {0};
  MR_FOR_EACH_OP_BACKWARD (op, body) {
    stateless *result = state_of_op(b, op);
    if (is_worth_a_table(b, op)) {
      result->is_wanted = true;
      MR_PUSH(b->arena, &tabled, op);
    }
    for (int i = 0; result && result->is_wanted && i < op->operand_count; i++) {
      stateless *operand = mr_map_get(&b->values, op->operands[i]);
      if (operand) operand->is_wanted = true;
    }
  }
  MR_FOR_EACH_OP (op, body) {
    stateless *result = state_of_op(b, op);
    b->outside.location = op->location;
    if (result && result->is_wanted) result->batched = batch_op(b, op);
  }
  for (int i = 0; i < tabled.count; i++) {
    mr_op *op = tabled.items[i];
    mr_builder inside = mr_builder_before(b->outside.module, op);
    mr_value_replace_uses(op->results[0],
                          mr_build_slice_at(&inside, state_of_op(b, op)->batched, 0, b->counter));
  }
}

static mr_status batch_loop(const mr_builder *builder, mr_op *loop) {
  batcher b = {.loop = loop, .outside = *builder, .steps = mr_trip_count(loop)};
  for (int i = 0; i < loop->operand_count && b.steps >= FEWEST_STEPS && !b.counter; i++) {
    bool is_wide = mr_traits(loop->operands[i]->type->element)->bits >= 32;
    if (is_wide && mr_counter_step(loop, i) == 1 && mr_is_splat_of(loop->operands[i], 0))
      b.counter = loop->regions[1]->arguments.items[i];
  }
  if (!b.counter) return MR_OK;
  b.arena = mr_arena_create_child(builder->module->arena);
  find_stateless(&b);
  move_out(&b);
  mr_arena_destroy(b.arena);
  return MR_OK;
}

mr_status mr_batch_steps(mr_module *module) {
  static const mr_rule rule = {"batch-steps", MR_OP_WHILE, batch_loop};
  return mr_apply_rules(module, &rule, 1);
}
