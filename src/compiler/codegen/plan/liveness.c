#include "compiler/codegen/plan/liveness.h"

static void define(mr_native_plan *plan, const mr_value *value, const mr_sequence *sequence) {
  mr_stored_of(plan, value)->root = value;
  mr_stored_of(plan, value)->sequence = sequence;
}

static void add_use(mr_native_plan *plan, const mr_value *value, const mr_sequence *sequence,
                    int position) {
  // Constants and tokens have no step that defines them.
  if (!mr_stored_of(plan, value)->root) define(plan, value, &plan->body);
  const mr_stored *used = mr_stored_of(plan, value);
  mr_stored *root = mr_stored_of(plan, used->root);
  for (const mr_sequence *inner = sequence; inner != root->sequence; inner = inner->parent->owner) {
    if (inner->parent->kind == MR_STEP_WHILE) position = inner->parent->end;
  }
  mr_stored_use use = {sequence, position};
  MR_PUSH(plan->arena, &root->uses, use);
  // A view whose start is only known at run time has an address to keep as well.
  const mr_op *op = value->producer;
  for (; used != root; op = op->operands[0]->producer) {
    if (op->opcode == MR_OP_DYNAMIC_SLICE)
      MR_PUSH(plan->arena, &mr_stored_of(plan, op->results[0])->uses, use);
    used = mr_stored_of(plan, op->operands[0]);
  }
}

static void visit_sequence(mr_native_plan *plan, mr_arena *scratch, const mr_sequence *sequence) {
  const mr_block *block = sequence->block;
  for (int i = 0; i < block->arguments.count; i++)
    define(plan, block->arguments.items[i], sequence);
  for (int i = 0; i < sequence->steps.count; i++) {
    const mr_step *step = sequence->steps.items[i];
    mr_value_list results = mr_step_results(scratch, step);
    for (int j = 0; j < results.count; j++) define(plan, results.items[j], sequence);
    mr_value_list reads = mr_step_reads(scratch, step);
    for (int j = 0; j < reads.count; j++) add_use(plan, reads.items[j], sequence, step->begin);
    if (step->kind == MR_STEP_VIEW)
      mr_stored_of(plan, results.items[0])->root = mr_stored_of(plan, reads.items[0])->root;
    for (int j = 0; j < step->sequence_count; j++)
      visit_sequence(plan, scratch, &step->sequences[j]);
  }
  for (int i = 0; i < block->last->operand_count; i++)
    add_use(plan, block->last->operands[i], sequence, sequence->end);
}

void mr_find_uses(mr_native_plan *plan) {
  mr_arena *scratch = mr_arena_create_child(plan->arena);
  visit_sequence(plan, scratch, &plan->body);
  mr_arena_destroy(scratch);
}

int mr_last_use(const mr_stored *root) {
  int last = 0;
  for (int i = 0; i < root->uses.count; i++) last = (int)mr_max(last, root->uses.items[i].position);
  return last;
}

// Whether `other` lies in another branch of a case that `step` is in.
static bool excludes(const mr_step *step, const mr_sequence *other) {
  for (const mr_sequence *own = step->owner; own->parent; own = own->parent->owner) {
    const mr_step *control = own->parent;
    if (other->begin < control->begin || other->end > control->end) continue;
    return control->kind == MR_STEP_CASE && (other->begin > own->end || other->end < own->begin);
  }
  return false;
}

// If a loop comes back to a use in another branch, it also comes back to the step's own use.
bool mr_is_needed_after(const mr_stored *root, const mr_step *step) {
  for (int i = root->uses.count - 1; i >= 0; i--) {
    const mr_stored_use *use = &root->uses.items[i];
    if (use->position > step->begin && !excludes(step, use->sequence)) return true;
  }
  return false;
}
