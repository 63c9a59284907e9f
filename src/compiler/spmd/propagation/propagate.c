// Splits only ever grow, and a link is looked at again only when one of its slots has grown. So the
// work is linear in the size of the program, for each priority.
#include "compiler/spmd/propagation/propagate.h"

#include <stdlib.h>

#include "compiler/passes/match.h"
#include "compiler/spmd/op_rules.h"
#include "compiler/spmd/propagation/prepare.h"
#include "compiler/spmd/propagation/stated.h"

// Where splits conflict, the first to arrive stays. So those that cost nothing to follow go first.
typedef enum stage {
  STAGE_SAME_ELEMENTS,  // Through ops that keep every element.
  STAGE_FREE_FACTORS,   // Along factors that need no communication.
  STAGE_ALL_FACTORS,
  STAGE_BROADCASTS,  // Only now from a broadcast's operand to its larger result.
  STAGE_COUNT,
} stage;

// As sdy.propagation_barrier numbers them.
enum { FORWARD = 1, BACKWARD = 2, BOTH_WAYS = 3 };

// Slots that a rule ties together: those of an op, or the two ends of a flow of data.
typedef struct link {
  const mr_factor_rule *rule;
  mr_tiling_slot **slots;
  int operand_count;
  int directions;
  stage first_stage;
  mr_opcode opcode;
  bool is_queued;
} link;

// What the slots of a link agree on for one factor.
typedef struct offer {
  mr_split split;
  bool is_final;   // Two of them part ways after it.
  int64_t weight;  // Of the heaviest tensor that has it.
} offer;

typedef struct propagator {
  mr_tiling_slots *slots;
  mr_arena *arena;
  const mr_grid *grid;
  MR_LIST(link) links;
  mr_map groups;  // By id: the slot that the others of a sharding group are linked to.
  int most_factors;
  offer *offers;
  int *factor_order;
  int *queue;  // A ring with room for every link.
  int queue_start;
  int queue_count;
  int priority;
  stage stage;
} propagator;

static link *add_link(propagator *propagator, const mr_factor_rule *rule, int operand_count,
                      mr_tiling_slot *const *slots) {
  mr_arena *arena = propagator->arena;
  for (int i = 0; i < rule->tensor_count; i++) {
    MR_PUSH(arena, &slots[i]->links, propagator->links.count);
  }
  size_t size = (size_t)rule->tensor_count * sizeof *slots;
  MR_PUSH(arena, &propagator->links,
          (link){rule, mr_arena_copy(arena, slots, size), operand_count, BOTH_WAYS});
  propagator->most_factors = (int)mr_max(propagator->most_factors, rule->factors.count);
  return &propagator->links.items[propagator->links.count - 1];
}

static link *add_flow(propagator *propagator, mr_tiling_slot *from, mr_tiling_slot *to) {
  const mr_factor_rule *rule = mr_identity_rule(propagator->arena, 2, from->shape);
  return add_link(propagator, rule, 1, (mr_tiling_slot *[]){from, to});
}

static mr_tiling_slot *slot_of(const propagator *propagator, const mr_value *value) {
  return mr_slot_of(propagator->slots, value);
}

static void add_flows(propagator *propagator, int count, mr_value *const *from,
                      mr_value *const *to) {
  for (int i = 0; i < count; i++) {
    add_flow(propagator, slot_of(propagator, from[i]), slot_of(propagator, to[i]));
  }
}

// Outside a manual computation, each axis is the manual factor followed by the axis inside.
static void add_crossing(propagator *propagator, mr_tiling_slot *outer, mr_tiling_slot *inner) {
  mr_factor_rule *rule = mr_factor_rule_create(propagator->arena, 2);
  for (int axis = 0; axis < inner->shape.count; axis++) {
    int64_t size = inner->shape.items[axis];
    if (size == 0) continue;
    int manual = mr_add_factor(rule, outer->shape.items[axis] / size, MR_FACTOR_WHOLE);
    int local = mr_add_factor(rule, size, MR_FACTOR_EXACT);
    mr_place_factor(rule, manual, 0, axis);
    mr_place_factor(rule, local, 0, axis);
    mr_place_factor(rule, local, 1, axis);
  }
  add_link(propagator, rule, 1, (mr_tiling_slot *[]){outer, inner});
}

static void link_boundary(propagator *propagator, const mr_op *op,
                          const mr_manual_boundary *boundary) {
  if (op->region_count == 0) return;
  const mr_block *body = op->regions[0];
  for (int i = 0; i < op->operand_count; i++) {
    add_flow(propagator, slot_of(propagator, op->operands[i]), boundary->inputs[i]);
    add_crossing(propagator, boundary->inputs[i], slot_of(propagator, body->arguments.items[i]));
  }
  for (int i = 0; i < op->result_count; i++) {
    add_crossing(propagator, boundary->outputs[i], slot_of(propagator, body->last->operands[i]));
    add_flow(propagator, boundary->outputs[i], slot_of(propagator, op->results[i]));
  }
}

static bool splits_differ(const mr_tiling_slot *a, const mr_tiling_slot *b) {
  for (int axis = 0; axis < a->shape.count; axis++) {
    bool are_closed = a->closed_axes & b->closed_axes & (1U << axis);
    if (are_closed && !mr_split_equal(a->tiling.axes[axis], b->tiling.axes[axis])) return true;
  }
  return false;
}

static mr_status link_group(propagator *propagator, const mr_op *op) {
  if (op->operand_count != 1) return mr_op_error(op, MR_INVALID_ARGUMENT, "expected one operand");
  mr_arena *arena = propagator->arena;
  int64_t id = mr_get_integer(op->attributes, "group_id", 0);
  mr_tiling_slot *member = slot_of(propagator, op->operands[0]);
  void **known = mr_map_slot(arena, &propagator->groups, &id, sizeof id);
  mr_tiling_slot *leader = *known;
  if (!leader || (member->stated && !leader->stated)) *known = member;
  if (!leader) return MR_OK;
  if (!mr_integers_equal(leader->shape, member->shape)) {
    return mr_op_error(op, MR_INVALID_ARGUMENT, "the values of group %lld differ in shape",
                       (long long)id);
  }
  if (leader->stated && member->stated && splits_differ(leader, member)) {
    return mr_op_error(op, MR_INVALID_ARGUMENT, "group %lld has both %s and %s", (long long)id,
                       mr_sharding_text(arena, leader->stated, MR_MESH_BY_NAME),
                       mr_sharding_text(arena, member->stated, MR_MESH_BY_NAME));
  }
  add_flow(propagator, leader, member);
  return MR_OK;
}

static mr_status link_by_rule(propagator *propagator, const mr_op *op) {
  const mr_factor_rule **rule = &propagator->slots->rules[op->id];
  bool is_manual = op->result_count && slot_of(propagator, op->results[0])->manual;
  MR_TRY(mr_blame_op(op, mr_op_factor_rule(propagator->arena, op, is_manual, rule)));
  if ((*rule)->factors.count == 0) return MR_OK;
  mr_tiling_slot **slots = MR_NEW_ARRAY(propagator->arena, mr_tiling_slot *, (*rule)->tensor_count);
  for (int i = 0; i < (*rule)->tensor_count; i++)
    slots[i] = slot_of(propagator, mr_op_tensor(op, i));
  link *link = add_link(propagator, *rule, op->operand_count, slots);
  bool keeps_elements =
      mr_op_is_elementwise(op) || op->opcode == MR_OP_RESHAPE || op->opcode == MR_OP_TRANSPOSE;
  link->first_stage = keeps_elements ? STAGE_SAME_ELEMENTS : STAGE_FREE_FACTORS;
  link->opcode = op->opcode;
  return MR_OK;
}

static mr_status link_block(propagator *propagator, const mr_block *block);

static mr_status link_op(propagator *propagator, const mr_op *op) {
  const mr_manual_boundary *boundary = mr_map_get(&propagator->slots->boundaries, op);
  if (op->opcode == MR_OP_WHILE || op->opcode == MR_OP_OPTIMIZATION_BARRIER ||
      mr_op_is_named(op, MR_SHARDING_CONSTRAINT)) {
    add_flows(propagator, op->result_count, op->operands, op->results);
  } else if (mr_op_is_named(op, MR_PROPAGATION_BARRIER)) {
    link *link = add_flow(propagator, slot_of(propagator, op->operands[0]),
                          slot_of(propagator, op->results[0]));
    link->directions = (int)(mr_get_integer(op->attributes, "allowed_direction", 0) & BOTH_WAYS);
  } else if (mr_op_is_named(op, MR_SHARDING_GROUP)) {
    return link_group(propagator, op);
  } else if (!boundary && !mr_op_is_control_flow(op)) {
    return link_by_rule(propagator, op);
  }
  if (boundary) link_boundary(propagator, op, boundary);
  for (int i = 0; (boundary || mr_op_is_control_flow(op)) && i < op->region_count; i++) {
    MR_TRY(link_block(propagator, op->regions[i]));
    if (boundary || (op->opcode == MR_OP_WHILE && i == 0)) continue;
    add_flows(propagator, op->result_count, op->regions[i]->last->operands, op->results);
  }
  return MR_OK;
}

static mr_status link_block(propagator *propagator, const mr_block *block) {
  for (const mr_op *op = block->first; op != block->last; op = op->next) {
    MR_TRY(link_op(propagator, op));
  }
  return MR_OK;
}

// A result that is to take over an argument's memory should be tiled as that is.
static void link_signature(propagator *propagator) {
  const mr_function *entry = propagator->slots->entry;
  mr_tiling_slot **results = propagator->slots->results;
  for (int i = 0; i < entry->body->arguments.count; i++) {
    int64_t alias = mr_get_integer(entry->argument_attributes.items[i], "tf.aliasing_output", -1);
    mr_tiling_slot *argument = slot_of(propagator, entry->body->arguments.items[i]);
    if (alias < 0 || alias >= entry->results.count) continue;
    if (!mr_integers_equal(argument->shape, results[alias]->shape)) continue;
    add_flow(propagator, argument, results[alias]);
  }
  for (int i = 0; i < entry->results.count; i++) {
    add_flow(propagator, slot_of(propagator, entry->body->last->operands[i]), results[i]);
  }
}

static void enqueue(propagator *propagator, int index) {
  link *link = &propagator->links.items[index];
  if (link->is_queued || link->first_stage > propagator->stage) return;
  link->is_queued = true;
  int end = (propagator->queue_start + propagator->queue_count++) % propagator->links.count;
  propagator->queue[end] = index;
}

// An axis of a later priority neither gives nor takes.
static bool is_dormant(const propagator *propagator, const mr_tiling_slot *slot, int axis) {
  return slot->stated && axis < slot->stated->rank &&
         slot->stated->dimensions[axis].priority > propagator->priority;
}

static bool carries(const propagator *propagator, mr_factor factor) {
  if (factor.traits & (MR_FACTOR_WHOLE | MR_FACTOR_BLOCKED)) return false;
  return propagator->stage >= STAGE_ALL_FACTORS ||
         !(factor.traits & (MR_FACTOR_REDUCED | MR_FACTOR_MOVED));
}

static void merge_offer(offer *offer, mr_split split, int64_t weight) {
  if (split.count == 0) return;
  int common = mr_split_common_length(offer->split, split);
  if (common < offer->split.count && common < split.count) {
    offer->split = mr_split_range(split, 0, common);
    offer->is_final = true;
  } else if (split.count > common && !offer->is_final) {
    offer->split = split;
  }
  offer->weight = mr_max(offer->weight, weight);
}

// A larger tensor is dearer to reshard, so its splits win. But the indices of a gather, small as
// they are, say how the batch is split for all that follows a table of embeddings.
static int64_t weight_of(const link *link, int tensor) {
  if (link->opcode == MR_OP_GATHER && tensor == 1) return INT64_MAX;
  return mr_integers_product(link->slots[tensor]->shape);
}

// Returns how many factors have something to offer, and orders those from the heaviest.
static int collect_offers(propagator *propagator, const link *link) {
  const mr_factor_rule *rule = link->rule;
  offer *offers = propagator->offers;
  for (int factor = 0; factor < rule->factors.count; factor++) offers[factor] = (offer){0};
  for (int tensor = 0; tensor < rule->tensor_count; tensor++) {
    const mr_tiling_slot *slot = link->slots[tensor];
    for (int i = 0; i < rule->tensors[tensor].count; i++) {
      mr_factor_place place = rule->tensors[tensor].items[i];
      if (!carries(propagator, rule->factors.items[place.factor])) continue;
      if (is_dormant(propagator, slot, place.axis)) continue;
      mr_split split;
      mr_project_split(propagator->grid, rule, place, &slot->tiling, &split);
      merge_offer(&offers[place.factor], split, weight_of(link, tensor));
    }
  }
  int count = 0;
  int *order = propagator->factor_order;
  for (int factor = 0; factor < rule->factors.count; factor++) {
    if (offers[factor].split.count == 0) continue;
    int at = count++;
    for (; at > 0 && offers[order[at - 1]].weight < offers[factor].weight; at--) {
      order[at] = order[at - 1];
    }
    order[at] = factor;
  }
  return count;
}

// Adds to an axis as much of the offer as it can take. Returns whether that was anything.
static bool take_offer(const propagator *propagator, const mr_factor_rule *rule,
                       mr_factor_place place, mr_tiling_slot *slot) {
  const mr_grid *grid = propagator->grid;
  if ((slot->closed_axes & (1U << place.axis)) || is_dormant(propagator, slot, place.axis)) {
    return false;
  }
  mr_split *axis = &slot->tiling.axes[place.axis];
  mr_split offered = propagator->offers[place.factor].split;
  mr_split held;
  int major_count = mr_project_split(grid, rule, place, &slot->tiling, &held);
  if (major_count < 0 || major_count + held.count != axis->count) return false;
  if (!mr_split_starts_with(offered, held)) return false;

  mr_digit_set barred =
      mr_tiling_digits(&slot->tiling) | slot->tiling.unreduced | slot->replicated | slot->manual;
  mr_split added = mr_split_avoiding(mr_split_range(offered, held.count, offered.count), barred);
  mr_split grown = mr_split_join(*axis, added);
  int64_t size = slot->shape.items[place.axis];
  if (slot->must_divide) grown = mr_split_dividing(grid, grown, size);
  while (grown.count > axis->count && mr_tile_count(grid, grown) > size) grown.count--;
  if (grown.count <= axis->count) return false;
  *axis = grown;
  return true;
}

static void follow_link(propagator *propagator, const link *link) {
  const mr_factor_rule *rule = link->rule;
  int offer_count = collect_offers(propagator, link);
  bool is_held_back =
      link->opcode == MR_OP_BROADCAST_IN_DIM && propagator->stage < STAGE_BROADCASTS;
  int directions = is_held_back ? BACKWARD : link->directions;
  for (int tensor = 0; offer_count && tensor < rule->tensor_count; tensor++) {
    if (!(directions & (tensor < link->operand_count ? BACKWARD : FORWARD))) continue;
    mr_tiling_slot *slot = link->slots[tensor];
    bool has_grown = false;
    for (int rank = 0; rank < offer_count; rank++) {
      for (int i = 0; i < rule->tensors[tensor].count; i++) {
        mr_factor_place place = rule->tensors[tensor].items[i];
        if (place.factor != propagator->factor_order[rank]) continue;
        has_grown |= take_offer(propagator, rule, place, slot);
      }
    }
    for (int i = 0; has_grown && i < slot->links.count; i++)
      enqueue(propagator, slot->links.items[i]);
  }
}

static void run_stage(propagator *propagator) {
  for (int i = 0; i < propagator->links.count; i++) enqueue(propagator, i);
  while (propagator->queue_count) {
    link *link = &propagator->links.items[propagator->queue[propagator->queue_start]];
    propagator->queue_start = (propagator->queue_start + 1) % propagator->links.count;
    propagator->queue_count--;
    link->is_queued = false;
    follow_link(propagator, link);
  }
}

static int compare_priorities(const void *a, const void *b) {
  return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

mr_status mr_propagate_slots(mr_tiling_slots *slots) {
  propagator propagator = {slots, slots->arena, &slots->grid};
  MR_TRY(link_block(&propagator, slots->entry->body));
  link_signature(&propagator);
  propagator.offers = MR_NEW_ARRAY(slots->arena, offer, propagator.most_factors);
  propagator.factor_order = MR_NEW_ARRAY(slots->arena, int, propagator.most_factors);
  propagator.queue = MR_NEW_ARRAY(slots->arena, int, propagator.links.count);
  qsort(slots->priorities.items, (size_t)slots->priorities.count, sizeof(int), compare_priorities);
  for (int i = 0; i < slots->priorities.count; i++) {
    propagator.priority = slots->priorities.items[i];
    for (propagator.stage = 0; propagator.stage < STAGE_COUNT; propagator.stage++) {
      run_stage(&propagator);
    }
  }
  return MR_OK;
}
