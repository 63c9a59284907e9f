#include "compiler/autodiff/activity.h"

#include "compiler/autodiff/surrogate_op.h"
#include "compiler/passes/match.h"
#include "compiler/spmd/propagation/prepare.h"
#include "compiler/spmd/propagation/stated.h"

// A value that varies with the sources.
typedef struct node {
  const mr_value *value;
  MR_LIST(struct node *) inputs;
  bool is_active;
} node;

typedef struct analysis {
  mr_arena *arena;
  mr_active_set *set;
  MR_LIST(node *) pending;
} analysis;

bool mr_is_inexact(const mr_type *type) {
  return type->kind == MR_TYPE_TENSOR && mr_is_float(mr_real_type(type->element));
}

static void reach(analysis *state, node *input, const mr_value *value) {
  if (!mr_is_inexact(value->type) || mr_integers_contain(mr_shape(value), 0)) return;
  node *reached = mr_map_get(&state->set->nodes, value);
  if (!reached) {
    reached = MR_NEW(state->arena, node);
    reached->value = value;
    mr_map_put(state->arena, &state->set->nodes, value, reached);
    MR_PUSH(state->arena, &state->pending, reached);
  }
  if (input) MR_PUSH(state->arena, &reached->inputs, input);
}

// Whether the results stay the same under a small change of this operand, almost everywhere.
static bool is_flat(const mr_op *op, int operand) {
  switch (op->opcode) {
    case MR_OP_BITCAST_CONVERT:
    case MR_OP_CEIL:
    case MR_OP_FLOOR:
    case MR_OP_ROUND_NEAREST_AFZ:
    case MR_OP_ROUND_NEAREST_EVEN:
      return true;
    case MR_OP_SIGN:
      return !mr_is_complex(op->results[0]->type->element);
    case MR_OP_NEXT_AFTER:
      return operand == 1;
    case MR_OP_SELECT_AND_SCATTER:
      return operand == 0;
    default:
      return mr_is_surrogate(op) && operand >= mr_surrogate_source_count(op);
  }
}

// Whether each result comes from the operand of its position alone.
static bool is_parallel(const mr_op *op) {
  bool may_be = op->opcode == MR_OP_SORT || mr_op_is_annotation(op) ||
                mr_opcode_has_trait(op->opcode, MR_COLLECTIVE);
  return may_be && op->operand_count == op->result_count;
}

static void follow_use(analysis *state, node *input, const mr_use *use) {
  const mr_op *op = use->op;
  int position = use->operand;
  bool is_returned = op == op->block->last && op->result_count == 0 && op->block->parent;
  if (is_returned) op = op->block->parent;
  bool is_manual = mr_op_is_named(op, MR_MANUAL_COMPUTATION) && op->region_count == 1;
  if (op->opcode == MR_OP_WHILE) {
    reach(state, input, op->regions[1]->arguments.items[position]);
    reach(state, input, op->results[position]);
  } else if (is_manual && !is_returned && position < op->regions[0]->arguments.count) {
    reach(state, input, op->regions[0]->arguments.items[position]);
  } else if (is_returned ? is_manual || op->opcode == MR_OP_CASE : is_parallel(op)) {
    if (position < op->result_count) reach(state, input, op->results[position]);
  } else if (is_returned || !is_flat(op, position)) {
    for (int i = 0; i < op->result_count; i++) reach(state, input, op->results[i]);
  }
}

static void activate(analysis *state, node *varied) {
  if (!varied || varied->is_active) return;
  varied->is_active = true;
  MR_PUSH(state->arena, &state->pending, varied);
}

const mr_active_set *mr_find_active(mr_arena *arena, mr_values sources, mr_values sinks) {
  analysis state = {arena, MR_NEW(arena, mr_active_set)};
  for (int i = 0; i < sources.count; i++) reach(&state, NULL, sources.items[i]);
  while (state.pending.count) {
    node *varied = state.pending.items[--state.pending.count];
    MR_FOR_EACH_USE (use, varied->value) follow_use(&state, varied, use);
  }
  for (int i = 0; i < sinks.count; i++) {
    activate(&state, mr_map_get(&state.set->nodes, sinks.items[i]));
  }
  while (state.pending.count) {
    const node *active = state.pending.items[--state.pending.count];
    for (int i = 0; i < active->inputs.count; i++) activate(&state, active->inputs.items[i]);
  }
  return state.set;
}

bool mr_is_active(const mr_active_set *set, const mr_value *value) {
  const node *varied = mr_map_get(&set->nodes, value);
  return varied && varied->is_active;
}

bool mr_has_active_result(const mr_active_set *set, const mr_op *op) {
  for (int i = 0; i < op->result_count; i++) {
    if (mr_is_active(set, op->results[i])) return true;
  }
  return false;
}

typedef struct capture_search {
  mr_arena *arena;
  const mr_active_set *set;
  const mr_op *root;
  mr_map seen;
  mr_values found;
} capture_search;

static void find_captures(capture_search *search, const mr_op *owner) {
  for (int region = 0; region < owner->region_count; region++) {
    MR_FOR_EACH_OP (op, owner->regions[region]) {
      find_captures(search, op);
      for (int i = 0; i < op->operand_count; i++) {
        mr_value *value = op->operands[i];
        if (!mr_is_active(search->set, value) || mr_map_get(&search->seen, value)) continue;
        if (mr_is_defined_inside(value, search->root)) continue;
        mr_map_put(search->arena, &search->seen, value, value);
        MR_PUSH(search->arena, &search->found, value);
      }
    }
  }
}

mr_values mr_active_captures(mr_arena *arena, const mr_active_set *set, const mr_op *op) {
  capture_search search = {arena, set, op};
  find_captures(&search, op);
  return search.found;
}
