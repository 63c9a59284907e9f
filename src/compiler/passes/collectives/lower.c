#include "compiler/passes/collectives/lower.h"

#include "compiler/passes/build.h"
#include "compiler/passes/collectives/reduce.h"
#include "compiler/passes/rewrite.h"

static mr_status lower_all_gather(const mr_collective_site *site) {
  mr_op *op = site->op;
  mr_arena *arena = site->builder->module->arena;
  int axis = (int)mr_get_integer(op->attributes, "all_gather_dim", 0);
  mr_collective_part *parts = MR_NEW_ARRAY(arena, mr_collective_part, op->operand_count);
  const mr_type **types = MR_NEW_ARRAY(arena, const mr_type *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) {
    parts[i] = mr_rows_from(op->operands[i]->type, axis);
    types[i] = op->results[i]->type;
  }
  mr_op_replace(op, mr_build_collective(site, MR_COLLECTIVE_ALL_GATHER, op->operand_count, parts,
                                        op->operands, types));
  return MR_OK;
}

// The pieces arrive stacked, and the move to their axis fuses into whatever reads them.
static mr_status lower_all_to_all(const mr_collective_site *site) {
  mr_op *op = site->op;
  int split_axis = (int)mr_get_integer(op->attributes, "split_dimension", 0);
  int64_t joined_axis = mr_get_integer(op->attributes, "concat_dimension", 0);
  mr_value **results = MR_NEW_ARRAY(site->builder->module->arena, mr_value *, op->result_count);
  for (int i = 0; i < op->result_count; i++) {
    mr_axes order = {0};
    for (int axis = 0; axis < mr_rank(op->operands[i]); axis++) {
      if (axis == joined_axis) mr_axes_add(&order, 0);
      mr_axes_add(&order, axis + 1);
    }
    mr_value *pieces = mr_build_exchange(site, op->operands[i], split_axis);
    pieces = mr_build_transpose(site->builder, pieces, mr_axes_list(&order));
    results[i] = mr_build_reshape(site->builder, pieces, mr_shape(op->results[i]));
  }
  mr_op_replace(op, results);
  return MR_OK;
}

// A table of -1 for each position.
static int *blank_table(const mr_module *module) {
  int count = mr_module_device_grid(module).device_count;
  int *table = MR_NEW_ARRAY(module->arena, int, count);
  for (int i = 0; i < count; i++) table[i] = -1;
  return table;
}

// `value` on the root of its group, and zeros elsewhere.
static mr_value *keep_on_root(const mr_collective_site *site, int index, mr_value *value) {
  const mr_builder *builder = site->builder;
  const mr_op *op = site->op;
  int *ranks = blank_table(builder->module);
  for (int g = 0; g < site->groups.list.count; g++) {
    mr_device_group group = site->groups.list.items[g];
    for (int rank = 0; rank < group.count; rank++) ranks[group.items[rank]] = rank;
  }
  mr_value *rank = mr_build_device_entry(builder, ranks);
  mr_value *zero = mr_build_like(builder, rank, 0);
  mr_value *root = zero;
  if (mr_get(op->attributes, "has_dynamic_root")) {
    root = mr_build_element(builder, op->operands[op->result_count], index);
    root = mr_build_binary(builder, MR_OP_MAXIMUM, root, zero);
  }
  mr_value *is_root = mr_build_compare(builder, "EQ", rank, root);
  return mr_build_select(builder, mr_build_filled(builder, is_root, mr_shape(value)), value,
                         mr_build_zeros(builder, value->type));
}

// Where the root is known only at run time, all but it put in zeros and the bits are merged.
static mr_value **broadcast_from_dynamic_roots(const mr_collective_site *site) {
  const mr_op *op = site->op;
  mr_arena *arena = site->builder->module->arena;
  mr_value **operands = MR_NEW_ARRAY(arena, mr_value *, op->result_count);
  const mr_type **types = MR_NEW_ARRAY(arena, const mr_type *, op->result_count);
  mr_collective_part *parts = MR_NEW_ARRAY(arena, mr_collective_part, op->result_count);
  for (int i = 0; i < op->result_count; i++) {
    operands[i] = keep_on_root(site, i, op->operands[i]);
    types[i] = op->results[i]->type;
    parts[i] = (mr_collective_part){1, mr_type_byte_size(types[i]), MR_REDUCE_OR};
  }
  return mr_build_collective(site, MR_COLLECTIVE_ALL_REDUCE, op->result_count, parts, operands,
                             types);
}

static mr_status lower_broadcast(const mr_collective_site *site) {
  mr_op *op = site->op;
  if (mr_get(op->attributes, "has_dynamic_root")) {
    mr_op_replace(op, broadcast_from_dynamic_roots(site));
    return MR_OK;
  }
  int *sources = blank_table(site->builder->module);
  for (int g = 0; g < site->groups.list.count; g++) {
    mr_device_group group = site->groups.list.items[g];
    for (int i = 0; i < group.count; i++) sources[group.items[i]] = group.items[0];
  }
  mr_op_replace(op, mr_build_permute_call(site, sources, op->operand_count, op->operands));
  return MR_OK;
}

static mr_status lower_reduction(const mr_collective_site *site) {
  mr_op *op = site->op;
  mr_value **results = mr_expand_all_reduce(site);
  for (int i = 0; op->opcode == MR_OP_COLLECTIVE_REDUCE && i < op->result_count; i++) {
    results[i] = keep_on_root(site, i, results[i]);
  }
  mr_op_replace(op, results);
  return MR_OK;
}

static mr_status lower_group_op(const mr_builder *builder, mr_op *op) {
  mr_collective_site site = {builder, op};
  MR_TRY(mr_resolve_groups(builder->module, op, &site.groups));
  for (int i = 0; i < op->operand_count; i++) {
    if (mr_rank(op->operands[i]) < MR_MAX_RANK) continue;
    return mr_op_error(op, MR_UNIMPLEMENTED, "expected fewer than %d dimensions", MR_MAX_RANK);
  }
  switch (op->opcode) {
    case MR_OP_ALL_GATHER:
      return lower_all_gather(&site);
    case MR_OP_ALL_TO_ALL:
      return lower_all_to_all(&site);
    case MR_OP_COLLECTIVE_BROADCAST:
      return lower_broadcast(&site);
    case MR_OP_REDUCE_SCATTER:
      return mr_replace_with(op, mr_expand_reduce_scatter(&site));
    default:
      return lower_reduction(&site);
  }
}

static mr_status lower_permute(const mr_builder *builder, mr_op *op) {
  int *sources = NULL;
  MR_TRY(mr_resolve_sources(builder->module, op, &sources));
  mr_op_replace(
      op, mr_build_permute_call(&(mr_collective_site){builder, op}, sources, 1, op->operands));
  return MR_OK;
}

static mr_status lower_send(const mr_builder *builder, mr_op *op) {
  if (mr_get_integer(op->attributes, "is_host_transfer", false)) return MR_OK;
  int *sources = NULL;
  MR_TRY(mr_resolve_sources(builder->module, op, &sources));
  int *targets = blank_table(builder->module);
  for (int i = 0; i < mr_module_device_grid(builder->module).device_count; i++) {
    if (sources[i] >= 0) targets[sources[i]] = i;
  }
  for (int i = 0; i < op->operand_count - 1; i++) {
    mr_build_send(&(mr_collective_site){builder, op}, targets, op->operands[i]);
  }
  return mr_replace_with(op, op->operands[op->operand_count - 1]);
}

static mr_status lower_receive(const mr_builder *builder, mr_op *op) {
  if (mr_get_integer(op->attributes, "is_host_transfer", false)) return MR_OK;
  int *sources = NULL;
  MR_TRY(mr_resolve_sources(builder->module, op, &sources));
  mr_value **results = MR_NEW_ARRAY(builder->module->arena, mr_value *, op->result_count);
  for (int i = 0; i < op->result_count - 1; i++) {
    results[i] =
        mr_build_receive(&(mr_collective_site){builder, op}, sources, op->results[i]->type);
  }
  results[op->result_count - 1] = op->operands[0];
  mr_op_replace(op, results);
  return MR_OK;
}

static mr_status lower_device_id(const mr_builder *builder, mr_op *op) {
  mr_opcode opcode = op->opcode == MR_OP_REPLICA_ID ? MR_OP_DIVIDE : MR_OP_REMAINDER;
  int partition_count = mr_module_device_grid(builder->module).partition_count;
  return mr_replace_with(
      op, mr_build_with_integer(builder, opcode, mr_build_position(builder), partition_count));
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
    {"send", MR_OP_SEND, lower_send},
    {"recv", MR_OP_RECV, lower_receive},
    {"partition-id", MR_OP_PARTITION_ID, lower_device_id},
    {"replica-id", MR_OP_REPLICA_ID, lower_device_id},
};

mr_status mr_lower_collectives_to_kernels(mr_module *module) {
  if (mr_module_device_grid(module).device_count == 1) return MR_OK;
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
