#include "compiler/passes/match.h"
#include "ir/builder.h"

#include <math.h>
#include <string.h>

bool mr_op_is_pinned(const mr_op *op) {
  return mr_get(op->attributes, "sdy.sharding") || mr_get(op->attributes, "mhlo.sharding");
}

static bool is_plain_type(const mr_type *type) {
  if (type->kind == MR_TYPE_TOKEN) return true;
  return type->kind == MR_TYPE_TENSOR && !type->quantization && mr_type_is_static(type);
}

bool mr_op_is_plain(const mr_op *op) {
  for (int i = 0; i < op->operand_count; i++) {
    if (!is_plain_type(op->operands[i]->type)) return false;
  }
  for (int i = 0; i < op->result_count; i++) {
    if (!is_plain_type(op->results[i]->type)) return false;
  }
  return !mr_op_is_pinned(op);
}

static bool communicates(const mr_op *op) {
  for (int i = 0; i < op->region_count; i++) {
    MR_FOR_EACH_OP (inner, op->regions[i]) {
      if (communicates(inner)) return true;
    }
  }
  return mr_opcode_has_trait(op->opcode, MR_COLLECTIVE);
}

bool mr_op_is_pure(const mr_op *op) {
  return !mr_op_has_side_effect(op) && !communicates(op);
}

bool mr_op_is_control_flow(const mr_op *op) {
  return op->opcode == MR_OP_WHILE || op->opcode == MR_OP_CASE || op->opcode == MR_OP_IF;
}

bool mr_op_has_scalar_regions(const mr_op *op) {
  switch (op->opcode) {
    case MR_OP_ALL_REDUCE:
    case MR_OP_COLLECTIVE_REDUCE:
    case MR_OP_KERNEL_CALL:
    case MR_OP_MAP:
    case MR_OP_REDUCE:
    case MR_OP_REDUCE_SCATTER:
    case MR_OP_REDUCE_WINDOW:
    case MR_OP_SCAN:
    case MR_OP_SCATTER:
    case MR_OP_SELECT_AND_SCATTER:
    case MR_OP_SORT:
      return op->region_count > 0;
    default:
      return false;
  }
}

bool mr_op_is_elementwise(const mr_op *op) {
  if (op->opcode != MR_OP_BITCAST_CONVERT) return mr_opcode_has_trait(op->opcode, MR_ELEMENTWISE);
  return mr_rank(op->operands[0]) == mr_rank(op->results[0]);
}

bool mr_op_fits_scalar_region(const mr_op *op) {
  return op->opcode == MR_OP_CONSTANT || mr_op_is_elementwise(op) ||
         mr_opcode_has_trait(op->opcode, MR_INDEX_MAP | MR_TERMINATOR);
}

bool mr_region_is_scalar(const mr_block *region) {
  MR_FOR_EACH_OP (op, region) {
    if (!mr_op_fits_scalar_region(op)) return false;
  }
  return true;
}

bool mr_op_is_custom_call(const mr_op *op, const char *target) {
  return op->opcode == MR_OP_CUSTOM_CALL &&
         mr_get_text_is(op->attributes, "call_target_name", target);
}

static const char *const annotating_ops[] = {
    "stablehlo.optimization_barrier",
    "sdy.sharding_constraint",
    "sdy.reshard",
    "sdy.propagation_barrier",
    "sdy.sharding_group",
    "sdy.data_flow_edge",
    "sdy.all_gather",
    "sdy.all_reduce",
    "sdy.all_slice",
    "sdy.all_to_all",
    "sdy.collective_permute",
    "sdy.reduce_scatter",
    "sdy.replicated_to_unreduced",
    "sdy.sharded_to_unreduced",
};

static const char *const annotating_calls[] = {
    "Sharding",
    "SPMDFullToShardShape",
    "SPMDShardToFullShape",
    "LayoutConstraint",
    "MoveToDevice",
    "MoveToHost",
    "annotate_device_placement",
    "xla.sdy.FuncResultSharding",
    "xla.sdy.GlobalToLocalShape",
    "xla.sdy.LocalToGlobalShape",
    "xla.sdy.ShardingGroup",
};

bool mr_op_is_annotation(const mr_op *op) {
  for (size_t i = 0; i < MR_COUNT_OF(annotating_calls); i++) {
    if (mr_op_is_custom_call(op, annotating_calls[i])) return true;
  }
  if (op->opcode != MR_OP_UNKNOWN && op->opcode != MR_OP_OPTIMIZATION_BARRIER) return false;
  for (size_t i = 0; i < MR_COUNT_OF(annotating_ops); i++) {
    if (strcmp(op->name, annotating_ops[i]) == 0) return true;
  }
  return false;
}

mr_op *mr_match(const mr_value *value, mr_opcode opcode) {
  mr_op *producer = mr_value_made_by(value, opcode);
  return producer && mr_op_is_plain(producer) ? producer : NULL;
}

const mr_attribute *mr_match_constant(const mr_value *value) {
  return mr_match(value, MR_OP_CONSTANT) ? mr_value_constant(value) : NULL;
}

const mr_attribute *mr_match_splat(const mr_value *value) {
  const mr_attribute *dense = mr_match_constant(value);
  return dense && dense->is_splat ? dense : NULL;
}

bool mr_match_integer(const mr_value *value, int64_t *out_integer) {
  mr_element_type type = value->type->element;
  const mr_attribute *splat = mr_match_splat(value);
  if (!splat || !(mr_is_integer(type) || type == MR_BOOL)) return false;
  *out_integer = mr_load_integer(type, splat->data, 0);
  return type != MR_U64 || *out_integer >= 0;
}

bool mr_is_splat_of(const mr_value *value, double number) {
  const mr_attribute *splat = mr_match_splat(value);
  if (!splat || mr_is_complex(value->type->element)) return false;
  return mr_load_real(value->type->element, splat->data, 0) == number;
}

int64_t mr_dense_index(const mr_attribute *dense, int64_t position) {
  int64_t index = mr_load_integer(dense->type->element, mr_dense_element(dense, position), 0);
  return dense->type->element == MR_U64 && index < 0 ? INT64_MAX : index;
}

int64_t mr_integer_greatest(mr_element_type type) {
  if (type == MR_BOOL) return 1;
  int bits = mr_traits(type)->bits - mr_is_signed(type);
  return bits >= 63 ? INT64_MAX : (INT64_C(1) << bits) - 1;
}

int64_t mr_integer_least(mr_element_type type) {
  return mr_is_signed(type) ? -mr_integer_greatest(type) - 1 : 0;
}

mr_opcode mr_match_combiner(const mr_block *region) {
  if (region->arguments.count != 2 || region->first->next != region->last) return MR_OP_UNKNOWN;
  const mr_op *op = region->first;
  if (op->operand_count != 2 || op->result_count != 1) return MR_OP_UNKNOWN;
  if (region->last->operands[0] != op->results[0]) return MR_OP_UNKNOWN;
  mr_value *const *arguments = region->arguments.items;
  bool is_in_order = op->operands[0] == arguments[0] && op->operands[1] == arguments[1];
  bool is_swapped = op->operands[0] == arguments[1] && op->operands[1] == arguments[0];
  bool matches = is_in_order || (is_swapped && mr_opcode_has_trait(op->opcode, MR_COMMUTATIVE));
  return matches ? op->opcode : MR_OP_UNKNOWN;
}

static bool is_number(const mr_value *value, double number) {
  const mr_attribute *splat = mr_match_splat(value);
  if (!splat || !mr_is_complex(value->type->element)) return mr_is_splat_of(value, number);
  mr_element_type part = mr_real_type(value->type->element);
  return mr_load_real(part, splat->data, 0) == number && mr_load_real(part, splat->data, 1) == 0;
}

static bool is_extreme(const mr_value *value, bool is_greatest) {
  mr_element_type type = value->type->element;
  if (mr_is_float(type)) return mr_is_splat_of(value, is_greatest ? INFINITY : -INFINITY);
  const mr_attribute *splat = mr_match_splat(value);
  if (!splat || mr_is_complex(type)) return false;
  int64_t greatest = type == MR_U64 ? -1 : mr_integer_greatest(type);
  return mr_load_integer(type, splat->data, 0) == (is_greatest ? greatest : mr_integer_least(type));
}

bool mr_is_adding_scatter(const mr_op *op) {
  return op->opcode == MR_OP_SCATTER && op->result_count == 1 && mr_op_is_plain(op) &&
         mr_match_combiner(op->regions[0]) == MR_OP_ADD &&
         op->operands[0]->type->element == op->results[0]->type->element;
}

bool mr_is_identity_of(mr_opcode combiner, const mr_value *value) {
  switch (combiner) {
    case MR_OP_ADD:
    case MR_OP_OR:
    case MR_OP_XOR:
      return is_number(value, 0);
    case MR_OP_MULTIPLY:
      return is_number(value, 1);
    case MR_OP_AND:
      return mr_is_signed(value->type->element) ? is_number(value, -1) : is_extreme(value, true);
    case MR_OP_MAXIMUM:
      return is_extreme(value, false);
    case MR_OP_MINIMUM:
      return is_extreme(value, true);
    default:
      return false;
  }
}

// An index out of range picks the last branch.
bool mr_is_small_product(const mr_op *dot) {
  enum {
    MOST_MULTIPLICATIONS = 1 << 18,
    DEEPEST = 4096
  };  // A deeper sum needs blocks for accuracy.
  mr_integers contracting = mr_op_dot_axes(dot).left_contracting;
  double depth = 1;
  for (int i = 0; i < contracting.count; i++)
    depth *= (double)mr_dimension(dot->operands[0], contracting.items[i]);
  const mr_op *loop = dot->block->parent;
  while (loop && loop->opcode != MR_OP_WHILE) loop = loop->block->parent;
  double work = depth * (double)mr_element_count(dot->results[0]);
  return loop && depth <= DEEPEST && work <= MOST_MULTIPLICATIONS;
}

mr_block *mr_match_taken_branch(const mr_op *op) {
  int64_t index = 0;
  if (op->opcode != MR_OP_CASE) return NULL;
  if (op->region_count > 1 && !mr_match_integer(op->operands[0], &index)) return NULL;
  return op->regions[index < 0 || index >= op->region_count ? op->region_count - 1 : index];
}

bool mr_is_defined_inside(const mr_value *value, const mr_op *op) {
  for (const mr_block *block = mr_value_block(value); block && block->parent;) {
    if (block->parent == op) return true;
    block = block->parent->block;
  }
  return false;
}
