// Moves the work that is the same on each step of a loop to before the loop.
//
// Every invariant op is copied out, but the loop switches to a copy only where loading its result
// beats computing it. The ops that end up unused on either side are swept away.
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"
#include "ir/clone.h"

// A result may be held through the loop if it is this small, or no larger than what it came from.
#define CHEAP_OP_BYTES 1024
// For a costly op, the allowances are wider.
#define COSTLY_OP_BYTES (4 << 20)
#define COSTLY_OP_GROWTH 8

typedef struct hoister {
  const mr_builder *builder;
  const mr_op *loop;
  mr_cloner copies;
  mr_map source_bytes;  // For a value that stays in the loop, the bytes that computing it reads.
} hoister;

static bool is_view(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_BROADCAST_IN_DIM:
    case MR_OP_DYNAMIC_SLICE:
    case MR_OP_IOTA:
    case MR_OP_RESHAPE:
    case MR_OP_REVERSE:
    case MR_OP_SLICE:
    case MR_OP_TRANSPOSE:
      return true;
    default:
      return false;
  }
}

static bool is_cheap(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_ABS:
    case MR_OP_ADD:
    case MR_OP_AND:
    case MR_OP_BITCAST_CONVERT:
    case MR_OP_CLAMP:
    case MR_OP_COMPARE:
    case MR_OP_COMPLEX:
    case MR_OP_CONVERT:
    case MR_OP_MAXIMUM:
    case MR_OP_MINIMUM:
    case MR_OP_MULTIPLY:
    case MR_OP_NEGATE:
    case MR_OP_NOT:
    case MR_OP_OR:
    case MR_OP_SELECT:
    case MR_OP_SUBTRACT:
    case MR_OP_XOR:
      return true;
    default:
      return false;
  }
}

// Whether each value that `op` reads is at hand before the loop, or is made inside `root`.
static bool reads_only_invariants(const hoister *hoister, const mr_op *root, const mr_op *op) {
  for (int i = 0; i < op->operand_count; i++) {
    mr_value *operand = mr_cloner_lookup(&hoister->copies, op->operands[i]);
    if (mr_is_defined_inside(operand, hoister->loop) && !mr_is_defined_inside(operand, root)) {
      return false;
    }
  }
  for (int i = 0; i < op->region_count; i++) {
    MR_FOR_EACH_OP (inner, op->regions[i]) {
      if (!reads_only_invariants(hoister, root, inner)) return false;
    }
  }
  return true;
}

// The loop may run no step, so what is hoisted must be sure to end.
static bool has_loop(const mr_op *op) {
  for (int i = 0; i < op->region_count; i++) {
    MR_FOR_EACH_OP (inner, op->regions[i]) {
      if (has_loop(inner)) return true;
    }
  }
  return op->opcode == MR_OP_WHILE;
}

static double bytes_read(const hoister *hoister, const mr_op *op) {
  double bytes = 0;
  for (int i = 0; i < op->operand_count; i++) {
    const mr_value *operand = op->operands[i];
    const double *known = mr_map_get(&hoister->source_bytes, operand);
    if (mr_match_splat(operand) || mr_match(operand, MR_OP_IOTA)) continue;
    const mr_op *broadcast = mr_match(operand, MR_OP_BROADCAST_IN_DIM);
    double size = (double)mr_type_byte_size((broadcast ? broadcast->operands[0] : operand)->type);
    bytes += known && *known < size ? *known : size;
  }
  return bytes;
}

static bool is_worth_holding(const mr_op *op, double read) {
  if (op->opcode == MR_OP_CONSTANT) return true;
  if (is_view(op)) return false;
  double written = 0;
  for (int i = 0; i < op->result_count; i++) {
    written += (double)mr_type_byte_size(op->results[i]->type);
  }
  if (is_cheap(op)) return written <= CHEAP_OP_BYTES || written <= read;
  return written <= COSTLY_OP_BYTES || written <= read * COSTLY_OP_GROWTH;
}

static void hoist_op(hoister *hoister, mr_op *op) {
  if (!mr_op_is_plain(op) || !mr_op_is_pure(op) || has_loop(op)) return;
  if (!reads_only_invariants(hoister, op, op)) return;
  mr_op *copy = mr_clone_op(&hoister->copies, op);
  mr_block_insert(hoister->builder->block, hoister->builder->before, copy);
  mr_arena *scratch = hoister->copies.scratch;
  double *read = MR_NEW(scratch, double);
  *read = bytes_read(hoister, op);
  if (is_worth_holding(op, *read)) {
    mr_op_replace(op, copy->results);
    return;
  }
  for (int i = 0; i < op->result_count; i++) {
    mr_map_put(scratch, &hoister->source_bytes, op->results[i], read);
  }
}

static mr_status hoist_from_loop(const mr_builder *builder, mr_op *loop) {
  mr_module *module = builder->module;
  hoister hoister = {
      builder, loop, {.target = module, .scratch = mr_arena_create_child(module->arena)}};
  for (int i = 0; i < loop->region_count; i++) {
    MR_FOR_EACH_OP (op, loop->regions[i]) {
      if (op != loop->regions[i]->last) hoist_op(&hoister, op);
    }
  }
  mr_arena_destroy(hoister.copies.scratch);
  return MR_OK;
}

mr_status mr_hoist_invariants(mr_module *module) {
  static const mr_rule rule = {"hoist", MR_OP_WHILE, hoist_from_loop};
  return mr_apply_rules(module, &rule, 1);
}
