// Unrolls short loops in full, where the steps can then fold or fuse into one another.
#include "compiler/passes/counters.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

#define MAX_TRIP_COUNT 16
#define MAX_UNROLLED_OPS 1000
// Rounds of integer mixing, as in counter-based generators, are one expression once unrolled.
#define MAX_UNROLLED_MIXING_OPS 1024
// Tensors up to this size live in registers.
#define SMALL_ELEMENTS 64

typedef struct census {
  int64_t op_count;
  bool has_large_op;  // Other than elementwise on integers.
  bool has_loop;
  bool has_shift;
} census;

static bool is_small(const mr_op *op) {
  for (int i = 0; i < op->operand_count; i++) {
    if (mr_element_count(op->operands[i]) > SMALL_ELEMENTS) return false;
  }
  for (int i = 0; i < op->result_count; i++) {
    if (mr_element_count(op->results[i]) > SMALL_ELEMENTS) return false;
  }
  return true;
}

static bool mixes_integers(const mr_op *op) {
  bool is_pointwise = mr_op_is_elementwise(op) || op->opcode == MR_OP_BROADCAST_IN_DIM;
  return is_pointwise && mr_is_integer(op->results[0]->type->element);
}

static void take_census(const mr_block *block, census *census) {
  for (const mr_op *op = block->first; op != block->last; op = op->next) {
    if (op->opcode == MR_OP_CONSTANT) continue;
    census->op_count++;
    census->has_loop |= op->opcode == MR_OP_WHILE;
    census->has_large_op |= !mr_op_is_plain(op) || !(is_small(op) || mixes_integers(op));
    census->has_shift |= op->opcode == MR_OP_SHIFT_RIGHT_LOGICAL;
    for (int i = 0; i < op->region_count; i++) take_census(op->regions[i], census);
  }
}

static bool is_worth_unrolling(const mr_op *loop, int64_t trip_count) {
  if (trip_count <= 1) return trip_count >= 0;
  if (trip_count > MAX_TRIP_COUNT) return false;
  census census = {0};
  take_census(loop->regions[1], &census);
  if (census.has_loop || census.has_large_op) return false;
  int64_t limit = census.has_shift ? MAX_UNROLLED_MIXING_OPS : MAX_UNROLLED_OPS;
  return census.op_count * trip_count <= limit;
}

static mr_status unroll(const mr_builder *builder, mr_op *loop) {
  if (!mr_op_is_plain(loop)) return MR_OK;
  int64_t trip_count = mr_trip_count(loop);
  if (!is_worth_unrolling(loop, trip_count)) return MR_OK;
  MR_FOR_EACH_OP (op, loop->regions[0]) {
    if (!mr_op_is_pure(op)) return MR_OK;
  }
  mr_value **carries = MR_NEW_ARRAY(builder->module->arena, mr_value *, loop->operand_count);
  for (int i = 0; i < loop->operand_count; i++) carries[i] = loop->operands[i];
  for (int64_t step = 0; step < trip_count; step++) {
    mr_build_inlined(builder, loop->regions[1], carries, carries);
  }
  mr_op_replace(loop, carries);
  return MR_OK;
}

mr_status mr_unroll_loops(mr_module *module) {
  static const mr_rule rule = {"unroll", MR_OP_WHILE, unroll};
  return mr_apply_rules(module, &rule, 1);
}
