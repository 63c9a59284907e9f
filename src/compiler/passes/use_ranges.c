// Bounds the elements of integer tensors, and drops the comparisons and clamps that the bounds
// decide, such as the wrap-around of an index that cannot be negative.
#include <string.h>

#include "compiler/passes/counters.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

#define MAX_SCANNED_ELEMENTS 65536
#define MAX_CONJUNCTION_DEPTH 4

// Wide enough for sums of 64-bit bounds, and for products of those that are checked to fit.
typedef __int128 bound;

typedef struct range {
  bound least;
  bound greatest;
} range;

typedef struct analysis {
  mr_module *module;
  int value_count;
  range *ranges;  // By value id, where `is_known`.
  bool *is_known;
} analysis;

static bool has_range(const mr_value *value) {
  mr_element_type type = value->type->element;
  return value->type->kind == MR_TYPE_TENSOR && (mr_is_integer(type) || type == MR_BOOL);
}

static range whole_range(const mr_value *value) {
  mr_element_type type = value->type->element;
  if (type == MR_U64) return (range){0, UINT64_MAX};
  return (range){mr_integer_least(type), mr_integer_greatest(type)};
}

static bool contains(range outer, range inner) {
  return outer.least <= inner.least && inner.greatest <= outer.greatest;
}

static bound lesser(bound a, bound b) {
  return a < b ? a : b;
}

static bound greater(bound a, bound b) {
  return a > b ? a : b;
}

static range join(range a, range b) {
  return (range){lesser(a.least, b.least), greater(a.greatest, b.greatest)};
}

static range range_of(const analysis *analysis, const mr_value *value) {
  int64_t constant = 0;
  if (mr_match_integer(value, &constant)) return (range){constant, constant};
  bool is_known = value->id < analysis->value_count && analysis->is_known[value->id];
  return is_known ? analysis->ranges[value->id] : whole_range(value);
}

// Bounds beyond the type mean that the value may have wrapped, and so say nothing.
static void record(analysis *analysis, const mr_value *value, range range) {
  if (range.least > range.greatest || !contains(whole_range(value), range)) return;
  analysis->ranges[value->id] = range;
  analysis->is_known[value->id] = true;
}

static range range_of_constant(const mr_value *value) {
  const mr_attribute *dense = mr_value_constant(value);
  int64_t count = dense->is_splat ? 1 : mr_element_count(value);
  if (count > MAX_SCANNED_ELEMENTS || value->type->element == MR_U64) return whole_range(value);
  range range = {INT64_MAX, INT64_MIN};
  for (int64_t i = 0; i < count; i++) {
    int64_t element = mr_dense_index(dense, i);
    range = join(range, (struct range){element, element});
  }
  return range;
}

static range multiply(range a, range b, range unknown) {
  range safe = {INT64_MIN, INT64_MAX};
  if (!contains(safe, a) || !contains(safe, b)) return unknown;
  bound corners[] = {a.least * b.least, a.least * b.greatest, a.greatest * b.least,
                     a.greatest * b.greatest};
  range product = {corners[0], corners[0]};
  for (size_t i = 1; i < MR_COUNT_OF(corners); i++) {
    product = join(product, (range){corners[i], corners[i]});
  }
  return product;
}

static range compare(const char *direction, range a, range b) {
  if (direction[0] == 'G') return compare(direction[1] == 'E' ? "LE" : "LT", b, a);
  if (direction[0] == 'L') {
    bound slack = direction[1] == 'E';
    return (range){a.greatest < b.least + slack, a.least < b.greatest + slack};
  }
  bool may_equal = a.least <= b.greatest && b.least <= a.greatest;
  bound if_unequal = strcmp(direction, "NE") == 0;
  return may_equal ? (range){0, 1} : (range){if_unequal, if_unequal};
}

static range range_of_binary(const mr_op *op, range a, range b) {
  range unknown = whole_range(op->results[0]);
  switch (op->opcode) {
    case MR_OP_ADD:
      return (range){a.least + b.least, a.greatest + b.greatest};
    case MR_OP_SUBTRACT:
      return (range){a.least - b.greatest, a.greatest - b.least};
    case MR_OP_MULTIPLY:
      return multiply(a, b, unknown);
    case MR_OP_MAXIMUM:
      return (range){greater(a.least, b.least), greater(a.greatest, b.greatest)};
    case MR_OP_MINIMUM:
      return (range){lesser(a.least, b.least), lesser(a.greatest, b.greatest)};
    case MR_OP_DIVIDE:
      if (a.least < 0 || b.least <= 0) return unknown;
      return (range){a.least / b.greatest, a.greatest / b.least};
    case MR_OP_REMAINDER:
      if (b.least <= 0) return unknown;
      return (range){a.least < 0 ? 1 - b.greatest : 0, b.greatest - 1};
    case MR_OP_AND:
      if (a.least < 0 && b.least < 0) return unknown;
      return (range){
          0, a.least < 0 || (b.least >= 0 && b.greatest < a.greatest) ? b.greatest : a.greatest};
    case MR_OP_COMPARE:
      return compare(mr_get_text(op->attributes, "comparison_direction", "EQ"), a, b);
    case MR_OP_PAD:
      return join(a, b);
    default:
      return unknown;
  }
}

static range range_of_result(const analysis *analysis, const mr_op *op) {
  const mr_value *result = op->results[0];
  if (op->opcode == MR_OP_CONSTANT) return range_of_constant(result);
  if (op->opcode == MR_OP_IOTA) {
    return (range){0,
                   mr_dimension(result, mr_get_integer(op->attributes, "iota_dimension", 0)) - 1};
  }
  for (int i = 0; i < op->operand_count; i++) {
    if (!has_range(op->operands[i]) || mr_element_count(op->operands[i]) == 0) {
      return whole_range(result);
    }
  }
  if (op->operand_count == 0) return whole_range(result);
  range first = range_of(analysis, op->operands[0]);
  range last = range_of(analysis, op->operands[op->operand_count - 1]);
  switch (op->opcode) {
    case MR_OP_BROADCAST_IN_DIM:
    case MR_OP_CONVERT:
    case MR_OP_DYNAMIC_SLICE:
    case MR_OP_GATHER:
    case MR_OP_RESHAPE:
    case MR_OP_REVERSE:
    case MR_OP_SLICE:
    case MR_OP_TRANSPOSE:
      return first;
    case MR_OP_CONCATENATE:
      for (int i = 1; i < op->operand_count; i++) {
        first = join(first, range_of(analysis, op->operands[i]));
      }
      return first;
    case MR_OP_SELECT:
      return join(range_of(analysis, op->operands[1]), last);
    case MR_OP_CLAMP: {
      range middle = range_of(analysis, op->operands[1]);
      return (range){lesser(greater(middle.least, first.least), last.least),
                     lesser(greater(middle.greatest, first.greatest), last.greatest)};
    }
    default:
      return op->operand_count == 2 ? range_of_binary(op, first, last) : whole_range(result);
  }
}

static bool is_at_most(const analysis *analysis, const mr_value *a, const mr_value *b) {
  return range_of(analysis, a).greatest <= range_of(analysis, b).least;
}

// The operand that the op is sure to give, or NULL.
static mr_value *chosen_operand(const analysis *analysis, const mr_op *op) {
  mr_value *const *operands = op->operands;
  if (op->opcode == MR_OP_SELECT) {
    range condition = range_of(analysis, operands[0]);
    return condition.least == condition.greatest ? operands[condition.least ? 1 : 2] : NULL;
  }
  if (op->opcode == MR_OP_CLAMP) {
    bool is_inside = is_at_most(analysis, operands[0], operands[1]) &&
                     is_at_most(analysis, operands[1], operands[2]);
    return is_inside ? operands[1] : NULL;
  }
  if (op->opcode != MR_OP_MINIMUM && op->opcode != MR_OP_MAXIMUM) return NULL;
  for (int low = 0; low < 2; low++) {
    if (!is_at_most(analysis, operands[low], operands[!low])) continue;
    return operands[op->opcode == MR_OP_MINIMUM ? low : !low];
  }
  return NULL;
}

static void use_range(analysis *analysis, mr_op *op) {
  mr_value *result = op->results[0];
  mr_value *replacement = chosen_operand(analysis, op);
  range range = range_of_result(analysis, op);
  if (!replacement && op->opcode == MR_OP_COMPARE && range.least == range.greatest) {
    mr_builder builder = mr_builder_before(analysis->module, op);
    replacement = mr_build_like(&builder, result, (double)range.least);
  }
  record(analysis, result, range);
  if (replacement) mr_op_replace(op, &replacement);
}

// In the body, a counter lies between its start and its limit, unless a step can wrap it.
static void bound_by_condition(analysis *analysis, const mr_op *loop, const mr_value *condition,
                               int depth) {
  const mr_op *conjunction = mr_match(condition, MR_OP_AND);
  for (int i = 0; conjunction && depth < MAX_CONJUNCTION_DEPTH && i < 2; i++) {
    bound_by_condition(analysis, loop, conjunction->operands[i], depth + 1);
  }
  mr_counter_bound counter;
  if (!mr_match_counter_bound(loop, condition, &counter)) return;
  const mr_value *argument = loop->regions[1]->arguments.items[counter.carry];
  range start = range_of(analysis, loop->operands[counter.carry]);
  range limit = range_of(analysis, counter.limit);
  range inside = {start.least, limit.greatest - !counter.is_inclusive};
  if (counter.step < 0) inside = (range){limit.least + !counter.is_inclusive, start.greatest};
  range stepped = {inside.least + counter.step, inside.greatest + counter.step};
  if (contains(whole_range(argument), stepped)) record(analysis, argument, inside);
}

static void bound_counters(analysis *analysis, const mr_op *loop) {
  bound_by_condition(analysis, loop, loop->regions[0]->last->operands[0], 0);
  int64_t trip_count = mr_trip_count(loop);
  for (int i = 0; trip_count > 0 && i < loop->operand_count; i++) {
    bound travel = (bound)mr_counter_step(loop, i) * (trip_count - 1);
    if (travel == 0) continue;
    range start = range_of(analysis, loop->operands[i]);
    range end = {start.least + travel, start.greatest + travel};
    record(analysis, loop->regions[1]->arguments.items[i], join(start, end));
  }
}

static void visit_block(analysis *analysis, mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    bool is_plain = mr_op_is_plain(op);
    for (int i = 0; i < op->region_count; i++) {
      if (is_plain && op->opcode == MR_OP_WHILE && i == 1) bound_counters(analysis, op);
      visit_block(analysis, op->regions[i]);
    }
    if (is_plain && op->result_count == 1 && has_range(op->results[0])) use_range(analysis, op);
  }
}

mr_status mr_use_ranges(mr_module *module) {
  mr_arena *scratch = mr_arena_create_child(module->arena);
  int count = module->value_count;
  analysis analysis = {module, count, MR_NEW_ARRAY(scratch, range, count),
                       MR_NEW_ARRAY(scratch, bool, count)};
  for (int i = 0; i < module->functions.count; i++) {
    visit_block(&analysis, module->functions.items[i]->body);
    mr_remove_dead_ops(module->functions.items[i]->body);
  }
  mr_arena_destroy(scratch);
  return MR_OK;
}
