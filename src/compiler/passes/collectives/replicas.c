#include "compiler/passes/collectives/replicas.h"

#include "compiler/passes/build.h"
#include "compiler/passes/collectives/groups.h"
#include "compiler/passes/match.h"

static void set_table(mr_module *module, mr_op *op, const char *name, const int64_t *entries,
                      int64_t rows, int64_t columns) {
  const mr_type *type = mr_tensor_type(module->arena, MR_I64, MR_INTEGERS(rows, columns));
  mr_op_set_attribute(module, op, name, mr_dense_attribute(module->arena, type, entries));
}

static mr_status respell_groups(mr_module *module, mr_op *op) {
  mr_device_groups groups;
  MR_TRY(mr_resolve_groups(module, op, &groups));
  int64_t *table = MR_NEW_ARRAY(module->arena, int64_t, (size_t)groups.list.count * groups.largest);
  int64_t *entry = table;
  for (int g = 0; g < groups.list.count; g++) {
    mr_device_group group = groups.list.items[g];
    for (int i = 0; i < groups.largest; i++) *entry++ = i < group.count ? group.items[i] : -1;
  }
  set_table(module, op, "replica_groups", table, groups.list.count, groups.largest);
  return MR_OK;
}

static mr_status respell_pairs(mr_module *module, mr_op *op) {
  int *sources = NULL;
  MR_TRY(mr_resolve_sources(module, op, &sources));
  int device_count = mr_module_device_grid(module).device_count;
  int64_t *table = MR_NEW_ARRAY(module->arena, int64_t, 2 * device_count);
  int64_t count = 0;
  for (int target = 0; target < device_count; target++) {
    if (sources[target] < 0) continue;
    table[count++] = sources[target];
    table[count++] = target;
  }
  set_table(module, op, "source_target_pairs", table, count / 2, 2);
  return MR_OK;
}

static void respell_device_id(mr_module *module, mr_op *op) {
  mr_builder builder = mr_builder_before(module, op);
  mr_value *position =
      mr_build_value(&builder, MR_OP_REPLICA_ID, 0, NULL, op->results[0]->type, NULL, NULL);
  mr_opcode opcode = op->opcode == MR_OP_REPLICA_ID ? MR_OP_DIVIDE : MR_OP_REMAINDER;
  mr_value *id = mr_build_with_integer(&builder, opcode, position,
                                       mr_module_device_grid(module).partition_count);
  mr_op_replace(op, &id);
}

// XLA keeps the operand's type where the combiner has a wider one.
static void promote_operands(mr_module *module, mr_op *op) {
  mr_builder builder = mr_builder_before(module, op);
  for (int i = 0; i < op->result_count; i++) {
    const mr_type *type = op->results[i]->type;
    if (type->kind != MR_TYPE_TENSOR || type->quantization) continue;
    mr_op_set_operand(op, i, mr_build_convert(&builder, op->operands[i], type->element));
  }
}

static mr_status respell_block(mr_module *module, mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; i < op->region_count; i++) MR_TRY(respell_block(module, op->regions[i]));
    bool has_pairs = mr_get(op->attributes, "source_target_pairs");
    if (has_pairs) MR_TRY(respell_pairs(module, op));
    if (mr_get(op->attributes, "replica_groups")) MR_TRY(respell_groups(module, op));
    if (mr_op_has_scalar_regions(op) && mr_opcode_has_trait(op->opcode, MR_COLLECTIVE)) {
      promote_operands(module, op);
    }
    if (mr_opcode_has_trait(op->opcode, MR_COLLECTIVE)) {
      mr_op_set_attribute(module, op, "channel_handle", NULL);
      mr_op_set_attribute(module, op, "use_global_device_ids", NULL);
    }
    if (mr_opcode_has_trait(op->opcode, MR_DEVICE_DEPENDENT)) respell_device_id(module, op);
  }
  return MR_OK;
}

mr_status mr_flatten_devices(mr_module *module) {
  mr_device_grid grid = mr_module_device_grid(module);
  if (grid.device_count == 1) return MR_OK;
  for (int i = 0; i < module->functions.count; i++) {
    MR_TRY(respell_block(module, module->functions.items[i]->body));
  }
  mr_state_device_counts(module, grid.device_count, 1);
  return MR_OK;
}
