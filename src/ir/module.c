#include "ir/module.h"

#include <string.h>

mr_module *mr_module_create_in(mr_arena *arena) {
  mr_module *module = MR_NEW(arena, mr_module);
  module->arena = arena;
  module->globals = mr_block_create(module);
  return module;
}

mr_function *mr_module_find_function(const mr_module *module, const char *name) {
  return mr_map_find(&module->functions_by_name, name, strlen(name));
}

mr_function *mr_module_entry(const mr_module *module) {
  mr_function *entry = mr_module_find_function(module, "main");
  if (entry) return entry;
  if (module->functions.count == 1) return module->functions.items[0];
  for (int i = 0; i < module->functions.count; i++) {
    if (!module->functions.items[i]->is_public) continue;
    if (entry) return NULL;
    entry = module->functions.items[i];
  }
  return entry;
}

static void bind_name(mr_module *module, const char *name, mr_function *function) {
  *mr_map_slot(module->arena, &module->functions_by_name, name, strlen(name)) = function;
}

mr_function *mr_module_add_function(mr_module *module, const char *name) {
  mr_function *function = MR_NEW(module->arena, mr_function);
  function->name = mr_arena_copy_text(module->arena, name, strlen(name));
  for (int suffix = module->functions.count; mr_module_find_function(module, function->name);) {
    function->name = mr_arena_format(module->arena, "%s_%d", name, suffix++);
  }
  function->body = mr_block_create(module);
  function->body->function = function;
  bind_name(module, function->name, function);
  MR_PUSH(module->arena, &module->functions, function);
  return function;
}

void mr_module_filter_functions(mr_module *module,
                                bool (*keep)(const mr_function *function, void *state),
                                void *state) {
  int kept = 0;
  for (int i = 0; i < module->functions.count; i++) {
    mr_function *function = module->functions.items[i];
    if (keep(function, state)) {
      module->functions.items[kept++] = function;
    } else {
      bind_name(module, function->name, NULL);
    }
  }
  module->functions.count = kept;
}

mr_value *mr_function_add_argument(mr_module *module, mr_function *function, const mr_type *type,
                                   const mr_attribute *attributes) {
  MR_PUSH(module->arena, &function->argument_attributes, attributes);
  return mr_block_add_argument(module, function->body, type);
}

void mr_function_add_result(mr_module *module, mr_function *function, const mr_type *type,
                            const mr_attribute *attributes) {
  MR_PUSH(module->arena, &function->results, (mr_function_result){type, attributes});
}

static mr_value *create_value(mr_module *module, const mr_type *type, int index) {
  mr_value *value = MR_NEW(module->arena, mr_value);
  value->type = type;
  value->index = index;
  value->id = module->value_count++;
  return value;
}

mr_block *mr_block_create(mr_module *module) {
  return MR_NEW(module->arena, mr_block);
}

mr_value *mr_block_add_argument(mr_module *module, mr_block *block, const mr_type *type) {
  mr_value *argument = create_value(module, type, block->arguments.count);
  argument->block = block;
  MR_PUSH(module->arena, &block->arguments, argument);
  return argument;
}

static void take_from_block(mr_op *op) {
  if (!op->block) return;
  *(op->previous ? &op->previous->next : &op->block->first) = op->next;
  *(op->next ? &op->next->previous : &op->block->last) = op->previous;
  op->block = NULL;
  op->previous = NULL;
  op->next = NULL;
}

void mr_block_insert(mr_block *block, mr_op *before, mr_op *op) {
  if (op == before) return;
  take_from_block(op);
  op->block = block;
  op->next = before;
  op->previous = before ? before->previous : block->last;
  *(op->previous ? &op->previous->next : &block->first) = op;
  *(before ? &before->previous : &block->last) = op;
}

static void drop_use(mr_use *use) {
  if (!use->link) return;
  *use->link = use->next;
  if (use->next) use->next->link = use->link;
  use->link = NULL;
}

// A reader may leave an operand NULL until it has met the value.
void mr_op_set_operand(mr_op *op, int index, mr_value *value) {
  mr_use *use = &op->operand_uses[index];
  drop_use(use);
  ((mr_value **)op->operands)[index] = value;
  if (!value) return;
  *use = (mr_use){op, index, value->uses, &value->uses};
  if (use->next) use->next->link = &use->next;
  value->uses = use;
}

void mr_op_set_operands(mr_module *module, mr_op *op, int count, mr_value *const *operands) {
  mr_value **slots = MR_NEW_ARRAY(module->arena, mr_value *, count);
  mr_use *uses = MR_NEW_ARRAY(module->arena, mr_use, count);
  for (int i = 0; i < op->operand_count; i++) drop_use(&op->operand_uses[i]);
  op->operand_count = count;
  op->operands = slots;
  op->operand_uses = uses;
  for (int i = 0; i < count; i++) mr_op_set_operand(op, i, operands[i]);
}

mr_op *mr_op_create(mr_module *module, mr_opcode opcode, int operand_count,
                    mr_value *const *operands, int result_count,
                    const mr_type *const *result_types) {
  mr_op *op = MR_NEW(module->arena, mr_op);
  op->opcode = opcode;
  op->id = module->op_count++;
  op->name = mr_opcode_name(opcode);
  op->result_count = result_count;
  op->results = MR_NEW_ARRAY(module->arena, mr_value *, result_count);
  for (int i = 0; i < result_count; i++) {
    op->results[i] = create_value(module, result_types[i], i);
    op->results[i]->producer = op;
  }
  mr_op_set_operands(module, op, operand_count, operands);
  return op;
}

void mr_op_add_region(mr_module *module, mr_op *op, mr_block *region) {
  mr_op *owner = region->parent;
  for (int i = 0; owner && i < owner->region_count; i++) {
    if (owner->regions[i] != region) continue;
    owner->regions[i] = mr_block_create(module);
    owner->regions[i]->parent = owner;
  }
  // The array doubles whenever the count reaches a power of two.
  if ((op->region_count & (op->region_count - 1)) == 0) {
    int capacity = op->region_count;
    op->regions = mr_list_grow(module->arena, op->regions, &capacity, sizeof(mr_block *));
  }
  op->regions[op->region_count++] = region;
  region->parent = op;
}

void mr_op_set_attribute(mr_module *module, mr_op *op, const char *name,
                         const mr_attribute *value) {
  op->attributes = mr_attribute_with(module->arena, op->attributes, name, value);
}

static void drop_all_uses(mr_op *op) {
  for (int i = 0; i < op->operand_count; i++) drop_use(&op->operand_uses[i]);
  for (int i = 0; i < op->region_count; i++) {
    MR_FOR_EACH_OP (inner, op->regions[i]) drop_all_uses(inner);
  }
}

void mr_op_erase(mr_op *op) {
  drop_all_uses(op);
  take_from_block(op);
}

void mr_op_replace(mr_op *op, mr_value *const *replacements) {
  for (int i = 0; i < op->result_count; i++) mr_value_replace_uses(op->results[i], replacements[i]);
  mr_op_erase(op);
}

bool mr_op_is_used(const mr_op *op) {
  for (int i = 0; i < op->result_count; i++) {
    if (op->results[i]->uses) return true;
  }
  return false;
}

bool mr_op_has_side_effect(const mr_op *op) {
  if (op->opcode == MR_OP_UNKNOWN || op->opcode == MR_OP_CALL) return true;
  if (mr_opcode_has_trait(op->opcode, MR_SIDE_EFFECT)) return true;
  if (mr_get_integer(op->attributes, "has_side_effect", false)) return true;
  for (int i = 0; i < op->region_count; i++) {
    MR_FOR_EACH_OP (inner, op->regions[i]) {
      if (mr_op_has_side_effect(inner)) return true;
    }
  }
  return false;
}

mr_status mr_op_error(const mr_op *op, mr_status_code code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  mr_status status = mr_status_create_v(code, format, arguments);
  va_end(arguments);
  status = mr_status_add_context(status, "%s", op->name);
  const mr_location *file = mr_location_find_file(op->location);
  if (file) return mr_status_add_context(status, "%s:%d:%d", file->text, file->line, file->column);
  const char *scope = mr_location_find_name(op->location);
  return scope ? mr_status_add_context(status, "%s", scope) : status;
}

void mr_value_replace_uses(mr_value *value, mr_value *replacement) {
  if (value == replacement) return;
  MR_FOR_EACH_USE (use, value) mr_op_set_operand(use->op, use->operand, replacement);
}

mr_block *mr_value_block(const mr_value *value) {
  return value->producer ? value->producer->block : value->block;
}

mr_op *mr_value_made_by(const mr_value *value, mr_opcode opcode) {
  return value->producer && value->producer->opcode == opcode ? value->producer : NULL;
}

const mr_attribute *mr_value_constant(const mr_value *value) {
  const mr_op *constant = mr_value_made_by(value, MR_OP_CONSTANT);
  return constant ? mr_get(constant->attributes, "value") : NULL;
}
