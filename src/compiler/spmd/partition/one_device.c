#include "compiler/spmd/partition/one_device.h"

#include "compiler/passes/build.h"
#include "compiler/passes/user_calls/site.h"
#include "compiler/spmd/propagation/prepare.h"

static mr_value *build_blank(const mr_builder *builder, const mr_type *type) {
  if (type->kind != MR_TYPE_TOKEN) return mr_build_zeros(builder, type);
  return mr_build_value(builder, MR_OP_AFTER_ALL, 0, NULL, type, NULL, NULL);
}

static mr_op *move_into_branch(const mr_builder *builder, mr_op *op, int device) {
  mr_arena *arena = builder->module->arena;
  int count = op->result_count;
  const mr_type **types = MR_NEW_ARRAY(arena, const mr_type *, count);
  for (int i = 0; i < count; i++) types[i] = op->results[i]->type;
  const mr_type *id_type = mr_tensor_type(arena, MR_U32, MR_NO_INTEGERS);
  mr_value *id = mr_build_value(builder, MR_OP_PARTITION_ID, 0, NULL, id_type, NULL, NULL);
  mr_value *distance =
      mr_build_with_integer(builder, MR_OP_SUBTRACT, mr_build_convert(builder, id, MR_I32), device);
  mr_op *branch = mr_build_op(builder, MR_OP_CASE, 1, &distance, count, types);
  mr_builder taken = mr_builder_in_new_region(builder, branch, 0, NULL);
  mr_block_insert(taken.block, NULL, op);
  mr_build_return(&taken, count, op->results);

  mr_builder passed = mr_builder_in_new_region(builder, branch, 0, NULL);
  mr_value **blanks = MR_NEW_ARRAY(arena, mr_value *, count);
  for (int i = 0; i < count; i++) blanks[i] = build_blank(&passed, types[i]);
  mr_build_return(&passed, count, blanks);
  return branch;
}

// Outside manual regions the program speaks of whole arrays, so the host must hear from it once.
void mr_confine_to_device(mr_local_op *op, bool is_in_manual_region) {
  const mr_builder *ops = &op->builder->ops;
  int unstated = mr_op_talks_to_host(op->whole) && !is_in_manual_region ? 0 : -1;
  int device = (int)mr_get_integer(op->attributes, MR_ONLY_DEVICE, unstated);
  if (device < 0) return;
  mr_op *local = ops->block->last;
  mr_op_set_attribute(ops->module, local, MR_ONLY_DEVICE, NULL);
  if (op->builder->grid->device_count == 1) return;
  const mr_op *branch = move_into_branch(ops, local, device);
  for (int i = 0; i < branch->result_count; i++) {
    op->results[i] = branch->results[i];
    if (mr_type_byte_size(op->results[i]->type) == 0) continue;
    op->results[i] = mr_build_broadcast_from(op->builder, op->results[i], device);
  }
}
