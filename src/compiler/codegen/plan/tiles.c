#include "compiler/codegen/plan/tiles.h"

#include "compiler/passes/counters.h"

// Whether one update of the carry itself is all that the body does with it.
static bool updates_in_place(const mr_native_plan *plan, const mr_sequence *body, int carry) {
  const mr_value *argument = body->block->arguments.items[carry];
  const mr_step *writer = mr_stored_of(plan, argument)->taken_by;
  return writer && writer->kind == MR_STEP_LOOPS && mr_value_has_one_use(argument) &&
         writer->op == body->block->last->operands[carry]->producer &&
         !mr_passes_in_registers(plan, argument);
}

static bool has_independent_steps(const mr_native_plan *plan, const mr_step *step) {
  const mr_op *op = step->op;
  if (step->kind != MR_STEP_WHILE || !mr_get(op->attributes, MR_TILE_LOOP)) return false;
  if (step->swaps.count || step->sequences[1].final_copies.count || op->results[0]->uses)
    return false;
  for (int carry = 1; carry < op->result_count; carry++) {
    if (!updates_in_place(plan, &step->sequences[1], carry)) return false;
  }
  return mr_trip_count(op) > 0;
}

static void add_frame(mr_native_plan *plan, mr_step *loop, mr_buffer *outer_frame) {
  loop->frame = MR_NEW(plan->arena, mr_buffer);
  *loop->frame =
      (mr_buffer){MR_BUFFER_ARENA, .first = loop->begin, .last = loop->end, .frame = outer_frame};
  for (int i = 0; i < plan->buffers.count; i++) {
    mr_buffer *buffer = plan->buffers.items[i];
    if (buffer->first > loop->begin && buffer->first < loop->end) buffer->frame = loop->frame;
  }
  MR_PUSH(plan->arena, &plan->buffers, loop->frame);
  MR_PUSH(plan->arena, &plan->frames, loop->frame);
}

static void plan_sequence(mr_native_plan *plan, const mr_sequence *sequence, mr_buffer *frame) {
  for (int i = 0; i < sequence->steps.count; i++) {
    mr_step *step = sequence->steps.items[i];
    if (has_independent_steps(plan, step)) add_frame(plan, step, frame);
    for (int j = 0; j < step->sequence_count; j++)
      plan_sequence(plan, &step->sequences[j], step->frame ? step->frame : frame);
  }
}

void mr_plan_tile_frames(mr_native_plan *plan) {
  plan_sequence(plan, &plan->body, NULL);
}

const mr_buffer *mr_tile_frame_of(const mr_sequence *sequence) {
  if (!sequence->block) sequence = sequence->steps.items[0]->owner;
  while (sequence->parent && !sequence->parent->frame) sequence = sequence->parent->owner;
  return sequence->parent ? sequence->parent->frame : NULL;
}
