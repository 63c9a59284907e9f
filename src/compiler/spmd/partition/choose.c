// A few of the op's tensors take turns at splitting the factors as they themselves are split. Each
// order of turns gives a candidate, and the one that costs the least traffic and work wins.
#include "compiler/spmd/partition/choose.h"

#include <math.h>

#include "compiler/spmd/partition/reshard.h"

#define MAX_VOTERS 3
// What takes about as long as receiving one byte: so many multiply-adds, or bytes read locally.
#define PRODUCTS_PER_BYTE 16
#define LOCAL_BYTES_PER_BYTE 8
// What is resharded outside a loop serves all of its steps, which are taken to be this many.
#define TYPICAL_STEP_COUNT 16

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

static mr_digit_set used_digits(const chooser *chooser) {
  mr_digit_set used = chooser->barred;
  for (int factor = 0; factor < chooser->rule->factors.count; factor++) {
    used |= mr_split_set(chooser->trial.splits[factor]);
  }
  return used;
}

static void take_turn(chooser *chooser, int tensor) {
  const mr_factor_rule *rule = chooser->rule;
  mr_split *splits = chooser->trial.splits;
  mr_digit_set used = used_digits(chooser);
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

// Digits that the voters have on axes which cannot be split move to a factor that can. A sort or a
// transform along a split axis then needs an all-to-all, and no device does all the work.
static void move_spare_digits(chooser *chooser) {
  mr_digit_set spare = 0;
  for (int i = 0; i < chooser->voter_count; i++) {
    spare |= mr_tiling_digits(preferred_tiling(chooser, chooser->voters[i]));
  }
  mr_split digits = mr_split_of_set(chooser->grid, spare & ~used_digits(chooser));
  for (int factor = 0; factor < chooser->rule->factors.count; factor++) {
    if (chooser->rule->factors.items[factor].traits & ~MR_FACTOR_EXACT) continue;
    mr_split *split = &chooser->trial.splits[factor];
    mr_split longer = mr_split_dividing(chooser->grid, mr_split_join(*split, digits),
                                        chooser->rule->factors.items[factor].size);
    if (longer.count <= split->count) continue;
    digits = mr_split_range(digits, longer.count - split->count, digits.count);
    *split = longer;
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

static bool is_outside_loop(const mr_value *operand, const mr_op *op) {
  for (; op->block != mr_value_block(operand); op = op->block->parent) {
    if (op->block->parent->opcode == MR_OP_WHILE) return true;
  }
  return false;
}

static double traffic_cost(const chooser *chooser) {
  const mr_op *op = chooser->op;
  const mr_tiling *tilings = chooser->trial.tilings;
  double cost = 0;
  for (int i = 0; i < op->operand_count; i++) {
    double once = mr_fetch_cost(chooser->partitioner, op->operands[i], &tilings[i]);
    cost += is_outside_loop(op->operands[i], op) ? once / TYPICAL_STEP_COUNT : once;
  }
  for (int i = op->operand_count; i < chooser->rule->tensor_count; i++) {
    cost += mr_reshard_cost(chooser->grid, mr_op_tensor(op, i)->type, &tilings[i],
                            slot_tiling(chooser, i));
  }
  return cost;
}

static void take_turns(chooser *chooser, const int *turns, int turn_count) {
  for (int factor = 0; factor < chooser->rule->factors.count; factor++) {
    chooser->trial.splits[factor] = (mr_split){0};
  }
  for (int i = 0; i < turn_count; i++) take_turn(chooser, chooser->voters[turns[i]]);
}

// Returns whether the candidate needs no traffic.
static bool weigh_trial(chooser *chooser) {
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
      take_turns(chooser, orders[order], turn_count);
      if (weigh_trial(chooser)) return;
    }
  }
  take_turns(chooser, orders[0], chooser->voter_count);
  move_spare_digits(chooser);
  weigh_trial(chooser);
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
      bool is_long = mr_dimension(chooser->op->operands[i], axis) > 1;
      if (is_lost && is_long && !can_split_axis(chooser->rule, i, axis)) return true;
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
    weigh_trial(&chooser);
  } else {
    chooser.barred = chooser.kept_partial | mr_slot_of(partitioner->slots, op->results[0])->manual;
    pick_voters(&chooser);
    try_all_turns(&chooser);
  }
  chooser.best.gathers = has_to_gather(&chooser);
  return chooser.best;
}
