#include "compiler/codegen/plan/steps.h"

typedef struct stepper {
  mr_native_plan *plan;
  const mr_op_role *roles;
  mr_map routines;  // By the hash of their code, so that equal ones are compiled once.
  int position;
} stepper;

static const mr_routine *routine_for(stepper *s, mr_routine_kind kind, const mr_op *op,
                                     const mr_fused *fused) {
  mr_native_plan *plan = s->plan;
  uint64_t key[] = {kind, fused->answer ? fused->answer->hash : mr_loops_hash(&fused->loops)};
  void **slot = mr_map_slot(plan->arena, &s->routines, key, sizeof key);
  if (*slot) return *slot;
  mr_routine *routine = MR_NEW(plan->arena, mr_routine);
  const char *name = mr_arena_format(plan->arena, "%s.%d", op->name, plan->routines.count);
  *routine = (mr_routine){kind, name, .fused = fused, .size = fused->loops.size};
  MR_PUSH(plan->arena, &plan->routines, routine);
  *slot = routine;
  return routine;
}

static mr_step *add_step(stepper *s, mr_sequence *sequence, mr_step_kind kind, const mr_op *op) {
  mr_native_plan *plan = s->plan;
  mr_step *step = MR_NEW(plan->arena, mr_step);
  *step = (mr_step){kind, op, .owner = sequence, .begin = ++s->position};
  step->end = step->begin;
  MR_PUSH(plan->arena, &sequence->steps, step);
  return step;
}

static void add_site(const stepper *s, mr_step *step, const char *name) {
  mr_native_plan *plan = s->plan;
  step->site = plan->sites.count;
  const char *place = mr_location_text(plan->arena, step->op->location);
  MR_PUSH(plan->arena, &plan->sites, mr_arena_format(plan->arena, "%s: %s", place, name));
}

static void attach(stepper *s, mr_step *step, mr_routine_kind kind, mr_fused fused) {
  step->fused = mr_arena_copy(s->plan->arena, &fused, sizeof fused);
  if (!fused.loops.is_unrolled) step->routine = routine_for(s, kind, step->op, step->fused);
}

static mr_step *add_call(stepper *s, mr_sequence *sequence, const mr_op *op) {
  mr_native_plan *plan = s->plan;
  mr_step *step = add_step(s, sequence, MR_STEP_CALL, op);
  add_site(s, step,
           mr_get_text(op->attributes, "label", mr_get_text(op->attributes, "kernel", "")));
  const mr_attribute *parameters = mr_get(op->attributes, "parameters");
  mr_write_padding(&plan->constants, sizeof(int64_t));
  step->parameters_offset = (int64_t)plan->constants.size;
  if (parameters) mr_write(&plan->constants, parameters->data, parameters->size);
  if (op->region_count)
    attach(s, step, MR_ROUTINE_COMPARATOR, mr_build_comparator(plan->arena, op));
  return step;
}

static void add_group(stepper *s, mr_sequence *sequence, const mr_group *group) {
  mr_native_plan *plan = s->plan;
  mr_step *call = group->call ? add_call(s, sequence, group->call) : NULL;
  mr_fused epilogue;
  if (call && mr_build_epilogue(plan->arena, s->roles, group, plan->vector_bytes, &epilogue)) {
    call->group = group;
    attach(s, call, MR_ROUTINE_EPILOGUE, epilogue);
    return;
  }
  mr_step *step = add_step(s, sequence, MR_STEP_LOOPS, group->root);
  step->group = group;
  attach(s, step, MR_ROUTINE_TASK,
         mr_build_group(plan->arena, s->roles, group, plan->vector_bytes));
}

static void add_view(stepper *s, mr_sequence *sequence, const mr_op *op) {
  mr_step *step = add_step(s, sequence, MR_STEP_VIEW, op);
  if (op->opcode != MR_OP_DYNAMIC_SLICE) return;
  attach(s, step, MR_ROUTINE_TASK, mr_build_slice_offset(s->plan->arena, op));
}

static void fill_sequence(stepper *s, mr_sequence *sequence, const mr_block *block);

static void add_control(stepper *s, mr_sequence *sequence, const mr_op *op) {
  mr_step *step =
      add_step(s, sequence, op->opcode == MR_OP_WHILE ? MR_STEP_WHILE : MR_STEP_CASE, op);
  add_site(s, step, op->name);
  step->sequence_count = op->region_count;
  step->sequences = MR_NEW_ARRAY(s->plan->arena, mr_sequence, op->region_count);
  for (int i = 0; i < op->region_count; i++) {
    step->sequences[i].parent = step;
    fill_sequence(s, &step->sequences[i], op->regions[i]);
  }
  step->end = ++s->position;
}

static void fill_sequence(stepper *s, mr_sequence *sequence, const mr_block *block) {
  sequence->block = block;
  sequence->begin = ++s->position;
  MR_FOR_EACH_OP (op, block) {
    const mr_op_role *role = &s->roles[op->id];
    if (role->group && role->group->root == op) {
      add_group(s, sequence, role->group);
    } else if (role->is_view) {
      add_view(s, sequence, op);
    } else if (op->opcode == MR_OP_KERNEL_CALL && !role->is_delayed) {
      add_call(s, sequence, op);
    } else if (op->opcode == MR_OP_WHILE || op->opcode == MR_OP_CASE) {
      add_control(s, sequence, op);
    }
  }
  sequence->end = ++s->position;
}

void mr_plan_steps(mr_native_plan *plan, const mr_op_role *roles) {
  stepper s = {plan, roles};
  fill_sequence(&s, &plan->body, plan->function->body);
}
