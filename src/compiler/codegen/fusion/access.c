#include "compiler/codegen/fusion/access.h"

#include "base/hash.h"

mr_access mr_access_in_order(mr_group *group, int64_t count) {
  return (mr_access){group, mr_hash_combine(0, (uint64_t)count), (double)count, .rows = count};
}

mr_access mr_access_at_random(mr_group *group, const mr_op *op, int operand, double evaluations) {
  uint64_t path = mr_hash_combine(mr_hash_combine(1, (uint64_t)op->id), (uint64_t)operand);
  return (mr_access){group, path, evaluations, .is_irregular = true};
}

bool mr_reduces_minor_axes(const mr_op *op) {
  if (op->opcode != MR_OP_REDUCE) return false;
  mr_integers axes = mr_get_integers(op->attributes, "dimensions");
  bool has_begun = false;
  for (int axis = 0; axis < mr_rank(op->operands[0]); axis++) {
    if (mr_dimension(op->operands[0], axis) == 1) continue;
    bool is_reduced = mr_integers_contain(axes, axis);
    if (has_begun && !is_reduced) return false;
    has_begun |= is_reduced;
  }
  return true;
}

// The same access at an index that the op has changed.
static mr_access moved(const mr_op *op, int operand, mr_access access, double share) {
  uint64_t step =
      mr_hash_combine(mr_attribute_hash(op->attributes), mr_type_hash(op->results[0]->type));
  bool is_shared = mr_is_free(op) || op->opcode == MR_OP_TRANSPOSE;
  if (!is_shared) step = mr_hash_combine((uint64_t)op->id, (uint64_t)operand);
  access.path = mr_hash_combine(access.path, step);
  access.evaluations *= share;
  access.rows = 0;
  return access;
}

static mr_access through_broadcast(const mr_op *op, mr_access access) {
  const mr_value *operand = op->operands[0];
  const mr_value *result = op->results[0];
  mr_integers axes = mr_get_integers(op->attributes, "broadcast_dimensions");
  int64_t last_axis = -1;
  bool is_ordered = true;
  for (int i = 0; i < axes.count; i++) {
    if (mr_dimension(operand, i) == 1) continue;
    is_ordered &= axes.items[i] > last_axis;
    last_axis = mr_max(last_axis, axes.items[i]);
  }
  // An element is computed once for the run of the loops inside the last one that it depends on.
  int64_t reuse = 1;
  for (int64_t axis = last_axis + 1; access.rows && axis < mr_rank(result); axis++) {
    reuse *= mr_dimension(result, axis);
  }
  int64_t count = mr_element_count(operand);
  if (!access.rows || !is_ordered || count * reuse != mr_element_count(result)) {
    return moved(op, 0, access, 1 / (double)reuse);
  }
  if (count <= access.rows) return mr_access_in_order(access.group, count);
  access.path = mr_hash_combine(access.path, (uint64_t)count);
  access.evaluations /= (double)reuse;
  return access;
}

static mr_access through_reduction(const mr_op *op, int operand, mr_access access) {
  // The inputs of one variadic reduction are read at the same index.
  int role = op->opcode == MR_OP_REDUCE || op->opcode == MR_OP_REDUCE_WINDOW ? 0 : operand;
  mr_access inner = moved(op, role, access, (double)mr_reduction_length(op));
  inner.rows = mr_reduces_minor_axes(op) ? access.rows : 0;
  inner.depth++;
  inner.is_irregular = true;
  return inner;
}

static mr_access through_gather(const mr_op *op, int operand, mr_access access) {
  mr_access inner = moved(op, operand, access, 1);
  inner.is_irregular |= operand == 0;
  if (operand == 0) return inner;
  double share =
      (double)mr_element_count(op->operands[1]) / (double)mr_element_count(op->results[0]);
  if (access.rows || share > 1) inner.evaluations *= share;
  return inner;
}

mr_access mr_access_through(const mr_op *op, int operand, mr_access access) {
  int64_t count = mr_element_count(op->operands[operand]);
  if (count == 1) return mr_access_in_order(access.group, 1);
  if (!mr_opcode_has_trait(op->opcode, MR_INDEX_MAP) && !mr_is_reduction(op)) return access;
  if (mr_keeps_layout(op)) return access;
  if (mr_is_reduction(op)) return through_reduction(op, operand, access);
  double share = (double)count / (double)mr_element_count(op->results[0]);
  switch (op->opcode) {
    case MR_OP_BROADCAST_IN_DIM:
      return through_broadcast(op, access);
    case MR_OP_GATHER:
      return through_gather(op, operand, access);
    case MR_OP_PAD:
    case MR_OP_CONCATENATE:
      return moved(op, operand, access, share < 1 ? share : 1);
    case MR_OP_DYNAMIC_UPDATE_SLICE:
      if (operand == 0) return access;
      access.is_irregular |= !mr_has_constant_starts(op);
      return moved(op, operand, access, mr_has_constant_starts(op) ? share : 1);
    case MR_OP_DYNAMIC_SLICE:
      access.is_irregular = true;
      return moved(op, operand, access, 1);
    default:
      return moved(op, operand, access, 1);
  }
}
