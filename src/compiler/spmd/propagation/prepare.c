#include "compiler/spmd/propagation/prepare.h"

#include <stdlib.h>

#include "compiler/passes/build.h"
#include "compiler/passes/match.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"
#include "compiler/spmd/propagation/stated.h"

// The most ops in a formula of constants that is copied for each of its users.
#define MAX_COPIED_OPS 24

typedef struct preparer {
  mr_arena *scratch;
  mr_meshes meshes;
} preparer;

static mr_value *constrain(const mr_builder *builder, mr_value *value,
                           const mr_sharding *sharding) {
  if (!sharding || value->type->kind != MR_TYPE_TENSOR) return value;
  mr_arena *arena = builder->module->arena;
  const char *text = mr_sharding_text(arena, sharding, MR_MESH_BY_NAME);
  value = mr_build_value(builder, MR_OP_UNKNOWN, 1, &value, value->type, "sharding",
                         mr_opaque_attribute(arena, text));
  value->producer->name = MR_SHARDING_CONSTRAINT;
  return value;
}

static mr_status check_count(mr_shardings shardings, int count) {
  if (shardings.count <= 1 || shardings.count == count) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT, "%d shardings are given for %d values",
                          shardings.count, count);
}

// One sharding serves for all.
static const mr_sharding *sharding_at(mr_shardings shardings, int position) {
  return shardings.count ? shardings.items[shardings.count > 1 ? position : 0] : NULL;
}

static mr_status constrain_operands(const mr_builder *builder, mr_op *op, mr_shardings shardings) {
  MR_TRY(check_count(shardings, op->operand_count));
  for (int i = 0; i < op->operand_count; i++) {
    mr_op_set_operand(op, i, constrain(builder, op->operands[i], sharding_at(shardings, i)));
  }
  return MR_OK;
}

static mr_status constrain_results(mr_module *module, mr_op *op, mr_shardings shardings) {
  if (op->result_count) MR_TRY(check_count(shardings, op->result_count));
  mr_builder after = {module, op->block, op->next, op->location};
  for (int i = 0; i < op->result_count; i++) {
    mr_value *constrained = constrain(&after, op->results[i], sharding_at(shardings, i));
    if (constrained == op->results[i]) continue;
    mr_value_replace_uses(op->results[i], constrained);
    mr_op_set_operand(constrained->producer, 0, op->results[i]);
  }
  return MR_OK;
}

static mr_status parse(const preparer *preparer, const char *text, mr_shardings *out_shardings) {
  *out_shardings = (mr_shardings){0};
  return text ? mr_shardings_parse(preparer->scratch, preparer->meshes, text, out_shardings)
              : MR_OK;
}

static bool have_same_types(int count, mr_value *const *values, int other_count,
                            mr_value *const *others) {
  for (int i = 0; i < count && count == other_count; i++) {
    if (!mr_type_equal(values[i]->type, others[i]->type)) return false;
  }
  return count == other_count;
}

static mr_status expect_pass_through(const mr_op *op) {
  if (op->operand_count == 1 && have_same_types(1, op->operands, op->result_count, op->results)) {
    return MR_OK;
  }
  return mr_status_create(MR_INVALID_ARGUMENT, "expected an operand and a result of one type");
}

static mr_status inline_named_computation(const preparer *preparer, const mr_builder *builder,
                                          mr_op *op) {
  mr_block *body = op->region_count == 1 ? op->regions[0] : NULL;
  if (!body || !body->last ||
      !have_same_types(op->operand_count, op->operands, body->arguments.count,
                       body->arguments.items) ||
      !have_same_types(op->result_count, op->results, body->last->operand_count,
                       body->last->operands)) {
    return mr_status_create(MR_INVALID_ARGUMENT, "expected a body with the op's own types");
  }
  mr_shardings shardings;
  MR_TRY(parse(preparer, mr_spelling_of(op->attributes, "in_shardings"), &shardings));
  MR_TRY(constrain_operands(builder, op, shardings));
  MR_TRY(parse(preparer, mr_spelling_of(op->attributes, "out_shardings"), &shardings));
  MR_TRY(constrain_results(builder->module, op, shardings));
  mr_replace_with_block(builder, op, body, op->operands);
  return MR_OK;
}

// Two ends of a manual region that differ only in the constraints after them must not be merged.
static void keep_apart(mr_module *module, mr_op *op) {
  mr_op_set_attribute(module, op, "has_side_effect", mr_bool_attribute(true));
}

// XLA's round-trip form of a manual computation has one call at each end, for all the values.
static mr_status split_round_trip(const preparer *preparer, const mr_builder *builder, mr_op *op,
                                  bool is_entry) {
  if (op->operand_count != op->result_count) {
    return mr_status_create(MR_INVALID_ARGUMENT, "expected a result for each operand");
  }
  const char *name = is_entry ? "xla.sdy.in_shardings" : "xla.sdy.out_shardings";
  mr_shardings shardings;
  MR_TRY(parse(preparer, mr_frontend_spelling_of(op->attributes, name), &shardings));
  MR_TRY(is_entry ? constrain_operands(builder, op, shardings)
                  : constrain_results(builder->module, op, shardings));
  const mr_attribute *target =
      mr_string_attribute(builder->module->arena, is_entry ? MR_FULL_TO_SHARD : MR_SHARD_TO_FULL);
  mr_value **results = MR_NEW_ARRAY(preparer->scratch, mr_value *, op->result_count);
  for (int i = 0; i < op->result_count; i++) {
    results[i] = mr_build_value(builder, MR_OP_CUSTOM_CALL, 1, &op->operands[i],
                                op->results[i]->type, "call_target_name", target);
    keep_apart(builder->module, results[i]->producer);
  }
  mr_op_replace(op, results);
  return MR_OK;
}

// On whole arrays, Shardy's collectives do nothing but change the sharding.
static const char *resharding_attribute(const mr_op *op) {
  if (op->opcode != MR_OP_UNKNOWN || strncmp(op->name, "sdy.", 4) != 0) return NULL;
  if (mr_get(op->attributes, "out_sharding")) return "out_sharding";
  bool is_reshard = mr_op_is_named(op, "sdy.reshard") || mr_op_is_named(op, "sdy.data_flow_edge");
  return is_reshard ? "sharding" : NULL;
}

static mr_status respell_group(const mr_builder *builder, mr_op *op) {
  const char *id = mr_frontend_spelling_of(op->attributes, "xla.sdy.sharding_group_id");
  mr_op *group = mr_build_op(builder, MR_OP_UNKNOWN, op->operand_count, op->operands, 0, NULL);
  group->name = MR_SHARDING_GROUP;
  mr_set_integer(builder, group, "group_id", id ? strtoll(id, NULL, 10) : 0);
  if (!mr_op_is_used(op)) {
    mr_op_erase(op);
    return MR_OK;
  }
  MR_TRY(expect_pass_through(op));
  return mr_replace_with(op, op->operands[0]);
}

static bool acts_on_one_device(const mr_op *op, const mr_sharding *sharding) {
  if (!sharding || !mr_sharding_is_single_device(sharding) || op->region_count) return false;
  if (op->opcode == MR_OP_UNKNOWN || mr_op_is_annotation(op)) return false;
  return op->opcode == MR_OP_CUSTOM_CALL || mr_op_has_side_effect(op);
}

// Propagation looks into loops, branches and manual computations, and no other region.
static bool is_in_opaque_region(const mr_op *op) {
  for (const mr_op *parent = op->block->parent; parent; parent = parent->block->parent) {
    bool is_open = mr_op_is_control_flow(parent) || mr_op_is_named(parent, MR_MANUAL_COMPUTATION) ||
                   mr_op_is_named(parent, "sdy.named_computation");
    if (!is_open) return true;
  }
  return false;
}

static mr_status respell(const preparer *preparer, const mr_builder *builder, mr_op *op) {
  mr_module *module = builder->module;
  MR_TRY(mr_list_replica_groups(module, preparer->meshes, op));
  mr_shardings shardings;
  MR_TRY(mr_read_stated_shardings(preparer->scratch, preparer->meshes, op->attributes, &shardings));
  op->attributes = mr_without_shardings(module->arena, op->attributes);
  const char *resharding = resharding_attribute(op);
  if (resharding) MR_TRY(parse(preparer, mr_spelling_of(op->attributes, resharding), &shardings));
  bool is_opaque = is_in_opaque_region(op);
  if (!is_opaque) MR_TRY(constrain_results(module, op, shardings));

  bool is_hint =
      mr_op_is_named(op, MR_SHARDING_CONSTRAINT) || mr_op_is_named(op, MR_PROPAGATION_BARRIER);
  bool is_spent = resharding || mr_op_is_custom_call(op, "Sharding") ||
                  mr_op_is_custom_call(op, "xla.sdy.FuncResultSharding") || (is_hint && is_opaque);
  if (is_hint || is_spent) MR_TRY(expect_pass_through(op));
  if (is_spent) return mr_replace_with(op, op->operands[0]);
  if (mr_get(op->attributes, MR_ONLY_DEVICE)) mr_op_set_attribute(module, op, MR_ONLY_DEVICE, NULL);
  if (!is_opaque && acts_on_one_device(op, sharding_at(shardings, 0))) {
    mr_set_integer(builder, op, MR_ONLY_DEVICE, mr_mesh_device_id(shardings.items[0]->mesh, 0));
    mr_op_set_attribute(module, op, "sdy.sharding_rule", NULL);
  }
  if (mr_op_is_custom_call(op, MR_SHARD_TO_FULL)) keep_apart(module, op);
  if (mr_op_is_named(op, "sdy.named_computation")) {
    return inline_named_computation(preparer, builder, op);
  }
  if (mr_op_is_custom_call(op, "xla.sdy.ShardingGroup")) return respell_group(builder, op);
  bool is_entry = mr_op_is_custom_call(op, "xla.sdy.GlobalToLocalShape");
  if (is_entry || mr_op_is_custom_call(op, "xla.sdy.LocalToGlobalShape")) {
    return split_round_trip(preparer, builder, op, is_entry);
  }
  return MR_OK;
}

static mr_status respell_block(const preparer *preparer, mr_module *module, mr_block *block) {
  MR_FOR_EACH_OP (op, block) {
    for (int i = 0; i < op->region_count; i++) {
      MR_TRY(respell_block(preparer, module, op->regions[i]));
    }
    mr_builder builder = mr_builder_before(module, op);
    MR_TRY(mr_blame_op(op, respell(preparer, &builder, op)));
  }
  return MR_OK;
}

// How many ops make up a value that costs nothing to make again in another tiling, or 0.
static int formula_size(const mr_op *op, const int *sizes) {
  if (op->result_count != 1 || mr_rank(op->results[0]) == 0) return 0;
  bool is_cheap = op->opcode == MR_OP_CONSTANT || op->opcode == MR_OP_IOTA ||
                  op->opcode == MR_OP_BROADCAST_IN_DIM || op->opcode == MR_OP_RESHAPE ||
                  mr_op_is_elementwise(op);
  int size = 1;
  for (int i = 0; is_cheap && i < op->operand_count; i++) {
    size += sizes[op->operands[i]->id];
    is_cheap = sizes[op->operands[i]->id] || mr_rank(op->operands[i]) == 0;
  }
  return is_cheap && size <= MAX_COPIED_OPS ? size : 0;
}

// A shared constant would tie together the shardings of users that have nothing else in common.
static void copy_formulas(mr_module *module, mr_block *block, int *sizes) {
  MR_FOR_EACH_OP (op, block) {
    if (op->result_count == 1) sizes[op->results[0]->id] = formula_size(op, sizes);
    for (int i = 0; i < op->region_count; i++) copy_formulas(module, op->regions[i], sizes);
  }
  MR_FOR_EACH_OP_BACKWARD (op, block) {
    if (op->result_count != 1 || !sizes[op->results[0]->id]) continue;
    mr_builder after = {module, block, op->next, op->location};
    MR_FOR_EACH_USE (use, op->results[0]) {
      if (!use->next) break;
      mr_value *copy = mr_build_similar(&after, op, op->operands, mr_shape(op->results[0]));
      mr_op_set_operand(use->op, use->operand, copy);
    }
  }
}

mr_status mr_prepare_for_sharding(mr_arena *scratch, mr_module *module, mr_meshes meshes) {
  preparer preparer = {scratch, meshes};
  for (int i = 0; i < module->functions.count; i++) {
    MR_TRY(respell_block(&preparer, module, module->functions.items[i]->body));
  }
  // These turn ops that would need rules of their own into ops that have one.
  MR_TRY(mr_lower_quantized(module));
  MR_TRY(mr_lower_batch_norm(module));
  MR_TRY(mr_lower_einsum(module));
  MR_TRY(mr_lower_indexing(module));
  MR_TRY(mr_simplify(module));
  MR_TRY(mr_merge_duplicates(module));
  copy_formulas(module, mr_module_entry(module)->body,
                MR_NEW_ARRAY(scratch, int, module->value_count));
  return MR_OK;
}
