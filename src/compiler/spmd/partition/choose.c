// A few of the op's tensors take turns at splitting the factors as they themselves are split. Each
// order of turns gives a candidate, and the one that costs the least traffic and work wins.
#include "compiler/spmd/partition/choose.h"

#include <math.h>

#include "compiler/spmd/partition/reshard.h"

#define MAX_VOTERS 3
// What takes about as long as receiving one byte: so many multiply-adds, or bytes read locally.
#define PRODUCTS_PER_BYTE 16
#define LOCAL_BYTES_PER_BYTE 8

typedef struct chooser {
  const mr_partitioner *partitioner;
  const mr_grid *grid;
  const mr_op *op;
  const mr_factor_rule *rule;
  mr_digit_set barred;
  mr_digit_set kept_partial;  // Partial sums that pass through the op.
  int voters[MAX_VOTERS];
  int voter_count;
  mr_op_plan trial;
  mr_op_plan best;
  double best_cost;
} chooser;

static const mr_tiling *slot_tiling(const chooser *chooser, int tensor) {
  return &mr_slot_of(chooser->partitioner->slots, mr_op_tensor(chooser->op, tensor))->tiling;
}

// An operand votes for the tiling that it was computed in, unless that of its slot is as near.
static const mr_tiling *preferred_tiling(const chooser *chooser, int tensor) {
  const mr_tiling *assigned = slot_tiling(chooser, tensor);
  if (tensor >= chooser->op->operand_count) return assigned;
  const mr_value *operand = chooser->op->operands[tensor];
  const mr_tiling *computed = mr_computed_tiling(chooser->partitioner, operand);
  if (chooser->kept_partial) return computed;
  bool is_near =
      computed->unreduced || mr_reshard_cost(chooser->grid, operand->type, computed, assigned) == 0;
  return is_near ? assigned : computed;
}

static bool is_linear(const mr_op *op) {
  return op->opcode == MR_OP_ADD || op->opcode == MR_OP_SUBTRACT || op->opcode == MR_OP_NEGATE ||
         op->opcode == MR_OP_TRANSPOSE || op->opcode == MR_OP_RESHAPE;
}

// Partial sums are added up where they are, so that one all-reduce serves them all.
static mr_digit_set find_kept_partial(const mr_partitioner *partitioner, const mr_op *op) {
  if (!is_linear(op)) return 0;
  mr_digit_set kept = MR_ALL_DIGITS;
  for (int i = 0; i < op->operand_count; i++) {
    const mr_value *operand = op->operands[i];
    const mr_tiling *tiling = mr_computed_tiling(partitioner, operand);
    bool is_at_hand = mr_value_block(operand) == op->block && tiling->combiner == MR_OP_ADD &&
                      tiling->order == partitioner->builder.order;
    kept &= is_at_hand && mr_may_stay_partial(partitioner, operand) ? tiling->unreduced : 0;
  }
  return kept;
}

static void take_turn(chooser *chooser, int tensor) {
  const mr_factor_rule *rule = chooser->rule;
  mr_split *splits = chooser->trial.splits;
  mr_digit_set used = chooser->barred;
  for (int factor = 0; factor < rule->factors.count; factor++) used |= mr_split_set(splits[factor]);
  const mr_tiling *tiling = preferred_tiling(chooser, tensor);
  for (int i = 0; i < rule->tensors[tensor].count; i++) {
    mr_factor_place place = rule->tensors[tensor].items[i];
    if (rule->factors.items[place.factor].traits & MR_FACTOR_WHOLE) continue;
    mr_split *split = &splits[place.factor];
    mr_split wanted;
    mr_project_split(chooser->grid, rule, place, tiling, &wanted);
    if (!mr_split_starts_with(wanted, *split)) continue;
    mr_split added = mr_split_avoiding(mr_split_range(wanted, split->count, wanted.count), used);
    *split = mr_split_join(*split, added);
    used |= mr_split_set(added);
  }
}

static bool is_whole_along(const chooser *chooser, int tensor, int axis) {
  const mr_tiling *tiling = mr_computed_tiling(chooser->partitioner, chooser->op->operands[tensor]);
  return !tiling->unreduced && tiling->axes[axis].count == 0;
}

// Of the tensors of a moved factor, the result is tiled by it, and so is a target of updates and a
// contracted kernel. The others are read through halos, which a whole axis gives for nothing.
static bool is_read_through_halo(const mr_op *op, int tensor) {
  int source = op->opcode == MR_OP_DYNAMIC_UPDATE_SLICE ? 1 : 0;
  return op->opcode == MR_OP_CONVOLUTION || source ? tensor == source : tensor < op->operand_count;
}

// Returns false if it had to make a factor whole, as one before it on an axis is not fully split.
static bool tile_tensor(chooser *chooser, int tensor) {
  const mr_factor_rule *rule = chooser->rule;
  mr_op_plan *plan = &chooser->trial;
  mr_tiling *tiling = &plan->tilings[tensor];
  *tiling = mr_whole_tiling(mr_rank(mr_op_tensor(chooser->op, tensor)),
                            chooser->partitioner->builder.order);
  tiling->unreduced = chooser->kept_partial;
  tiling->combiner = MR_OP_ADD;
  for (int i = 0; i < rule->tensors[tensor].count; i++) {
    mr_factor_place place = rule->tensors[tensor].items[i];
    mr_split *split = &plan->splits[place.factor];
    mr_split *axis = &tiling->axes[place.axis];
    if (split->count && mr_tile_count(chooser->grid, *axis) != place.major_size) {
      *split = (mr_split){0};
      return false;
    }
    bool stays_whole = (rule->factors.items[place.factor].traits & MR_FACTOR_MOVED) &&
                       is_read_through_halo(chooser->op, tensor) &&
                       is_whole_along(chooser, tensor, place.axis);
    if (!stays_whole) *axis = mr_split_join(*axis, *split);
  }
  return true;
}

static void tile_tensors(chooser *chooser) {
  const mr_factor_rule *rule = chooser->rule;
  mr_op_plan *plan = &chooser->trial;
  for (int tensor = 0; tensor < rule->tensor_count;) {
    tensor = tile_tensor(chooser, tensor) ? tensor + 1 : 0;
  }
  plan->reduced = 0;
  for (int factor = 0; factor < rule->factors.count; factor++) {
    if (!(rule->factors.items[factor].traits & MR_FACTOR_REDUCED)) continue;
    plan->reduced |= mr_split_set(plan->splits[factor]);
  }
  for (int i = chooser->op->operand_count; plan->reduced && i < rule->tensor_count; i++) {
    plan->tilings[i].unreduced = plan->reduced;
    plan->tilings[i].combiner = rule->combiner;
  }
}

static double work_cost(const chooser *chooser) {
  const mr_op *op = chooser->op;
  const mr_op_plan *plan = &chooser->trial;
  if (op->opcode == MR_OP_DOT_GENERAL || op->opcode == MR_OP_CONVOLUTION) {
    double products = 1;
    for (int factor = 0; factor < chooser->rule->factors.count; factor++) {
      int64_t size = chooser->rule->factors.items[factor].size;
      products *= (double)mr_tile_size(chooser->grid, plan->splits[factor], size);
    }
    return products / PRODUCTS_PER_BYTE;
  }
  double bytes = 0;
  for (int tensor = 0; tensor < chooser->rule->tensor_count; tensor++) {
    const mr_type *type = mr_op_tensor(op, tensor)->type;
    bytes += (double)mr_shard_bytes(chooser->grid, &plan->tilings[tensor], type);
  }
  return bytes / LOCAL_BYTES_PER_BYTE;
}

static double traffic_cost(const chooser *chooser) {
  double cost = 0;
  for (int tensor = 0; tensor < chooser->rule->tensor_count; tensor++) {
    const mr_value *value = mr_op_tensor(chooser->op, tensor);
    const mr_tiling *tiling = &chooser->trial.tilings[tensor];
    cost += tensor < chooser->op->operand_count
                ? mr_fetch_cost(chooser->partitioner, value, tiling)
                : mr_reshard_cost(chooser->grid, value->type, tiling, slot_tiling(chooser, tensor));
  }
  return cost;
}

// Returns whether the candidate needs no traffic.
static bool try_turns(chooser *chooser, const int *turns, int turn_count) {
  for (int factor = 0; factor < chooser->rule->factors.count; factor++) {
    chooser->trial.splits[factor] = (mr_split){0};
  }
  for (int i = 0; i < turn_count; i++) take_turn(chooser, chooser->voters[turns[i]]);
  tile_tensors(chooser);
  double traffic = traffic_cost(chooser);
  double cost = traffic + work_cost(chooser);
  if (cost < chooser->best_cost) {
    mr_op_plan spare = chooser->best;
    chooser->best = chooser->trial;
    chooser->trial = spare;
    chooser->best_cost = cost;
  }
  return traffic == 0;
}

static bool is_voter(const chooser *chooser, int tensor) {
  for (int i = 0; i < chooser->voter_count; i++) {
    if (chooser->voters[i] == tensor) return true;
  }
  return false;
}

// The first result, and the largest operands that are split.
static void pick_voters(chooser *chooser) {
  const mr_op *op = chooser->op;
  chooser->voters[chooser->voter_count++] = op->operand_count;
  while (chooser->voter_count < MAX_VOTERS) {
    int largest = -1;
    for (int i = 0; i < op->operand_count; i++) {
      if (is_voter(chooser, i) || !mr_tiling_digits(preferred_tiling(chooser, i))) continue;
      if (largest < 0 || mr_integers_product(mr_shape(op->operands[i])) >
                             mr_integers_product(mr_shape(op->operands[largest]))) {
        largest = i;
      }
    }
    if (largest < 0) return;
    chooser->voters[chooser->voter_count++] = largest;
  }
}

static void try_all_turns(chooser *chooser) {
  static const int orders[][MAX_VOTERS] = {{0, 1, 2}, {1, 0, 2}, {0, 2, 1},
                                           {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
  static const int order_counts[MAX_VOTERS + 1] = {1, 1, 2, 6};
  for (int order = 0; order < order_counts[chooser->voter_count]; order++) {
    for (int turn_count = chooser->voter_count; turn_count > 0; turn_count--) {
      if (try_turns(chooser, orders[order], turn_count)) return;
    }
  }
}

static bool can_split_axis(const mr_factor_rule *rule, int tensor, int axis) {
  for (int i = 0; i < rule->tensors[tensor].count; i++) {
    mr_factor_place place = rule->tensors[tensor].items[i];
    if (place.axis == axis) return !(rule->factors.items[place.factor].traits & MR_FACTOR_WHOLE);
  }
  return false;
}

static bool has_to_gather(const chooser *chooser) {
  for (int i = 0; i < chooser->op->operand_count; i++) {
    const mr_tiling *held = mr_computed_tiling(chooser->partitioner, chooser->op->operands[i]);
    mr_digit_set kept = mr_tiling_digits(&chooser->best.tilings[i]);
    for (int axis = 0; axis < held->rank; axis++) {
      bool is_lost = mr_split_set(held->axes[axis]) & ~kept;
      if (is_lost && !can_split_axis(chooser->rule, i, axis)) return true;
    }
  }
  return false;
}

static mr_op_plan create_plan(mr_arena *arena, const mr_factor_rule *rule) {
  return (mr_op_plan){rule, MR_NEW_ARRAY(arena, mr_split, rule->factors.count),
                      MR_NEW_ARRAY(arena, mr_tiling, rule->tensor_count)};
}

mr_op_plan mr_plan_op(mr_arena *arena, const mr_partitioner *partitioner, const mr_op *op) {
  const mr_factor_rule *rule = partitioner->slots->rules[op->id];
  chooser chooser = {partitioner,
                     partitioner->builder.grid,
                     op,
                     rule,
                     .trial = create_plan(arena, rule),
                     .best = create_plan(arena, rule),
                     .best_cost = INFINITY};
  chooser.kept_partial = find_kept_partial(partitioner, op);
  if (rule->factors.count == 0) {
    try_turns(&chooser, NULL, 0);
  } else {
    chooser.barred = chooser.kept_partial | mr_slot_of(partitioner->slots, op->results[0])->manual;
    pick_voters(&chooser);
    try_all_turns(&chooser);
  }
  chooser.best.gathers = has_to_gather(&chooser);
  return chooser.best;
}
