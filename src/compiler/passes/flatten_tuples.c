// Replaces each tuple by its leaves, in ops, regions and the signatures of functions.
//
// A tuple is first taken apart wherever it is consumed and put together wherever it is produced.
// Then the two cancel.
#include "compiler/passes/build.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/transforms.h"

typedef MR_LIST(mr_value *) value_list;
typedef MR_LIST(const mr_type *) type_list;

static bool has_tuple(int count, mr_value *const *values) {
  for (int i = 0; i < count; i++) {
    if (values[i]->type->kind == MR_TYPE_TUPLE) return true;
  }
  return false;
}

static void add_leaf_types(mr_arena *arena, const mr_type *type, type_list *leaves) {
  if (type->kind != MR_TYPE_TUPLE) MR_PUSH(arena, leaves, type);
  for (int i = 0; type->kind == MR_TYPE_TUPLE && i < type->member_count; i++) {
    add_leaf_types(arena, type->members[i], leaves);
  }
}

static void take_apart(const mr_builder *builder, mr_value *value, value_list *leaves) {
  mr_arena *arena = builder->module->arena;
  const mr_type *type = value->type;
  if (type->kind != MR_TYPE_TUPLE) MR_PUSH(arena, leaves, value);
  for (int i = 0; type->kind == MR_TYPE_TUPLE && i < type->member_count; i++) {
    mr_value *member = mr_build_value(builder, MR_OP_GET_TUPLE_ELEMENT, 1, &value, type->members[i],
                                      "index", mr_integer_attribute(arena, MR_I32, i));
    take_apart(builder, member, leaves);
  }
}

// Advances `*leaves` past those that it uses.
static mr_value *put_together(const mr_builder *builder, const mr_type *type, mr_value ***leaves) {
  if (type->kind != MR_TYPE_TUPLE) return *(*leaves)++;
  mr_value **members = MR_NEW_ARRAY(builder->module->arena, mr_value *, type->member_count);
  for (int i = 0; i < type->member_count; i++) {
    members[i] = put_together(builder, type->members[i], leaves);
  }
  return mr_build_value(builder, MR_OP_TUPLE, type->member_count, members, type, NULL, NULL);
}

static void flatten_arguments(mr_module *module, mr_block *block) {
  if (!has_tuple(block->arguments.count, block->arguments.items)) return;
  value_list old = {block->arguments.items, block->arguments.count, 0};
  block->arguments = (__typeof__(block->arguments)){0};
  mr_builder builder = {module, block, block->first, NULL};
  for (int i = 0; i < old.count; i++) {
    type_list types = {0};
    add_leaf_types(module->arena, old.items[i]->type, &types);
    mr_value **leaves = MR_NEW_ARRAY(module->arena, mr_value *, types.count);
    for (int j = 0; j < types.count; j++) {
      leaves[j] = mr_block_add_argument(module, block, types.items[j]);
      if (types.count == 1) leaves[j]->location = old.items[i]->location;
    }
    mr_value_replace_uses(old.items[i], put_together(&builder, old.items[i]->type, &leaves));
  }
}

static int64_t count_leaves(const mr_type *type) {
  int64_t count = type->kind != MR_TYPE_TUPLE;
  for (int i = 0; type->kind == MR_TYPE_TUPLE && i < type->member_count; i++) {
    count += count_leaves(type->members[i]);
  }
  return count;
}

// Follows `path` from `*type`, and returns the number of leaves that come before where it ends.
static int64_t follow_path(const mr_type **type, mr_integers path) {
  int64_t first = 0;
  for (int i = 0; i < path.count; i++) {
    for (int j = 0; j < path.items[i]; j++) first += count_leaves((*type)->members[j]);
    *type = (*type)->members[path.items[i]];
  }
  return first;
}

static const mr_type *tuple_of(mr_arena *arena, int count, mr_value *const *values) {
  type_list types = {0};
  for (int i = 0; i < count; i++) MR_PUSH(arena, &types, values[i]->type);
  return mr_tuple_type(arena, count, types.items);
}

static const mr_attribute *leaf_alias(mr_arena *arena, int64_t operand, mr_integers result) {
  mr_field fields[] = {{"operand_index", mr_integer_attribute(arena, MR_I64, operand)},
                       {"output_tuple_indices", mr_integers_attribute(arena, result)}};
  return mr_struct_attribute(arena, "stablehlo.output_operand_alias", result.count ? 2 : 1, fields);
}

// A custom call's aliases name places inside its tuples.
static void flatten_aliases(mr_module *module, const mr_op *op, mr_op *flat) {
  const mr_attribute *aliases = mr_get(op->attributes, "output_operand_aliases");
  if (!aliases) return;
  mr_arena *arena = module->arena;
  MR_LIST(const mr_attribute *) leaves = {0};
  for (int i = 0; i < aliases->count; i++) {
    const mr_attribute *alias = aliases->fields[i].value;
    const mr_type *type = tuple_of(arena, op->operand_count, op->operands);
    int64_t operand = follow_path(&type, MR_INTEGERS(mr_get_integer(alias, "operand_index", 0)));
    operand += follow_path(&type, mr_get_integers(alias, "operand_tuple_indices"));
    type = op->result_count == 1 ? op->results[0]->type
                                 : tuple_of(arena, op->result_count, op->results);
    int64_t result = follow_path(&type, mr_get_integers(alias, "output_tuple_indices"));
    for (int64_t leaf = count_leaves(type); leaf > 0; leaf--, operand++, result++) {
      MR_PUSH(arena, &leaves,
              leaf_alias(arena, operand, (mr_integers){&result, flat->result_count > 1}));
    }
  }
  mr_op_set_attribute(module, flat, "output_operand_aliases",
                      mr_array_attribute(arena, leaves.count, leaves.items));
}

static mr_status flatten_op(const mr_builder *builder, mr_op *op) {
  if (op->opcode == MR_OP_TUPLE || op->opcode == MR_OP_GET_TUPLE_ELEMENT) return MR_OK;
  if (!has_tuple(op->operand_count, op->operands) && !has_tuple(op->result_count, op->results)) {
    return MR_OK;
  }
  mr_module *module = builder->module;
  value_list operands = {0};
  type_list types = {0};
  for (int i = 0; i < op->operand_count; i++) take_apart(builder, op->operands[i], &operands);
  for (int i = 0; i < op->result_count; i++) {
    add_leaf_types(module->arena, op->results[i]->type, &types);
  }
  mr_op *flat =
      mr_build_op(builder, op->opcode, operands.count, operands.items, types.count, types.items);
  flat->name = op->name;
  flat->attributes = op->attributes;
  if (op->opcode == MR_OP_CUSTOM_CALL) {
    flatten_aliases(module, op, flat);
    if (types.count == 1 && has_tuple(op->result_count, op->results)) {
      mr_op_set_attribute(module, flat, "meshrun.returns_tuple", mr_bool_attribute(true));
    }
  }
  for (int i = 0; i < op->region_count; i++) {
    flatten_arguments(module, op->regions[i]);
    mr_op_add_region(module, flat, op->regions[i]);
  }
  mr_value **leaves = flat->results;
  for (int i = 0; i < op->result_count; i++) {
    mr_value_replace_uses(op->results[i], put_together(builder, op->results[i]->type, &leaves));
  }
  mr_op_erase(op);
  return MR_OK;
}

static mr_status take_member(const mr_builder *builder, mr_op *op) {
  (void)builder;
  const mr_op *tuple = mr_value_made_by(op->operands[0], MR_OP_TUPLE);
  if (!tuple) return MR_OK;
  return mr_replace_with(op, tuple->operands[mr_get_integer(op->attributes, "index", 0)]);
}

// The attributes of a tuple describe none of its leaves, so they go.
static void flatten_signature(mr_module *module, mr_function *function) {
  mr_function old = *function;
  function->argument_attributes = (__typeof__(old.argument_attributes)){0};
  function->results = (__typeof__(old.results)){0};
  for (int i = 0; i < old.body->arguments.count; i++) {
    const mr_type *type = old.body->arguments.items[i]->type;
    type_list leaves = {0};
    add_leaf_types(module->arena, type, &leaves);
    for (int j = 0; j < leaves.count; j++) {
      MR_PUSH(module->arena, &function->argument_attributes,
              leaves.items[j] == type ? old.argument_attributes.items[i] : NULL);
    }
  }
  for (int i = 0; i < old.results.count; i++) {
    mr_function_result result = old.results.items[i];
    type_list leaves = {0};
    add_leaf_types(module->arena, result.type, &leaves);
    for (int j = 0; j < leaves.count; j++) {
      mr_function_add_result(module, function, leaves.items[j],
                             leaves.items[j] == result.type ? result.attributes : NULL);
    }
  }
  flatten_arguments(module, function->body);
}

static const mr_rule rules[] = {
    {"take-member", MR_OP_GET_TUPLE_ELEMENT, take_member},
    {"flatten", MR_OP_COUNT, flatten_op},
};

mr_status mr_flatten_tuples(mr_module *module) {
  for (int i = 0; i < module->functions.count; i++) {
    flatten_signature(module, module->functions.items[i]);
  }
  return mr_apply_rules(module, rules, MR_COUNT_OF(rules));
}
