#include "compiler/codegen/fusion/order.h"

#include "compiler/codegen/fusion/traits.h"

enum { MOST_VISITED_OPS = 64 };

typedef struct orderer {
  int *positions;
  const mr_op *update;
  int visits_left;
} orderer;

static bool is_after_update(const orderer *o, const mr_op *op) {
  return op && op->block == o->update->block && o->positions[op->id] >= o->positions[o->update->id];
}

static bool can_move(orderer *o, const mr_op *op) {
  if (!is_after_update(o, op)) return true;
  bool is_plain = op->opcode == MR_OP_CONSTANT || (mr_is_fusible(op) && !op->region_count);
  if (op == o->update || !is_plain || o->visits_left-- == 0) return false;
  for (int i = 0; i < op->operand_count; i++) {
    if (!can_move(o, op->operands[i]->producer)) return false;
  }
  return true;
}

static void move(orderer *o, mr_op *op) {
  if (!is_after_update(o, op)) return;
  for (int i = 0; i < op->operand_count; i++) move(o, op->operands[i]->producer);
  mr_block_insert(op->block, (mr_op *)o->update, op);
  o->positions[op->id] = o->positions[o->update->id] - 1;
}

static void move_readers(orderer *o, const mr_value *target) {
  MR_FOR_EACH_USE (use, target) {
    o->visits_left = MOST_VISITED_OPS;
    if (is_after_update(o, use->op) && can_move(o, use->op)) move(o, use->op);
  }
}

static void reorder(orderer *o, mr_block *block) {
  for (const mr_op *op = block->first; op; op = op->next) {
    for (int i = 0; i < op->region_count; i++) reorder(o, op->regions[i]);
    o->update = op;
    for (int i = 0; i < mr_update_target_count(op); i++) move_readers(o, op->operands[i]);
  }
}

// Positions go up in twos, which leaves room before each op.
static int number(int *positions, const mr_block *block, int next) {
  MR_FOR_EACH_OP (op, block) {
    positions[op->id] = next;
    next += 2;
    for (int i = 0; i < op->region_count; i++) next = number(positions, op->regions[i], next);
  }
  return next;
}

int *mr_order_ops(mr_arena *arena, const mr_module *module, mr_block *body) {
  orderer o = {MR_NEW_ARRAY(arena, int, module->op_count)};
  number(o.positions, body, 2);
  reorder(&o, body);
  number(o.positions, body, 2);
  return o.positions;
}
