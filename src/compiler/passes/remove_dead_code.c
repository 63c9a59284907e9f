// Removes the ops, loop carries and branch results that no result or side effect depends on.
// It marks what is live, so a carry that only feeds itself goes too.
#include "compiler/passes/match.h"
#include "compiler/passes/transforms.h"

typedef struct marker {
  mr_module *module;
  mr_arena *scratch;
  bool *is_live_op;
  bool *is_live_value;
  MR_LIST(const mr_value *) pending;
} marker;

// Whether each result lives or dies by itself. A sharding has an entry for each, so it ties them.
static bool is_separable(const mr_op *op) {
  return (op->opcode == MR_OP_WHILE || op->opcode == MR_OP_CASE) && !mr_op_is_pinned(op);
}

static void mark_value(marker *marker, const mr_value *value) {
  if (marker->is_live_value[value->id]) return;
  marker->is_live_value[value->id] = true;
  MR_PUSH(marker->scratch, &marker->pending, value);
}

static void mark_op(marker *marker, const mr_op *op) {
  if (!op || marker->is_live_op[op->id]) return;
  marker->is_live_op[op->id] = true;
  if (is_separable(op)) {
    const mr_op *decider = op->opcode == MR_OP_WHILE ? op->regions[0]->last : op;
    mark_value(marker, decider->operands[0]);
    return;
  }
  for (int i = 0; i < op->operand_count; i++) mark_value(marker, op->operands[i]);
  for (int i = 0; i < op->region_count; i++) mark_op(marker, op->regions[i]->last);
}

static void mark_sources(marker *marker, const mr_value *value) {
  const mr_op *op = value->producer ? value->producer : value->block->parent;
  mark_op(marker, op);
  if (!op || !is_separable(op)) return;
  int index = value->index;
  mark_value(marker, op->results[index]);
  bool is_loop = op->opcode == MR_OP_WHILE;
  if (is_loop) mark_value(marker, op->operands[index]);
  for (int i = is_loop; i < op->region_count; i++) {
    mark_value(marker, op->regions[i]->last->operands[index]);
  }
}

static void mark_side_effects(marker *marker, const mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    if (!mr_op_has_side_effect(op)) continue;
    mark_op(marker, op);
    for (int i = 0; i < op->region_count; i++) mark_side_effects(marker, op->regions[i]);
  }
}

// Keeps the entries of `values` whose result of `op` is live, and returns their number.
static int keep_live(const marker *marker, const mr_op *op, mr_value *const *values,
                     mr_value **out_kept) {
  int count = 0;
  for (int i = 0; i < op->result_count; i++) {
    if (marker->is_live_value[op->results[i]->id]) out_kept[count++] = values[i];
  }
  return count;
}

static int keep_live_definitions(const marker *marker, const mr_op *op, mr_value **values) {
  int count = keep_live(marker, op, values, values);
  for (int i = 0; i < count; i++) values[i]->index = i;
  return count;
}

static void drop_dead_results(marker *marker, mr_op *op) {
  mr_value **kept = MR_NEW_ARRAY(marker->scratch, mr_value *, op->result_count);
  int count = keep_live(marker, op, op->results, kept);
  if (count == op->result_count) return;
  bool is_loop = op->opcode == MR_OP_WHILE;
  for (int i = is_loop; i < op->region_count; i++) {
    mr_op *terminator = op->regions[i]->last;
    keep_live(marker, op, terminator->operands, kept);
    mr_op_set_operands(marker->module, terminator, count, kept);
  }
  if (is_loop) {
    keep_live(marker, op, op->operands, kept);
    mr_op_set_operands(marker->module, op, count, kept);
    for (int i = 0; i < op->region_count; i++) {
      mr_block *region = op->regions[i];
      region->arguments.count = keep_live_definitions(marker, op, region->arguments.items);
    }
  }
  op->result_count = keep_live_definitions(marker, op, op->results);
}

static void sweep(marker *marker, mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    if (op != block->last && !marker->is_live_op[op->id]) {
      mr_op_erase(op);
      continue;
    }
    if (is_separable(op)) drop_dead_results(marker, op);
    for (int i = 0; i < op->region_count; i++) sweep(marker, op->regions[i]);
  }
}

mr_status mr_remove_dead_code(mr_module *module) {
  mr_arena *scratch = mr_arena_create_child(module->arena);
  marker marker = {module, scratch, MR_NEW_ARRAY(scratch, bool, module->op_count),
                   MR_NEW_ARRAY(scratch, bool, module->value_count)};
  for (int i = 0; i < module->functions.count; i++) {
    mr_block *body = module->functions.items[i]->body;
    mark_op(&marker, body->last);
    mark_side_effects(&marker, body);
    while (marker.pending.count) {
      mark_sources(&marker, marker.pending.items[--marker.pending.count]);
    }
    sweep(&marker, body);
  }
  mr_arena_destroy(scratch);
  return MR_OK;
}
