// A loop that hands a large carry on to another position, as a leapfrog scheme hands the present
// state to the past, would copy it on every step. With two steps in its body, each new state can
// take the place of the oldest.
#include "compiler/passes/build.h"
#include "compiler/passes/counters.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

enum { SMALLEST_BYTES = 16 << 10, FEWEST_STEPS = 4, MOST_OPS = 300 };

// Whether some carry moves to another position, and a new value takes its own.
static bool hands_on_a_carry(const mr_block *body) {
  for (int i = 0; i < body->last->operand_count; i++) {
    const mr_value *next = body->last->operands[i];
    if (next->block != body || mr_type_byte_size(next->type) < SMALLEST_BYTES) continue;
    if (body->last->operands[next->index]->block != body) return true;
  }
  return false;
}

static bool is_short_and_pure(const mr_block *block) {
  int count = 0;
  MR_FOR_EACH_OP (op, block) {
    if (mr_op_is_control_flow(op) || (op != block->last && !mr_op_is_pure(op))) return false;
    count++;
  }
  return count <= MOST_OPS;
}

static mr_status double_steps(const mr_builder *builder, mr_op *loop) {
  const mr_block *step = loop->regions[1];
  if (!mr_op_is_plain(loop) || !hands_on_a_carry(step)) return MR_OK;
  int64_t trip_count = mr_trip_count(loop);
  if (trip_count < FEWEST_STEPS || !is_short_and_pure(step) || !is_short_and_pure(loop->regions[0]))
    return MR_OK;
  int count = loop->operand_count;
  mr_value **carries = MR_NEW_ARRAY(builder->module->arena, mr_value *, count);
  mr_builder body;
  mr_op *doubled = mr_build_counted_loop(builder, trip_count / 2, count, loop->operands, &body);
  mr_build_inlined(&body, step, body.block->arguments.items + 1, carries);
  mr_build_inlined(&body, step, carries, carries);
  mr_finish_counted_loop(&body, carries);
  for (int i = 0; i < count; i++) carries[i] = doubled->results[1 + i];
  if (trip_count % 2) mr_build_inlined(builder, step, carries, carries);
  mr_op_replace(loop, carries);
  return MR_OK;
}

mr_status mr_rotate_carries(mr_module *module) {
  static const mr_rule rule = {"rotate-carries", MR_OP_WHILE, double_steps};
  return mr_apply_rules(module, &rule, 1);
}
