#include "backends/pjrt/lowering/collectives.h"

#include "compiler/passes/build.h"
#include "compiler/passes/collectives/groups.h"
#include "compiler/passes/rewrite.h"

// A collective that has a root in each group.
typedef struct rooted {
  const mr_builder *builder;
  const mr_op *op;
  mr_device_groups groups;
  int device_count;
  int32_t *ranks;  // Of each device in its group, or -1.
  mr_value *rank;  // This device's.
} rooted;

static const mr_attribute *table_of(mr_arena *arena, const int64_t *entries, int64_t rows,
                                    int64_t columns) {
  return mr_dense_attribute(arena, mr_tensor_type(arena, MR_I64, MR_INTEGERS(rows, columns)),
                            entries);
}

static mr_status start_rooted(const mr_builder *builder, const mr_op *op, rooted *out_site) {
  mr_arena *arena = builder->module->arena;
  rooted site = {builder, op, .device_count = mr_module_device_grid(builder->module).device_count};
  MR_TRY(mr_resolve_groups(builder->module, op, &site.groups));
  site.ranks = MR_NEW_ARRAY(arena, int32_t, site.device_count);
  for (int i = 0; i < site.device_count; i++) site.ranks[i] = -1;
  for (int g = 0; g < site.groups.list.count; g++) {
    mr_device_group group = site.groups.list.items[g];
    for (int rank = 0; rank < group.count; rank++) site.ranks[group.items[rank]] = rank;
  }
  const mr_type *list = mr_tensor_type(arena, MR_I32, MR_INTEGERS(site.device_count));
  mr_value *replica = mr_build_value(builder, MR_OP_REPLICA_ID, 0, NULL,
                                     mr_tensor_type(arena, MR_U32, MR_NO_INTEGERS), NULL, NULL);
  site.rank = mr_build_slice_at(
      builder, mr_build_constant(builder, mr_dense_attribute(arena, list, site.ranks)), 0, replica);
  *out_site = site;
  return MR_OK;
}

static mr_value *choose_by_rank(const rooted *site, const char *direction, mr_value *bound,
                                mr_value *if_true, mr_value *if_false) {
  const mr_builder *builder = site->builder;
  mr_value *holds = mr_build_compare(builder, direction, site->rank, bound);
  return mr_build_select(builder, mr_build_filled(builder, holds, mr_shape(if_true)), if_true,
                         if_false);
}

static mr_value *root_of(const rooted *site, int index) {
  const mr_builder *builder = site->builder;
  mr_value *zero = mr_build_like(builder, site->rank, 0);
  if (!mr_get(site->op->attributes, "has_dynamic_root")) return zero;
  mr_value *root = mr_build_element(builder, site->op->operands[site->op->result_count], index);
  return mr_build_binary(builder, MR_OP_MAXIMUM, root, zero);
}

// Each member's value goes `distance` ranks on, around its group.
static mr_value *rotate(const rooted *site, mr_value *value, int distance) {
  mr_arena *arena = site->builder->module->arena;
  int64_t *pairs = MR_NEW_ARRAY(arena, int64_t, 2 * site->device_count);
  int64_t count = 0;
  for (int g = 0; g < site->groups.list.count; g++) {
    mr_device_group group = site->groups.list.items[g];
    for (int rank = 0; rank < group.count; rank++) {
      pairs[count++] = group.items[rank];
      pairs[count++] = group.items[(rank + distance) % group.count];
    }
  }
  return mr_build_value(site->builder, MR_OP_COLLECTIVE_PERMUTE, 1, &value, value->type,
                        "source_target_pairs", table_of(arena, pairs, count / 2, 2));
}

// Each round doubles the number of members that have the root's value. A flag travels with the
// value, since the root may be known only at run time.
static mr_value *broadcast(const rooted *site, int index) {
  const mr_builder *builder = site->builder;
  mr_value *given = site->op->operands[index];
  mr_value *root = root_of(site, index);
  mr_value *value = choose_by_rank(site, "EQ", root, given, mr_build_zeros(builder, given->type));
  mr_value *has_value = mr_build_compare(builder, "EQ", site->rank, root);
  for (int distance = 1; distance < site->groups.largest; distance *= 2) {
    value = mr_build_select(builder, mr_build_filled(builder, has_value, mr_shape(value)), value,
                            rotate(site, value, distance));
    has_value = mr_build_binary(builder, MR_OP_OR, has_value, rotate(site, has_value, distance));
  }
  return value;
}

static mr_status lower_broadcast(const mr_builder *builder, mr_op *op) {
  rooted site;
  MR_TRY(start_rooted(builder, op, &site));
  mr_value **results = MR_NEW_ARRAY(builder->module->arena, mr_value *, op->result_count);
  for (int i = 0; i < op->result_count; i++) results[i] = broadcast(&site, i);
  mr_op_replace(op, results);
  return MR_OK;
}

// An all_reduce wants every device in a group, so those that are in none get one each.
static const mr_attribute *covering_groups(const rooted *site) {
  mr_arena *arena = site->builder->module->arena;
  int64_t width = site->groups.largest;
  int64_t *table = MR_NEW_ARRAY(arena, int64_t, site->device_count * width);
  for (int64_t i = 0; i < site->device_count * width; i++) table[i] = -1;
  int64_t rows = 0;
  for (; rows < site->groups.list.count; rows++) {
    mr_device_group group = site->groups.list.items[rows];
    for (int rank = 0; rank < group.count; rank++) table[rows * width + rank] = group.items[rank];
  }
  for (int device = 0; device < site->device_count; device++) {
    if (site->ranks[device] < 0) table[rows++ * width] = device;
  }
  return table_of(arena, table, rows, width);
}

static mr_status lower_reduction(const mr_builder *builder, mr_op *op) {
  rooted site;
  MR_TRY(start_rooted(builder, op, &site));
  mr_value **results = MR_NEW_ARRAY(builder->module->arena, mr_value *, op->result_count);
  for (int i = 0; i < op->result_count; i++) {
    const mr_type *type = op->results[i]->type;
    mr_value *total = mr_build_value(builder, MR_OP_ALL_REDUCE, 1, &op->operands[i], type,
                                     "replica_groups", covering_groups(&site));
    mr_copy_region(builder, total->producer, op->regions[0]);
    results[i] =
        choose_by_rank(&site, "EQ", root_of(&site, i), total, mr_build_zeros(builder, type));
  }
  mr_op_replace(op, results);
  return MR_OK;
}

static mr_status lower_all_to_all(const mr_builder *builder, mr_op *op) {
  if (op->operand_count == 1) return MR_OK;
  mr_value **results = MR_NEW_ARRAY(builder->module->arena, mr_value *, op->result_count);
  for (int i = 0; i < op->result_count; i++) {
    results[i] = mr_build_value(builder, MR_OP_ALL_TO_ALL, 1, &op->operands[i],
                                op->results[i]->type, NULL, NULL);
    results[i]->producer->attributes = op->attributes;
  }
  mr_op_replace(op, results);
  return MR_OK;
}

mr_status mr_lower_rare_collectives(mr_module *module) {
  static const mr_rule rules[] = {
      {"collective-broadcast", MR_OP_COLLECTIVE_BROADCAST, lower_broadcast},
      {"collective-reduce", MR_OP_COLLECTIVE_REDUCE, lower_reduction},
      {"all-to-all", MR_OP_ALL_TO_ALL, lower_all_to_all},
  };
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
