// Evaluates ops on constants at compile time, where that is quick and makes no large new data.
#include <string.h>

#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/simplify.h"
#include "eval/eval.h"

// Results up to this size are always worth having as data. A larger one is only if it was made
// from as much data, since an iota or a broadcast costs less to compute than to load.
#define SMALL_ELEMENTS 64
// In elements read and written. Work up to this is not charged to the budget.
#define FREE_WORK 512
#define MAX_WORK (1 << 19)

// Gives NULL unless every element of the result is the same element of a splat.
static const mr_attribute *repeated_splat(const mr_op *op) {
  int data_operand_count = 1;
  switch (op->opcode) {
    case MR_OP_BROADCAST_IN_DIM:
    case MR_OP_DYNAMIC_SLICE:
    case MR_OP_GATHER:
    case MR_OP_RESHAPE:
    case MR_OP_REVERSE:
    case MR_OP_SLICE:
    case MR_OP_TRANSPOSE:
      break;
    case MR_OP_DYNAMIC_UPDATE_SLICE:
    case MR_OP_PAD:
      data_operand_count = 2;
      break;
    case MR_OP_CONCATENATE:
      data_operand_count = op->operand_count;
      break;
    default:
      return NULL;
  }
  const mr_attribute *first = mr_match_splat(op->operands[0]);
  for (int i = 1; first && i < data_operand_count; i++) {
    const mr_attribute *other = mr_match_splat(op->operands[i]);
    if (!other || memcmp(first->data, other->data, first->size) != 0) return NULL;
  }
  return first;
}

static bool has_closed_elementwise_regions(const mr_op *op) {
  for (int i = 0; i < op->region_count; i++) {
    if (!mr_region_is_elementwise(op->regions[i])) return false;
    MR_FOR_EACH_OP (inner, op->regions[i]) {
      for (int j = 0; j < inner->operand_count; j++) {
        if (mr_value_block(inner->operands[j]) != op->regions[i]) return false;
      }
    }
  }
  return true;
}

// Steps for each element of the result, or 0 for an op that is never folded.
static double steps_per_element(const mr_op *op) {
  enum { SORT_STEPS = 16 };
  switch (op->opcode) {
    case MR_OP_BITCAST_CONVERT:
    case MR_OP_REDUCE:
    case MR_OP_SCATTER:
      return 1;
    case MR_OP_SORT:
      return SORT_STEPS;
    case MR_OP_DOT_GENERAL: {
      if (mr_get(op->attributes, "algorithm")) return 0;
      mr_axes sizes =
          mr_axes_select(mr_shape(op->operands[0]), mr_op_dot_axes(op).left_contracting);
      return (double)mr_integers_product(mr_axes_list(&sizes));
    }
    default:
      return mr_op_is_elementwise(op) || mr_opcode_has_trait(op->opcode, MR_INDEX_MAP);
  }
}

// Gives a negative number for an op that should stay.
static double folding_work(const mr_op *op) {
  double read = 0;
  double data = 0;
  for (int i = 0; i < op->operand_count; i++) {
    const mr_attribute *dense = mr_match_constant(op->operands[i]);
    if (!dense) return -1;
    read += (double)mr_element_count(op->operands[i]);
    if (!dense->is_splat) data += (double)mr_element_count(op->operands[i]);
  }
  double steps = steps_per_element(op);
  double written = 0;
  for (int i = 0; i < op->result_count; i++) written += (double)mr_element_count(op->results[i]);
  if (steps == 0 || written == 0 || (written > SMALL_ELEMENTS && written > data)) return -1;
  if (op->opcode == MR_OP_SLICE || op->opcode == MR_OP_DYNAMIC_SLICE) read = 0;
  return has_closed_elementwise_regions(op) ? read + written * steps : -1;
}

static mr_status evaluate(const mr_builder *builder, mr_op *op, mr_arena *scratch) {
  const mr_attribute **operands = MR_NEW_ARRAY(scratch, const mr_attribute *, op->operand_count);
  const mr_attribute **results = MR_NEW_ARRAY(scratch, const mr_attribute *, op->result_count);
  for (int i = 0; i < op->operand_count; i++) operands[i] = mr_value_constant(op->operands[i]);
  MR_TRY(mr_evaluate_op(scratch, builder->module, op, operands, results));
  mr_arena *arena = builder->module->arena;
  mr_value **constants = MR_NEW_ARRAY(scratch, mr_value *, op->result_count);
  for (int i = 0; i < op->result_count; i++) {
    const mr_type *type = op->results[i]->type;
    const void *data = mr_arena_copy(arena, results[i]->data, results[i]->size);
    constants[i] =
        mr_build_constant(builder, results[i]->is_splat ? mr_splat_attribute(arena, type, data)
                                                        : mr_dense_attribute(arena, type, data));
  }
  mr_op_replace(op, constants);
  return MR_OK;
}

mr_status mr_fold_constants(const mr_builder *builder, mr_op *op, int64_t *budget) {
  mr_arena *arena = builder->module->arena;
  const mr_attribute *splat = repeated_splat(op);
  if (splat) {
    splat = mr_splat_attribute(arena, op->results[0]->type, splat->data);
    return mr_replace_with(op, mr_build_constant(builder, splat));
  }
  if (op->opcode == MR_OP_RESHAPE && mr_match_constant(op->operands[0])) {
    mr_attribute *dense = mr_arena_copy(arena, mr_value_constant(op->operands[0]), sizeof *dense);
    dense->type = op->results[0]->type;
    return mr_replace_with(op, mr_build_constant(builder, dense));
  }
  double work = folding_work(op);
  if (work < 0) return MR_OK;
  if (work > FREE_WORK) {
    if (work > (double)mr_min(*budget, MAX_WORK)) return MR_OK;
    *budget -= (int64_t)work;
  }
  mr_arena *scratch = mr_arena_create_child(arena);
  mr_status status = evaluate(builder, op, scratch);
  mr_arena_destroy(scratch);
  if (mr_status_get_code(status) != MR_UNIMPLEMENTED) return status;
  mr_status_destroy(status);
  return MR_OK;
}
