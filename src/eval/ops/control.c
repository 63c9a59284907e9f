// Loops, branches, calls, tuples, and ops that only pass values on.
#include <string.h>

#include "eval/ops/ops.h"
#include "ir/geometry.h"

static void set_results(const mr_step *step, const mr_tensor *values) {
  for (int i = 0; i < step->op->result_count; i++) mr_tensor_copy(&step->out[i], &values[i]);
}

static void evaluate_identity(const mr_step *step) {
  set_results(step, step->in);
}

// Tokens hold nothing, and the only device has the number zero, with which results are made.
static void evaluate_nothing(const mr_step *step) {
  (void)step;
}

static void evaluate_call(const mr_step *step) {
  mr_routine_call(step->regions[0], step->in);
  set_results(step, step->regions[0]->results);
}

static void evaluate_branch(const mr_step *step) {
  int64_t chosen = mr_tensor_get_index(step->in, 0);
  if (step->op->opcode == MR_OP_IF) chosen = !chosen;
  if (chosen < 0 || chosen >= step->op->region_count) chosen = step->op->region_count - 1;
  mr_routine_run(step->regions[chosen]);
  set_results(step, step->regions[chosen]->results);
}

static bool may_iterate(const mr_step *step) {
  if (step->evaluation->iterations_left-- > 0) return true;
  mr_step_fail(step, MR_UNIMPLEMENTED, "it runs too long to be folded");
  return false;
}

static void evaluate_while(const mr_step *step) {
  set_results(step, step->in);
  while (may_iterate(step)) {
    mr_routine_call(step->regions[0], step->out);
    if (!mr_routine_holds(step->regions[0])) return;
    mr_routine_call(step->regions[1], step->out);
    set_results(step, step->regions[1]->results);
  }
}

// Where element `index` of the slice at `position` along `axis` lies in the stacked tensor.
static int64_t stacked_index(const mr_tensor *stacked, int axis, int64_t position, int64_t index) {
  mr_integers shape = stacked->type->shape;
  int64_t inner =
      mr_integers_product((mr_integers){shape.items + axis + 1, shape.count - axis - 1});
  return (index / inner * shape.items[axis] + position) * inner + index % inner;
}

static void evaluate_chlo_scan(const mr_step *step) {
  const mr_routine *body = step->regions[0];
  int input_count = mr_op_scan_input_count(step->op);
  int carry_count = step->op->operand_count - input_count;
  int output_count = step->op->result_count - carry_count;
  int axis = (int)mr_step_integer(step, "dimension");
  int64_t length = (input_count ? step->in : step->out)->type->shape.items[axis];
  const mr_tensor *carries = &step->out[output_count];
  for (int i = 0; i < carry_count; i++) mr_tensor_copy(&carries[i], &step->in[input_count + i]);
  for (int64_t done = 0; done < length && may_iterate(step); done++) {
    int64_t position = mr_step_integer(step, "is_reverse") ? length - 1 - done : done;
    for (int i = 0; i < input_count; i++) {
      for (int64_t k = 0; k < body->arguments[i].count; k++) {
        int64_t source = stacked_index(&step->in[i], axis, position, k);
        mr_tensor_move(&body->arguments[i], k, &step->in[i], source);
      }
    }
    for (int i = 0; i < carry_count; i++) {
      mr_tensor_copy(&body->arguments[input_count + i], &carries[i]);
    }
    mr_routine_run(body);
    for (int i = 0; i < output_count; i++) {
      for (int64_t k = 0; k < body->results[i].count; k++) {
        int64_t target = stacked_index(&step->out[i], axis, position, k);
        mr_tensor_move(&step->out[i], target, &body->results[i], k);
      }
    }
    for (int i = 0; i < carry_count; i++) {
      mr_tensor_copy(&carries[i], &body->results[output_count + i]);
    }
  }
}

static void evaluate_tuple(const mr_step *step) {
  for (int i = 0; i < step->op->operand_count; i++) {
    mr_tensor_copy(&step->out->members[i], &step->in[i]);
  }
}

static void evaluate_get_tuple_element(const mr_step *step) {
  set_results(step, &step->in->members[mr_step_integer(step, "index")]);
}

// Shardings say where a value lives, and leave it as it is.
static bool is_annotation(const mr_op *op) {
  bool is_sharding = strcmp(op->name, "sdy.sharding_constraint") == 0 ||
                     mr_get_text_is(op->attributes, "call_target_name", "Sharding");
  return is_sharding && op->operand_count == 1 && op->result_count == 1 && op->region_count == 0 &&
         mr_type_equal(op->operands[0]->type, op->results[0]->type);
}

mr_step_function mr_control_step(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_AFTER_ALL:
    case MR_OP_CREATE_TOKEN:
    case MR_OP_PARTITION_ID:
    case MR_OP_REPLICA_ID:
      return evaluate_nothing;
    case MR_OP_CALL:
    case MR_OP_COMPOSITE:
      return evaluate_call;
    case MR_OP_CASE:
    case MR_OP_IF:
      return evaluate_branch;
    case MR_OP_CHLO_SCAN:
      return evaluate_chlo_scan;
    case MR_OP_GET_TUPLE_ELEMENT:
      return evaluate_get_tuple_element;
    case MR_OP_OPTIMIZATION_BARRIER:
      return evaluate_identity;
    case MR_OP_TUPLE:
      return evaluate_tuple;
    case MR_OP_WHILE:
      return evaluate_while;
    default:
      return is_annotation(op) ? evaluate_identity : NULL;
  }
}
