#include "compiler/codegen/plan/routines.h"

#include "backends/cpu/native_program.h"

enum { LARGEST_ROUTINE = 2500, CALL_SIZE = 6 };

static double sequence_size(const mr_sequence *sequence);

static double step_size(const mr_step *step) {
  if (step->kind == MR_STEP_SEGMENT || step->frame || step->band_count) return CALL_SIZE;
  if (step->kind == MR_STEP_LOOPS && !step->routine) return step->fused->loops.size;
  double size =
      CALL_SIZE + 2.0 * (step->op->operand_count + (step->fused ? step->fused->buffers.count : 0));
  for (int i = 0; i < step->sequence_count; i++) size += sequence_size(&step->sequences[i]);
  return size;
}

static double sequence_size(const mr_sequence *sequence) {
  double size = 0;
  for (int i = 0; i < sequence->steps.count; i++) size += step_size(sequence->steps.items[i]);
  return size;
}

static mr_routine *add_routine(mr_native_plan *plan, const char *name,
                               const mr_sequence *sequence) {
  mr_routine *routine = MR_NEW(plan->arena, mr_routine);
  *routine = (mr_routine){MR_ROUTINE_SEQUENCE, name, sequence, .size = sequence_size(sequence)};
  MR_PUSH(plan->arena, &plan->routines, routine);
  return routine;
}

static mr_step *make_segment(mr_native_plan *plan, mr_step *const *steps, int count) {
  mr_sequence *sequence = MR_NEW(plan->arena, mr_sequence);
  for (int i = 0; i < count; i++) MR_PUSH(plan->arena, &sequence->steps, steps[i]);
  const char *name = mr_arena_format(plan->arena, "segment.%d", plan->routines.count);
  mr_step *segment = MR_NEW(plan->arena, mr_step);
  *segment = (mr_step){MR_STEP_SEGMENT, .routine = add_routine(plan, name, sequence),
                       .sequences = sequence, .sequence_count = 1};
  return segment;
}

// Leaves the sequence at no more than `allowed`, or as a short list of segments.
static void outline(mr_native_plan *plan, mr_sequence *sequence, double allowed) {
  mr_step **steps = sequence->steps.items;
  for (int i = 0; i < sequence->steps.count; i++) {
    if (step_size(steps[i]) <= LARGEST_ROUTINE) continue;
    for (int j = 0; j < steps[i]->sequence_count; j++) {
      outline(plan, &steps[i]->sequences[j], (double)LARGEST_ROUTINE / steps[i]->sequence_count);
    }
  }
  if (sequence_size(sequence) <= allowed) return;
  int count = 0;
  for (int begin = 0, end = 0; begin < sequence->steps.count; begin = end) {
    double size = step_size(steps[end++]);
    while (end < sequence->steps.count && (size += step_size(steps[end])) <= LARGEST_ROUTINE) end++;
    steps[count++] = make_segment(plan, steps + begin, end - begin);
  }
  sequence->steps.count = count;
}

static void outline_tile_loops(mr_native_plan *plan, const mr_sequence *sequence) {
  for (int i = 0; i < sequence->steps.count; i++) {
    mr_step *step = sequence->steps.items[i];
    for (int j = 0; j < step->sequence_count; j++) outline_tile_loops(plan, &step->sequences[j]);
    if (!step->frame) continue;
    outline(plan, &step->sequences[1], LARGEST_ROUTINE);
    const char *name = mr_arena_format(plan->arena, "tile.%d", plan->routines.count);
    step->routine = add_routine(plan, name, &step->sequences[1]);
  }
}

static void define(mr_native_plan *plan, const mr_value *value, const mr_routine *routine,
                   bool in_registers) {
  mr_stored_of(plan, value)->routine = routine;
  mr_stored_of(plan, value)->is_in_memory |= !in_registers;
}

static void use(mr_native_plan *plan, const mr_value *value, const mr_routine *routine,
                bool from_registers) {
  mr_stored *stored = mr_stored_of(plan, value);
  stored->is_in_memory |= !from_registers || stored->routine != routine;
}

static void find_memory_uses(mr_native_plan *plan, const mr_sequence *sequence,
                             const mr_routine *routine) {
  const mr_block *block = sequence->block;
  for (int i = 0; block && i < block->arguments.count; i++) {
    const mr_value *argument = block->arguments.items[i];
    define(plan, argument, routine, sequence->parent && mr_passes_in_registers(plan, argument));
  }
  for (int i = 0; i < sequence->steps.count; i++) {
    const mr_step *step = sequence->steps.items[i];
    bool is_unrolled = step->kind == MR_STEP_LOOPS && !step->routine;
    bool is_control = step->kind == MR_STEP_WHILE || step->kind == MR_STEP_CASE;
    mr_value_list reads = mr_step_reads(plan->arena, step);
    for (int j = 0; j < reads.count; j++) {
      use(plan, reads.items[j], routine,
          is_unrolled || is_control || (step->kind == MR_STEP_VIEW && j > 0));
    }
    for (int j = 0; j < step->sequence_count; j++) {
      find_memory_uses(plan, &step->sequences[j], step->routine ? step->routine : routine);
    }
    mr_value_list results = mr_step_results(plan->arena, step);
    for (int j = 0; j < results.count; j++) {
      bool in_registers = is_control ? mr_passes_in_registers(plan, results.items[j])
                                     : is_unrolled && step->fused->is_map;
      define(plan, results.items[j], routine, in_registers);
    }
  }
  for (int i = 0; block && i < block->last->operand_count; i++)
    use(plan, block->last->operands[i], routine, true);
}

void mr_plan_routines(mr_native_plan *plan) {
  outline_tile_loops(plan, &plan->body);
  outline(plan, &plan->body, LARGEST_ROUTINE);
  find_memory_uses(plan, &plan->body, add_routine(plan, MR_NATIVE_ENTRY_SYMBOL, &plan->body));
}
