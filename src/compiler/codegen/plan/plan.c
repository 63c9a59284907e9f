#include "compiler/codegen/plan/plan.h"

bool mr_passes_in_registers(const mr_native_plan *plan, const mr_value *value) {
  enum { MOST_REGISTERS = 18 };
  if (!mr_byte_size(value) || !mr_is_small(value)) return false;
  mr_element_type type = value->type->element;
  int64_t row_length = mr_row_length(value);
  int lanes = mr_row_lanes(row_length, mr_storage_type(type), plan->vector_bytes);
  int64_t registers = mr_element_count(value) / row_length * mr_divide_up(row_length, lanes);
  return registers * mr_part_count(type) <= MOST_REGISTERS;
}

const mr_value *mr_step_target(const mr_step *step, int result) {
  if (step->kind == MR_STEP_LOOPS) {
    return step->group->update ? step->group->update->operands[result] : NULL;
  }
  if (step->kind != MR_STEP_CALL) return NULL;
  int64_t operand = mr_integers_at(mr_get_integers(step->op->attributes, "aliases"), result, -1);
  return operand >= 0 ? step->op->operands[operand] : NULL;
}

mr_value_list mr_step_results(mr_arena *arena, const mr_step *step) {
  mr_value_list results = {0};
  bool has_own_results = step->kind != MR_STEP_LOOPS && step->kind != MR_STEP_SEGMENT;
  for (int i = 0; has_own_results && i < step->op->result_count; i++)
    MR_PUSH(arena, &results, step->op->results[i]);
  for (int i = 0; step->fused && i < step->fused->output_count; i++) {
    MR_PUSH(arena, &results, step->fused->buffers.items[i]);
  }
  return results;
}

mr_value_list mr_step_reads(mr_arena *arena, const mr_step *step) {
  mr_value_list reads = {0};
  if (step->kind == MR_STEP_SEGMENT) return reads;
  const mr_op *op = step->kind == MR_STEP_LOOPS ? step->group->update : step->op;
  int count = op ? op->operand_count : 0;
  // Other operands are read, if at all, by the fused code.
  if (op && (step->kind == MR_STEP_LOOPS || step->kind == MR_STEP_VIEW)) count = op->result_count;
  for (int i = 0; i < count; i++) MR_PUSH(arena, &reads, op->operands[i]);
  for (int i = step->fused ? step->fused->output_count : 0;
       step->fused && i < step->fused->buffers.count; i++) {
    MR_PUSH(arena, &reads, step->fused->buffers.items[i]);
  }
  return reads;
}
