// Ops are visited last to first, so that all the accesses to a value are known when its turn comes.
// A value is stored if something needs it in memory, or if that is cheaper than computing it at
// every access; otherwise its accesses pass on to its operands.
#include "compiler/codegen/fusion/fusion.h"

#include <limits.h>

#include "compiler/codegen/fusion/access.h"
#include "compiler/codegen/fusion/masks.h"
#include "compiler/codegen/fusion/order.h"
#include "compiler/scalar/scalar.h"

enum {
  LARGEST_GROUP_COST = 1200,  // Bounds the size of a loop's body, and the depth of recursion.
  MOST_OUTPUTS = 8,
  MOST_FUSED_PIECES = 6,  // Of a large concatenation, each of which gets a copy of the loops.
  DEEPEST_REDUCTION = 2,
  CHEAP_COST = 6,  // About the cost of storing a value and loading it twice.
  CACHED_BYTES = 1 << 21,
  HEAVY_WORK = 20000,  // Worth sharing among threads.
  ENOUGH_ROWS = 8,
};

typedef struct value_state {
  MR_LIST(mr_access) accesses;
  int first_stored_use;  // The position of the first op that needs it in memory, or 0.
  int overwritten_at;    // The position of the update that overwrites its memory, or 0.
  double cost;           // Of one element, with the operands that are likely to be fused.
} value_state;

typedef struct fuser {
  mr_arena *arena;
  mr_op_role *roles;
  const int *positions;
  value_state *values;
} fuser;

static value_state *state_of(const fuser *f, const mr_value *value) {
  return &f->values[value->id];
}

static int earlier(int position, int other) {
  return position && (!other || position < other) ? position : other;
}

static int own_cost(const mr_op *op) {
  if (mr_is_free(op)) return 0;
  if (mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE)) return mr_scalar_cost(op);
  switch (op->opcode) {
    case MR_OP_TRANSPOSE:
      return 8;
    case MR_OP_GATHER:
      return mr_integers_product(mr_get_integers(op->attributes, "slice_sizes")) < 8 ? 12 : 2;
    case MR_OP_CONCATENATE:
      return mr_is_small(op->results[0]) ? op->operand_count : 1;
    default:
      return 1;
  }
}

static double operand_cost(const fuser *f, const mr_op *op, const mr_value *operand) {
  if (mr_element_count(operand) == 1 && mr_element_count(op->results[0]) > 1) return 0;
  double cost = state_of(f, operand)->cost;
  bool is_likely_fused = mr_value_has_one_use(operand) || cost <= CHEAP_COST;
  if (op->opcode == MR_OP_BROADCAST_IN_DIM && !mr_keeps_layout(op)) return 0.5;
  return is_likely_fused ? cost : 1;
}

static double estimate_cost(const fuser *f, const mr_op *op) {
  if (!mr_is_fusible(op)) return 1;
  double cost = 0;
  for (int i = 0; i < op->operand_count; i++) {
    double added = operand_cost(f, op, op->operands[i]);
    cost += op->opcode == MR_OP_CONCATENATE ? added / op->operand_count : added;
  }
  cost += own_cost(op);
  return mr_is_reduction(op) ? cost * (double)mr_reduction_length(op) : cost;
}

static void mark_overwritten(fuser *f, const mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; i < op->region_count; i++) mark_overwritten(f, op->regions[i]);
    for (int i = 0; i < mr_update_target_count(op); i++) {
      // Only the last of several updates can work in place.
      state_of(f, op->operands[i])->overwritten_at = f->positions[op->id];
    }
  }
}

static bool passes_operand_on(const mr_op *op) {
  return mr_is_free(op) && op->operand_count && op->opcode != MR_OP_SLICE;
}

static void estimate_costs(fuser *f, const mr_block *block) {
  for (int i = 0; i < block->arguments.count; i++) state_of(f, block->arguments.items[i])->cost = 1;
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; mr_op_is_control_flow(op) && i < op->region_count; i++)
      estimate_costs(f, op->regions[i]);
    for (int i = 0; i < op->result_count; i++)
      state_of(f, op->results[i])->cost = estimate_cost(f, op);
    if (!passes_operand_on(op)) continue;
    value_state *result = state_of(f, op->results[0]);
    result->overwritten_at =
        earlier(result->overwritten_at, state_of(f, op->operands[0])->overwritten_at);
  }
}

static void add_access(fuser *f, const mr_value *value, mr_access access) {
  enum { SEARCHED = 32 };  // Accesses of one group arrive close together.
  value_state *state = state_of(f, value);
  for (int i = state->accesses.count - 1; i >= 0 && i >= state->accesses.count - SEARCHED; i--) {
    const mr_access *known = &state->accesses.items[i];
    if (known->group == access.group && known->path == access.path) return;
  }
  MR_PUSH(f->arena, &state->accesses, access);
}

static void require_stored(fuser *f, const mr_value *value, const mr_op *user) {
  value_state *state = state_of(f, value);
  state->first_stored_use = earlier(state->first_stored_use, f->positions[user->id]);
}

// A region on scalars reads the outer values that it uses from memory.
static void store_captures(fuser *f, const mr_op *op) {
  for (int region = 0; region < op->region_count; region++) {
    MR_FOR_EACH_OP (inner, op->regions[region]) {
      for (int i = 0; i < inner->operand_count; i++) {
        const mr_value *operand = inner->operands[i];
        bool is_outer = mr_value_block(operand) != op->regions[region];
        if (is_outer && !mr_value_constant(operand)) require_stored(f, operand, op);
      }
    }
  }
}

static void pass_access(fuser *f, const mr_op *op, mr_access access) {
  access.group->cost += own_cost(op) + 1;
  for (int i = 0; i < op->operand_count; i++)
    add_access(f, op->operands[i], mr_access_through(op, i, access));
}

static mr_group *create_group(fuser *f, mr_op *root, int64_t iterations) {
  mr_group *group = MR_NEW(f->arena, mr_group);
  *group = (mr_group){.root = root, .position = f->positions[root->id], .iterations = iterations};
  for (int i = 0; i < root->result_count; i++) MR_PUSH(f->arena, &group->outputs, root->results[i]);
  f->roles[root->id].group = group;
  return group;
}

static bool is_identity(const mr_access *access, const mr_value *value) {
  const mr_group *group = access->group;
  bool is_map = !group->update && group->root->opcode != MR_OP_SCAN &&
                group->root->opcode != MR_OP_CONCATENATE;
  int64_t count = mr_element_count(value);
  return is_map && access->depth == 0 && access->rows == count && group->iterations == count;
}

// The first group to read `value`, if it does so in its own order and before anything else does.
static mr_group *first_reader_in_order(const fuser *f, const mr_value *value) {
  const value_state *state = state_of(f, value);
  const mr_access *end = state->accesses.items + state->accesses.count;
  mr_group *first = NULL;
  for (const mr_access *access = state->accesses.items; access < end; access++) {
    if (!first || access->group->position < first->position) first = access->group;
  }
  if (!first || first->root->block != value->producer->block || first->call) return NULL;
  if (earlier(state->first_stored_use, first->position + 1) <= first->position) return NULL;
  for (const mr_access *access = state->accesses.items; access < end; access++) {
    if (access->group == first && !is_identity(access, value)) return NULL;
  }
  return first;
}

// The position of the first update after `op` that overwrites one of its operands, or INT_MAX.
static int deadline(const fuser *f, const mr_op *op) {
  int position = INT_MAX;
  for (int i = 0; i < op->operand_count && !passes_operand_on(op); i++) {
    int overwritten_at = state_of(f, op->operands[i])->overwritten_at;
    if (overwritten_at > f->positions[op->id]) position = earlier(position, overwritten_at);
  }
  return position;
}

static bool is_wide_concatenation(const mr_op *op) {
  return op->opcode == MR_OP_CONCATENATE && op->operand_count > MOST_FUSED_PIECES &&
         !mr_is_small(op->results[0]);
}

static bool can_fuse_reduction(const fuser *f, const mr_op *op, const mr_access *access) {
  const mr_value *result = op->results[0];
  if (is_identity(access, result)) return true;
  if (access->depth >= DEEPEST_REDUCTION || !access->rows) return false;
  double work = state_of(f, result)->cost * (double)mr_element_count(result);
  if (work > HEAVY_WORK && mr_min(access->rows, access->group->iterations) < ENOUGH_ROWS)
    return false;
  // Inside another loop it runs for one element at a time, so it needs lanes of its own.
  return mr_reduces_minor_axes(op);
}

static bool can_fuse(const fuser *f, const mr_op *op, const mr_access *access) {
  const mr_group *group = access->group;
  if (group->position >= deadline(f, op)) return false;
  if (mr_is_free(op)) return !op->operand_count || group->cost <= 4 * LARGEST_GROUP_COST;
  if (group->root->block != op->block || group->cost > LARGEST_GROUP_COST) return false;
  if (is_wide_concatenation(op)) return false;
  if (mr_is_guarded(op) && (access->is_irregular || (mr_is_small(op->results[0]) &&
                                                     group->iterations > MR_SMALL_ELEMENTS))) {
    return false;
  }
  return !mr_is_reduction(op) || can_fuse_reduction(f, op, access);
}

static bool is_worth_fusing(const fuser *f, const mr_op *op, const value_state *state) {
  enum { LARGEST_REPEATED_CODE = 64 };
  if (mr_is_free(op)) return true;
  double count = (double)mr_element_count(op->results[0]);
  double evaluations = 0;
  for (int i = 0; i < state->accesses.count; i++)
    evaluations += state->accesses.items[i].evaluations;
  double cost = state_of(f, op->results[0])->cost;
  if (state->accesses.count > 1) {
    // Registers make storing a small value free.
    if (mr_is_small(op->results[0]) || mr_is_reduction(op)) return false;
    if (state->accesses.count * cost > LARGEST_REPEATED_CODE) return false;
  }
  if (mr_is_small(op->results[0])) return evaluations <= count;
  double store_cost = mr_type_byte_size(op->results[0]->type) > CACHED_BYTES ? 12 : 4;
  return (evaluations - count) * cost <= count * store_cost + evaluations;
}

// Whether a stored result can be a part of the operand's memory.
static bool can_be_view(const fuser *f, const mr_op *op) {
  if (mr_is_small(op->results[0])) return false;
  if (mr_keeps_layout(op)) return true;
  if (!mr_is_contiguous_slice(op) || state_of(f, op->operands[0])->overwritten_at) return false;
  const mr_op *source = op->operands[0]->producer;
  return !source || !mr_is_fusible(source);
}

static void store_result(fuser *f, mr_op *op, bool may_join) {
  mr_op_role *role = &f->roles[op->id];
  if (can_be_view(f, op)) {
    role->is_view = true;
    require_stored(f, op->operands[0], op);
    for (int i = 1; i < op->operand_count; i++) {
      if (!mr_value_constant(op->operands[i])) require_stored(f, op->operands[i], op);
    }
    return;
  }
  mr_value *result = op->results[0];
  mr_group *host = may_join && op->result_count == 1 ? first_reader_in_order(f, result) : NULL;
  mr_access access = mr_access_in_order(host, mr_element_count(result));
  if (host && host->outputs.count < MOST_OUTPUTS && can_fuse(f, op, &access)) {
    MR_PUSH(f->arena, &host->outputs, result);
    role->group = host;
  } else {
    access.group = create_group(f, op, mr_element_count(result));
  }
  pass_access(f, op, access);
}

static void visit_fusible(fuser *f, mr_op *op) {
  // The results of a variadic reduction come from one loop, so their accesses count together.
  value_state *state = state_of(f, op->results[0]);
  bool must_store = state->first_stored_use;
  for (int i = 1; i < op->result_count; i++) {
    const value_state *other = state_of(f, op->results[i]);
    must_store |= other->first_stored_use != 0;
    for (int j = 0; j < other->accesses.count; j++)
      add_access(f, op->results[0], other->accesses.items[j]);
  }
  bool fuses = (!must_store || mr_is_free(op)) && is_worth_fusing(f, op, state);
  for (int i = 0; i < state->accesses.count && fuses; i++)
    fuses = can_fuse(f, op, &state->accesses.items[i]);
  if (must_store || !fuses) store_result(f, op, !fuses);
  if (!fuses) return;
  f->roles[op->id].is_fused = true;
  for (int i = 0; i < state->accesses.count; i++) pass_access(f, op, state->accesses.items[i]);
}

static void visit_update(fuser *f, mr_op *root, mr_op *update) {
  int count = update->result_count;
  bool is_scatter = update->opcode == MR_OP_SCATTER;
  int first_update = is_scatter ? count + 1 : 1;
  mr_group *group = create_group(f, root, mr_element_count(update->operands[first_update]));
  group->update = update;
  f->roles[update->id].group = group;
  for (int i = 0; i < update->operand_count; i++) {
    const mr_value *operand = update->operands[i];
    if (i < count) {
      require_stored(f, operand, root);
    } else if (is_scatter && i == count) {
      mr_access access = mr_access_at_random(group, update, i, (double)mr_element_count(operand));
      access.is_irregular = false;
      add_access(f, operand, access);
    } else {
      add_access(f, operand, mr_access_in_order(group, mr_element_count(operand)));
    }
  }
  if (root != update) {
    add_access(f, root->operands[0],
               mr_access_at_random(group, root, 0, (double)group->iterations));
  }
}

static void offer_epilogue(fuser *f, mr_op *call) {
  if (!mr_get(call->attributes, "epilogue_columns") || mr_op_has_side_effect(call)) return;
  for (int i = 1; i < call->result_count; i++) {
    if (call->results[i]->uses) return;
  }
  mr_group *reader = first_reader_in_order(f, call->results[0]);
  if (!reader || reader->position >= deadline(f, call)) return;
  reader->call = call;
  f->roles[call->id].is_delayed = true;
}

static void visit_block(fuser *f, mr_block *block) {
  MR_FOR_EACH_OP_BACKWARD (op, block) {
    for (int i = 0; mr_op_is_control_flow(op) && i < op->region_count; i++)
      visit_block(f, op->regions[i]);
    if (!mr_op_is_control_flow(op)) store_captures(f, op);
    mr_op *masked_update = mr_masked_update(op);
    if (f->roles[op->id].group) continue;
    if (masked_update || mr_is_update(op)) {
      visit_update(f, op, masked_update ? masked_update : op);
    } else if (mr_is_fusible(op)) {
      visit_fusible(f, op);
    } else if (op->opcode == MR_OP_SCAN) {
      mr_group *group = create_group(f, op, mr_element_count(op->results[0]));
      mr_access access = mr_access_at_random(group, op, 0, (double)group->iterations);
      for (int i = 0; i < op->operand_count; i++) add_access(f, op->operands[i], access);
    } else {
      for (int i = 0; i < op->operand_count; i++) require_stored(f, op->operands[i], op);
      f->roles[op->id].is_view = op->opcode == MR_OP_OPTIMIZATION_BARRIER;
      if (op->opcode == MR_OP_KERNEL_CALL) offer_epilogue(f, op);
    }
  }
}

mr_op_role *mr_fuse(mr_arena *arena, mr_module *module, mr_function *function) {
  mr_op_role *roles = MR_NEW_ARRAY(arena, mr_op_role, module->op_count);
  mr_arena *scratch = mr_arena_create_child(arena);
  fuser f = {arena, roles, mr_order_ops(scratch, module, function->body),
             MR_NEW_ARRAY(scratch, value_state, module->value_count)};
  mark_overwritten(&f, function->body);
  estimate_costs(&f, function->body);
  visit_block(&f, function->body);
  mr_arena_destroy(scratch);
  return roles;
}
