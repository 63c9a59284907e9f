// On a single device, a collective has only itself to talk to. For several, see collectives/.
#include <string.h>

#include "compiler/passes/build.h"
#include "compiler/passes/collectives/groups.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

// A table of groups or pairs that names another device belongs to a program for several.
static bool names_only_device_zero(const mr_attribute *table) {
  if (!table || table->kind != MR_ATTRIBUTE_DENSE) return true;
  int64_t count = table->is_splat ? 1 : mr_type_element_count(table->type);
  for (int64_t i = 0; i < count; i++) {
    if (mr_dense_index(table, i) > 0) return false;
  }
  return true;
}

static bool keeps_shapes(int count, mr_value *const *from, mr_value *const *to) {
  for (int i = 0; i < count; i++) {
    if (!mr_integers_equal(mr_shape(from[i]), mr_shape(to[i]))) return false;
  }
  return true;
}

static mr_status lower_group_op(const mr_builder *builder, mr_op *op) {
  if (!names_only_device_zero(mr_get(op->attributes, "replica_groups"))) return MR_OK;
  if (op->result_count > op->operand_count) return MR_OK;
  if (!keeps_shapes(op->result_count, op->operands, op->results)) return MR_OK;
  mr_value **results = MR_NEW_ARRAY(builder->module->arena, mr_value *, op->result_count);
  for (int i = 0; i < op->result_count; i++) {
    results[i] = mr_build_convert(builder, op->operands[i], op->results[i]->type->element);
  }
  mr_op_replace(op, results);
  return MR_OK;
}

// A device that is no pair's target gets zeros.
static mr_status lower_permute(const mr_builder *builder, mr_op *op) {
  const mr_attribute *pairs = mr_get(op->attributes, "source_target_pairs");
  if (!names_only_device_zero(pairs)) return MR_OK;
  bool receives = pairs && pairs->size > 0;
  return mr_replace_with(
      op, receives ? op->operands[0] : mr_build_zeros(builder, op->results[0]->type));
}

static mr_status lower_device_id(const mr_builder *builder, mr_op *op) {
  return mr_replace_with(op, mr_build_zeros(builder, op->results[0]->type));
}

static bool have_same_types(int count, mr_value *const *from, mr_value *const *to) {
  for (int i = 0; i < count; i++) {
    if (!mr_type_equal(from[i]->type, to[i]->type)) return false;
  }
  return true;
}

static mr_status lower_manual_computation(const mr_builder *builder, mr_op *op) {
  bool is_computation = strcmp(op->name, "sdy.manual_computation") == 0 ||
                        strcmp(op->name, "sdy.named_computation") == 0;
  if (!is_computation || op->region_count != 1) return MR_OK;
  mr_block *body = op->regions[0];
  bool is_whole = body->last && body->arguments.count == op->operand_count &&
                  body->last->operand_count == op->result_count &&
                  have_same_types(op->operand_count, op->operands, body->arguments.items) &&
                  have_same_types(op->result_count, op->results, body->last->operands);
  if (is_whole) mr_replace_with_block(builder, op, body, op->operands);
  return MR_OK;
}

static const mr_rule rules[] = {
    {"all-gather", MR_OP_ALL_GATHER, lower_group_op},
    {"all-reduce", MR_OP_ALL_REDUCE, lower_group_op},
    {"all-to-all", MR_OP_ALL_TO_ALL, lower_group_op},
    {"collective-broadcast", MR_OP_COLLECTIVE_BROADCAST, lower_group_op},
    {"collective-reduce", MR_OP_COLLECTIVE_REDUCE, lower_group_op},
    {"cross-replica-sum", MR_OP_CROSS_REPLICA_SUM, lower_group_op},
    {"reduce-scatter", MR_OP_REDUCE_SCATTER, lower_group_op},
    {"collective-permute", MR_OP_COLLECTIVE_PERMUTE, lower_permute},
    {"partition-id", MR_OP_PARTITION_ID, lower_device_id},
    {"replica-id", MR_OP_REPLICA_ID, lower_device_id},
    {"manual-computation", MR_OP_UNKNOWN, lower_manual_computation},
};

// The work is done where it is started, so there is nothing left to wait for.
static mr_status lower_async(const mr_builder *builder, mr_op *op) {
  mr_op *start = mr_value_made_by(op->operands[0], MR_OP_ASYNC_START);
  if (!start || !mr_value_has_one_use(op->operands[0])) return MR_OK;
  mr_builder at_start = mr_builder_before(builder->module, start);
  mr_replace_with_block(&at_start, op, start->regions[0], start->operands);
  return MR_OK;
}

mr_status mr_lower_collectives(mr_module *module) {
  static const mr_rule async_rule = {"async", MR_OP_ASYNC_DONE, lower_async};
  MR_TRY(mr_apply_rules(module, &async_rule, 1));
  if (mr_module_device_grid(module).device_count > 1) return MR_OK;
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
