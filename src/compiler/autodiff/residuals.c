#include "compiler/autodiff/residuals.h"

#include "compiler/passes/match.h"

// A longer chain of cheap ops, such as a random generator, costs more than a store and a load.
enum { LONGEST_CHAIN = 12 };

typedef struct standing {
  bool is_needed;
  bool is_at_hand;  // Without keeping anything more.
  int chain;        // How many ops in a row make it again.
} standing;

typedef struct chooser {
  mr_residuals *residuals;
  const mr_block *forward;
  mr_map standings;
} chooser;

static standing *standing_of(chooser *state, mr_value *value) {
  mr_cloner *stand_ins = &state->residuals->stand_ins;
  standing *known = mr_map_get(&state->standings, value);
  if (known) return known;
  known = MR_NEW(stand_ins->scratch, standing);
  known->is_at_hand =
      mr_value_block(value) != state->forward || mr_cloner_lookup(stand_ins, value) != value;
  mr_map_put(stand_ins->scratch, &state->standings, value, known);
  return known;
}

static void note_needs(chooser *state, const mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; i < op->region_count; i++) note_needs(state, op->regions[i]);
    for (int i = 0; i < op->operand_count; i++) {
      if (mr_value_block(op->operands[i]) == state->forward)
        standing_of(state, op->operands[i])->is_needed = true;
    }
  }
}

static bool is_cheap(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_ABS:
    case MR_OP_ADD:
    case MR_OP_AND:
    case MR_OP_CLAMP:
    case MR_OP_COMPARE:
    case MR_OP_COMPLEX:
    case MR_OP_CONSTANT:
    case MR_OP_CONVERT:
    case MR_OP_IMAG:
    case MR_OP_MAXIMUM:
    case MR_OP_MINIMUM:
    case MR_OP_MULTIPLY:
    case MR_OP_NEGATE:
    case MR_OP_NOT:
    case MR_OP_OR:
    case MR_OP_REAL:
    case MR_OP_SELECT:
    case MR_OP_SUBTRACT:
      return true;
    default:
      return mr_opcode_has_trait(op->opcode, MR_INDEX_MAP) &&
             op->opcode != MR_OP_DYNAMIC_UPDATE_SLICE;
  }
}

static void try_repeating(chooser *state, const mr_op *op) {
  if (!is_cheap(op) || standing_of(state, op->results[0])->is_at_hand) return;
  int chain = 0;
  for (int i = 0; i < op->operand_count; i++) {
    const standing *operand = standing_of(state, op->operands[i]);
    if (!operand->is_at_hand) return;
    chain = (int)mr_max(chain, operand->chain);
  }
  chain += !mr_opcode_has_trait(op->opcode, MR_INDEX_MAP);
  if (chain > LONGEST_CHAIN) return;
  standing *result = standing_of(state, op->results[0]);
  result->is_at_hand = true;
  result->chain = chain;
}

// It is better to keep what a cheap op reads, if that is smaller, or the same seen another way.
static void prefer_operands(chooser *state, const mr_op *op) {
  if (!is_cheap(op)) return;
  const standing *result = standing_of(state, op->results[0]);
  if (!result->is_needed || result->is_at_hand) return;
  double added_bytes = 0;
  for (int i = 0; i < op->operand_count; i++) {
    const standing *operand = standing_of(state, op->operands[i]);
    if (operand->is_at_hand || operand->is_needed) continue;
    added_bytes += (double)mr_type_byte_size(op->operands[i]->type);
  }
  double bytes = (double)mr_type_byte_size(op->results[0]->type);
  if (added_bytes > bytes || (added_bytes == bytes && mr_op_is_elementwise(op))) return;
  for (int i = 0; i < op->operand_count; i++) standing_of(state, op->operands[i])->is_needed = true;
}

static void keep_needed(chooser *state, int count, mr_value *const *values) {
  for (int i = 0; i < count; i++) {
    standing *value = standing_of(state, values[i]);
    if (!value->is_needed || value->is_at_hand) continue;
    value->is_at_hand = true;
    MR_PUSH(state->residuals->stand_ins.scratch, &state->residuals->kept, values[i]);
  }
}

void mr_choose_residuals(mr_residuals *residuals, const mr_block *forward,
                         const mr_block *reverse) {
  chooser state = {residuals, forward};
  note_needs(&state, reverse);
  MR_FOR_EACH_OP (op, forward) try_repeating(&state, op);
  MR_FOR_EACH_OP_BACKWARD (op, forward) prefer_operands(&state, op);
  keep_needed(&state, forward->arguments.count, forward->arguments.items);
  MR_FOR_EACH_OP (op, forward) {
    try_repeating(&state, op);
    if (is_cheap(op) && standing_of(&state, op->results[0])->is_at_hand) {
      MR_PUSH(residuals->stand_ins.scratch, &residuals->repeated, op);
    }
    keep_needed(&state, op->result_count, op->results);
  }
}

static void use_stand_ins(const mr_cloner *stand_ins, mr_op *first) {
  for (mr_op *op = first; op; op = op->next) {
    for (int i = 0; i < op->region_count; i++) use_stand_ins(stand_ins, op->regions[i]->first);
    for (int i = 0; i < op->operand_count; i++) {
      mr_op_set_operand(op, i, mr_cloner_lookup(stand_ins, op->operands[i]));
    }
  }
}

void mr_supply_residuals(mr_residuals *residuals, mr_op *first) {
  for (int i = 0; i < residuals->repeated.count; i++) {
    mr_block_insert(first->block, first,
                    mr_clone_op(&residuals->stand_ins, residuals->repeated.items[i]));
  }
  use_stand_ins(&residuals->stand_ins, first);
}
