#include "ir/clone.h"

#include <string.h>

void mr_cloner_map(mr_cloner *cloner, const mr_value *value, mr_value *replacement) {
  mr_map_put(cloner->scratch, &cloner->values, value, replacement);
}

mr_value *mr_cloner_lookup(const mr_cloner *cloner, mr_value *value) {
  mr_value *replacement = mr_map_get(&cloner->values, value);
  return replacement ? replacement : value;
}

static const mr_type *carry_type(mr_cloner *cloner, const mr_type *type) {
  return cloner->is_deep ? mr_type_clone(cloner->target->arena, type) : type;
}

static const mr_attribute *carry_attribute(mr_cloner *cloner, const mr_attribute *attribute) {
  return cloner->is_deep ? mr_attribute_clone(cloner->target->arena, attribute) : attribute;
}

static const mr_location *carry_location(mr_cloner *cloner, const mr_location *location) {
  if (!cloner->is_deep) return location;
  return mr_location_clone(cloner->target->arena, cloner->scratch, &cloner->locations, location);
}

static const char *carry_text(mr_cloner *cloner, const char *text) {
  if (!cloner->is_deep || !text) return text;
  return mr_arena_copy_text(cloner->target->arena, text, strlen(text));
}

mr_op *mr_clone_op(mr_cloner *cloner, const mr_op *op) {
  mr_value **operands = MR_NEW_ARRAY(cloner->scratch, mr_value *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++)
    operands[i] = mr_cloner_lookup(cloner, op->operands[i]);
  const mr_type **types = MR_NEW_ARRAY(cloner->scratch, const mr_type *, op->result_count);
  for (int i = 0; i < op->result_count; i++) types[i] = carry_type(cloner, op->results[i]->type);

  mr_op *copy = mr_op_create(cloner->target, op->opcode, op->operand_count, operands,
                             op->result_count, types);
  if (op->opcode == MR_OP_UNKNOWN) copy->name = carry_text(cloner, op->name);
  copy->attributes = carry_attribute(cloner, op->attributes);
  copy->location = carry_location(cloner, op->location);
  for (int i = 0; i < op->region_count; i++) {
    mr_op_add_region(cloner->target, copy, mr_clone_block(cloner, op->regions[i]));
  }
  for (int i = 0; i < op->result_count; i++)
    mr_cloner_map(cloner, op->results[i], copy->results[i]);
  return copy;
}

static void fill_block(mr_cloner *cloner, mr_block *copy, const mr_block *block) {
  for (int i = 0; i < block->arguments.count; i++) {
    const mr_value *argument = block->arguments.items[i];
    mr_value *added =
        mr_block_add_argument(cloner->target, copy, carry_type(cloner, argument->type));
    added->location = carry_location(cloner, argument->location);
    mr_cloner_map(cloner, argument, added);
  }
  MR_FOR_EACH_OP (op, block) mr_block_insert(copy, NULL, mr_clone_op(cloner, op));
}

mr_block *mr_clone_block(mr_cloner *cloner, const mr_block *block) {
  mr_block *copy = mr_block_create(cloner->target);
  fill_block(cloner, copy, block);
  return copy;
}

mr_function *mr_clone_function(mr_cloner *cloner, const mr_function *function) {
  mr_module *target = cloner->target;
  mr_function *copy = mr_module_add_function(target, function->name);
  copy->is_public = function->is_public;
  copy->attributes = carry_attribute(cloner, function->attributes);
  copy->location = carry_location(cloner, function->location);
  for (int i = 0; i < function->argument_attributes.count; i++) {
    MR_PUSH(target->arena, &copy->argument_attributes,
            carry_attribute(cloner, function->argument_attributes.items[i]));
  }
  for (int i = 0; i < function->results.count; i++) {
    mr_function_result result = function->results.items[i];
    mr_function_add_result(target, copy, carry_type(cloner, result.type),
                           carry_attribute(cloner, result.attributes));
  }
  fill_block(cloner, copy->body, function->body);
  return copy;
}

mr_module *mr_clone_module(mr_arena *arena, const mr_module *module, bool is_deep) {
  mr_module *copy = mr_module_create_in(arena);
  mr_cloner cloner = {.target = copy, .scratch = mr_arena_create_child(arena), .is_deep = is_deep};
  copy->name = carry_text(&cloner, module->name);
  copy->attributes = carry_attribute(&cloner, module->attributes);
  copy->location = carry_location(&cloner, module->location);
  fill_block(&cloner, copy->globals, module->globals);
  for (int i = 0; i < module->functions.count; i++) {
    mr_clone_function(&cloner, module->functions.items[i]);
  }
  mr_arena_destroy(cloner.scratch);
  return copy;
}
